"""Readings as columns, and what their times and values may look like."""
