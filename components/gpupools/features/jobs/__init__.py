"""Checks the specs of Jobs and CronJobs, and builds their manifests."""
