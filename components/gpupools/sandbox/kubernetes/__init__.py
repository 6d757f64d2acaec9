"""Provides the `kubernetes` plugin: a guard, in front of the real provider or its stand-in."""
