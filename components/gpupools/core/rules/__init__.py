"""Rules are pure functions from cloud-neutral facts to findings."""
