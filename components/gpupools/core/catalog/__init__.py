"""GPU instance types, their prices, and the providers' field rules. Credits: data/CREDITS.md."""
