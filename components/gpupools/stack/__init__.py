"""Turns a whole stack, given as config or as resources, into the facts that the rules judge."""
