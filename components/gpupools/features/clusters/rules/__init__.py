"""Holds the rules about a cluster."""
