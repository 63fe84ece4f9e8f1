"""From topics and payloads to readings."""
