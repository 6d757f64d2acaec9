"""Describes ACS, Alibaba Cloud's Container Compute Service, and its GPU-HPN reservations."""
