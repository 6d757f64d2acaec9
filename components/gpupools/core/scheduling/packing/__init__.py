"""Packing all of a stack's workloads onto its pools, with every pool at its maximum."""
