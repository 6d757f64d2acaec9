"""Defines what users may write, as frozen pydantic models called specs. None imports a Pulumi SDK."""
