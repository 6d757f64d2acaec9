"""The public vocabulary of rules. None always means unknown, never absent."""
