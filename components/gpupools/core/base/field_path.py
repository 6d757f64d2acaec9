"""Holds `Field`, which reads a value inside a manifest and remembers its path for use in messages."""

import re
from collections.abc import Iterator
from typing import Any

from gpupools.core.base.properties import UNKNOWN

Path = tuple[str | int, ...]


def _redacted_key(key: str) -> str:
    """Return a map's key for use in a message, cut off at its first unusual character, such as = or a space.

    A mistyped key such as TOKEN=abc may hold a secret, so it is shown as TOKEN….
    """
    return re.sub(r"[^-\w./].*", "…", key[:80], flags=re.DOTALL)


class Field:
    """A value inside a manifest, with the path that leads to it.

    Indexing never raises. What is absent, or lies under a value of the wrong shape, has the value None, and
    what lies under an unknown value is UNKNOWN.
    """

    __slots__ = ("path", "value")

    def __init__(self, value: Any, path: Path = ()) -> None:
        self.value, self.path = value, path

    def __getitem__(self, key: str) -> "Field":
        value, path = self.value, (*self.path, key)
        if isinstance(value, dict):
            return Field(value.get(key), path)
        return Field(UNKNOWN if value == UNKNOWN else None, path)

    def __iter__(self) -> Iterator["Field"]:
        """Iterate over a list's items, each as a Field. An UNKNOWN list yields one UNKNOWN item."""
        if self.is_unknown:
            return iter([Field(UNKNOWN, (*self.path, 0))])
        items = self.value if isinstance(self.value, list) else []
        return (Field(item, (*self.path, index)) for index, item in enumerate(items))

    def entries(self) -> list["Field"]:
        """Return a Field for each non-null value of a map. An UNKNOWN map gives one UNKNOWN Field."""
        if self.is_unknown:
            return [self]
        pairs = self.value.items() if isinstance(self.value, dict) else ()
        return [Field(value, (*self.path, str(key))) for key, value in pairs if value is not None]

    def __bool__(self) -> bool:
        """Return whether the field is present, with a known value or not."""
        return self.value is not None

    @property
    def is_unknown(self) -> bool:
        """Return whether the value itself is unknown. A known map may still hold unknown values."""
        return bool(self.value == UNKNOWN)

    @property
    def is_set(self) -> bool:
        """Return whether the value is known, and is not null, empty text or an empty list."""
        return self.value not in (None, "", [], UNKNOWN)

    @property
    def key(self) -> str:
        """Return the last key or index of the path."""
        return str(self.path[-1])

    @property
    def text(self) -> str:
        """Return the value if it is known text, or else an empty string."""
        return self.value if isinstance(self.value, str) and self.value != UNKNOWN else ""

    @property
    def integer(self) -> int | None:
        """Return the value as an int if it is a whole number, or else None.

        A float such as 3.0 counts, because the Pulumi engine sends every number as a float.
        """
        value = self.value
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return value if isinstance(value, int) and not isinstance(value, bool) else None

    def __str__(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{_redacted_key(key)}" for key in self.path)
        return "".join(steps).removeprefix(".")
