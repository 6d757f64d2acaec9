"""A proxy between Pulumi's engine and the Kubernetes provider, which refuses any cluster but the sandbox's.

The provider behind it is either the real one or the stand-in in this folder.
"""
