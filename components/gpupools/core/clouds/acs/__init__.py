"""Alibaba Cloud Container Compute Service: GPU-HPN reservations."""
