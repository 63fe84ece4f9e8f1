"""The model language: from a YAML file to a checked `Model`."""
