"""The particle filter, for any network. What it can, it works out exactly for each particle."""
