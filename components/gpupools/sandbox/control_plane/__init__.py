"""Runs a real Kubernetes control plane on loopback, and reads from it."""
