"""Helpers that every layer uses: resource properties and unknowns, names, messages and redaction."""
