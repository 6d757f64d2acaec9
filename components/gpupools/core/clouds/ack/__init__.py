"""Describes ACK, Alibaba Cloud's Container Service for Kubernetes, in its Pro and Auto Mode forms."""
