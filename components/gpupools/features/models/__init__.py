"""Model servers in pods: reading their command lines, and judging them on a GPU."""
