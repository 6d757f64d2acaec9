"""Checks a cluster's spec, and holds the rules about its settings, network and addresses."""
