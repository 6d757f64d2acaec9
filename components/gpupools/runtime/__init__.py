"""What the components share: how each is checked and registered, and the resources of each cloud."""
