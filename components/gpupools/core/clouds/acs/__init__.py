"""Describes ACS, Alibaba Cloud's Container Compute Service, and its GPU-HPN reservations.

A reservation is a fixed number of GPU nodes on a high-performance network (HPN), bought beforehand.
"""
