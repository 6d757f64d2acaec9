"""Rules about node pools."""
