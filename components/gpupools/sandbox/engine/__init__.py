"""Runs the real Pulumi engine on a copy of the project."""
