"""Registers the parts of ACK and ACS clusters through pulumi-alicloud."""
