"""Registers the parts of CCE clusters through pulumi-huaweicloud."""
