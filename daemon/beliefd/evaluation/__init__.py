"""Whether the advice is worth having: what it costs on a simulated fleet, beside other ways of deciding."""
