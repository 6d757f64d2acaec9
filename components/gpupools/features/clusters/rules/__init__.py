"""Rules about a cluster."""
