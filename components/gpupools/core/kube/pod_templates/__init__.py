"""Finds the pod templates in each kind of workload, and how many pods of each it runs."""
