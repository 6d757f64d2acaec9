"""Alibaba Cloud Container Service for Kubernetes: Pro and Auto Mode."""
