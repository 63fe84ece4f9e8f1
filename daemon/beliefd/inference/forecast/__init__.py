"""The time until an event: exact for a small discrete chain, and from simulated runs otherwise."""
