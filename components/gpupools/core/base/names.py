"""Spellings of keys, and names for resources."""

import hashlib
import json
import re
from typing import Any

from gpupools.core.base.properties import plain


def digest(value: Any, length: int = 6) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True, default=str).encode()).hexdigest()[:length]


def camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)


def snake(name: str) -> str:
    return re.sub(r"[A-Z]", lambda match: f"_{match[0].lower()}", name)


def normalize_key(name: str) -> str:
    """The form in which maxNodes, max_nodes and MAX-NODES are equal."""
    return name.strip().lower().replace("_", "").replace("-", "")


def name_in(urn: str) -> str:
    return urn.split("::", 3)[-1]


def letter_first(name: str) -> str:
    """Both clouds want a name to start with a letter."""
    return name if name[:1].isalpha() else f"gpu-{name}"


def slug(name: str, length: int = 40) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:length].strip("-")
