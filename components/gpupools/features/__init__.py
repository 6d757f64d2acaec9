"""Holds one folder for each feature, with its spec checks, manifests and rules.

No module in this package imports Pulumi.
"""
