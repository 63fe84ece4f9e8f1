"""The asyncio shell around the monitors: broker, HTTP, metrics and systemd."""
