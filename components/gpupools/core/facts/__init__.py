"""Holds the facts, which are all that a rule sees of a stack. None always means unknown, never absent."""
