"""Plans a decision that returns in every slice: solved once, and looked up in each tick."""
