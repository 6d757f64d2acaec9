"""Builds, reads and judges the pods that every kind of workload runs."""
