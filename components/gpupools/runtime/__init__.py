"""The Pulumi components. No other layer imports a provider SDK."""
