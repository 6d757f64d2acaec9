"""What the API server would refuse. A message names the field, and never repeats a value."""
