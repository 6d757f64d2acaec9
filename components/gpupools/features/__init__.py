"""One folder for each feature: its checks, what it declares, and its rules. None imports Pulumi."""
