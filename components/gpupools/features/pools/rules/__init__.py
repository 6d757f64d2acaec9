"""Holds the rules about node pools."""
