"""Serves the sandbox's providers to the engine, over Pulumi's plugin protocol."""
