"""Users' files: YAML with line numbers, and how their mistakes are told."""
