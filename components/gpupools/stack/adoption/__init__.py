"""Taking over an ACK cluster or pool that exists: what it has, and what its spec would change."""
