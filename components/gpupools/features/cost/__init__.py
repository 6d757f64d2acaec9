"""What a stack costs, and the policy's limits on that."""
