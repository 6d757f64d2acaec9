"""Estimates what a stack costs, and checks it against the policy's limits on cost and GPUs."""
