"""Decides where pods can run: placement, fit on one node, topology, and packing onto the pools."""
