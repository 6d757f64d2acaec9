"""Reads a stack's config, from its files, from the running engine or from a plan."""
