"""Provides the `kubernetes` plugin, which lets only calls for sandbox clusters reach the provider.

The provider is either the real one or its stand-in.
"""
