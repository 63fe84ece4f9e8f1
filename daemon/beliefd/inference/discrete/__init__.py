"""Exact filtering of discrete networks, by a junction tree over one slice."""
