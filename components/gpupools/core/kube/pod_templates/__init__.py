"""Finds the pod templates in each kind of workload, and how many pods run from each template."""
