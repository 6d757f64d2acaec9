"""Deployments, with their rollouts, scaling and load balancers."""
