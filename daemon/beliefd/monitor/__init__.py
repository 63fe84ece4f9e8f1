"""The core with no I/O: readings and the time in, reports and advice out."""
