"""Who gains or loses access: from the internet, as a client, or through a role."""
