"""A value inside a manifest, with the path that leads to it."""

import re
from collections.abc import Iterator
from typing import Any

from gpupools.core.base.properties import UNKNOWN

Path = tuple[str | int, ...]


def _shown(key: str) -> str:
    """A key such as TOKEN=… may hold a secret that was meant for the value."""
    return re.sub(r"[^-\w./].*", "…", key[:80], flags=re.DOTALL)


class Field:
    """Never raises: what is absent or misshapen is None, and what lies in the unknown is UNKNOWN."""

    __slots__ = ("path", "value")

    def __init__(self, value: Any, path: Path = ()) -> None:
        self.value, self.path = value, path

    def __getitem__(self, key: str) -> "Field":
        value = self.value
        inner = value.get(key) if isinstance(value, dict) else UNKNOWN if value == UNKNOWN else None
        return Field(inner, (*self.path, key))

    def __iter__(self) -> Iterator["Field"]:
        """The items of a list. An unknown list has one unknown item."""
        items = self.value if isinstance(self.value, list) else [UNKNOWN] if self.is_unknown else []
        return (Field(item, (*self.path, index)) for index, item in enumerate(items))

    def entries(self) -> list["Field"]:
        """The values of a map. An unknown map has one unknown value."""
        if self.is_unknown:
            return [self]
        pairs = self.value.items() if isinstance(self.value, dict) else ()
        return [Field(value, (*self.path, str(key))) for key, value in pairs if value is not None]

    def __bool__(self) -> bool:
        """Whether it is there, known or not."""
        return self.value is not None

    @property
    def is_unknown(self) -> bool:
        return bool(self.value == UNKNOWN)

    @property
    def is_set(self) -> bool:
        """Whether it surely says something."""
        return self.value not in (None, "", [], UNKNOWN)

    @property
    def key(self) -> str:
        return str(self.path[-1])

    @property
    def text(self) -> str:
        """Empty unless it is known text."""
        return self.value if isinstance(self.value, str) and self.value != UNKNOWN else ""

    @property
    def integer(self) -> int | None:
        value = self.value
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return value if isinstance(value, int) and not isinstance(value, bool) else None

    def __str__(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{_shown(key)}" for key in self.path)
        return "".join(steps).removeprefix(".")
