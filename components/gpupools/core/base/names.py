"""Converts between the spellings of a key, and derives names for resources."""

import hashlib
import json
import re
from typing import Any

from gpupools.core.base.properties import plain


def digest(value: Any, length: int = 6) -> str:
    """Return a short, stable hash of a value, as `length` hexadecimal digits.

    The order of a map's keys does not affect the hash. Nor does the content of a Pulumi Output, since every
    Output is hashed as UNKNOWN.
    """
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True, default=str).encode()).hexdigest()[:length]


def camel(name: str) -> str:
    """Return a snake_case name in camelCase."""
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)


def snake(name: str) -> str:
    """Return a camelCase name in snake_case."""
    return re.sub(r"[A-Z]", lambda match: f"_{match[0].lower()}", name)


def normalize_key(name: str) -> str:
    """Return a key in lower case without dashes or underscores, so that maxNodes equals max_nodes."""
    return name.strip().lower().replace("_", "").replace("-", "")


def name_in(urn: str) -> str:
    """Return the resource's name in a Pulumi URN."""
    return urn.split("::", 3)[-1]


def letter_first(name: str) -> str:
    """Return the name, with "gpu-" in front unless it starts with a letter, which both clouds require."""
    return name if name[:1].isalpha() else f"gpu-{name}"


def slug(name: str, length: int = 40) -> str:
    """Return a name in a-z and 0-9, cut to `length`, with a dash for each run of other characters."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:length].strip("-")
