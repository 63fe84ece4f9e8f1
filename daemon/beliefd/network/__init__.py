"""A model lowered to arrays of numbers and terms, with a file for each distribution."""
