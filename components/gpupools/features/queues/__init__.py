"""Namespaces, their GPU guarantees and quotas, and their queues on Kueue."""
