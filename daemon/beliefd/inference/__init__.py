"""From a network and the questions asked of it to an engine that answers them on every update."""
