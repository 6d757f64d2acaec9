"""Holds the command line. Each command is a module with a `run`, which is imported only when it is called."""
