"""Holds the shipped data: instance types, prices, GPUs, language models and the providers' field rules.

The sources are credited in data/CREDITS.md.
"""
