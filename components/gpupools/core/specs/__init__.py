"""Specs are plain, frozen data. Nothing here imports a Pulumi SDK."""
