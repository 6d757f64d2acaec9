"""Kubernetes' own semantics: selectors, quantities, cron, pod templates and validation."""
