"""Turns a pool's spec into properties and facts, and holds the rules about pools."""
