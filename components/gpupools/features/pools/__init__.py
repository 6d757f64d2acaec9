"""Node pools: their instance types, sizes and spare GPUs."""
