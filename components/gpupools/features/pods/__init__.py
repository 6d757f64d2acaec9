"""Placement, the pod, and each kind of workload, as plain data."""
