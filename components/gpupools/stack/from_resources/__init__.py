"""Reads facts from the resources of a plan, a policy run or a mocked run."""
