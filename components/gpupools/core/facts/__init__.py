"""Holds the facts: the records of a stack's clusters, pools and pods, which are all that a rule sees.

In a fact, None always means that a value is unknown, and never that it is absent.
"""
