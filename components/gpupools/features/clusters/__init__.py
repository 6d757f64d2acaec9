"""Clusters: their settings, networks and addresses."""
