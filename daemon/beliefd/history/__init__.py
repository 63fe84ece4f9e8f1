"""Tables in files: history to readings, the asset table, and results back to files."""
