"""Rules about the pods of any workload."""
