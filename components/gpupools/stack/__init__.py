"""Specs, checked and turned into what the providers are sent."""
