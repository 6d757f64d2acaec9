"""Finds, offline, what the API server would refuse in a manifest.

objects.py is the entry point. It checks a manifest against the OpenAPI definitions (schema.py), and then
applies the API server's further rules, which the definitions cannot express. The other modules hold these
rules, built from the parts in checks.py. A module's `CHECKS` maps a field's name to a check, which runs
wherever a field of that name occurs under the manifest's `spec`.

An unknown value passes every check. A message names the field and never repeats its value, which may be a
secret.
"""
