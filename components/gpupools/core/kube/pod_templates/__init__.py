"""Where each kind of workload keeps its pod templates, and how many of each it runs."""
