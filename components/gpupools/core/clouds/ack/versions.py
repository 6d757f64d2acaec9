"""Reads and compares Kubernetes versions as ACK spells them, such as 1.35.7-aliyun.1."""

import re
from collections.abc import Iterable
from typing import Any

# Minor → the only patch that ACK created in September 2026. It has only ever moved on from these.
NEWEST_PATCHES = {34: 10, 35: 7, 36: 2}


def numbers_in(version: Any) -> tuple[int, ...]:
    """Return a version's minor and, where it has one, its patch. Return nothing for any other value."""
    match = re.match(r"v?1\.(\d{1,4})(?:\.(\d{1,4}))?", version) if isinstance(version, str) else None
    return tuple(int(part) for part in match.groups() if part) if match else ()


def is_full(version: str) -> bool:
    """Return whether a version has ACK's suffix, which the provider needs."""
    return "-" in version


def newest_of(short: str, versions: Iterable[str]) -> str | None:
    """Return the newest of the versions that a short one such as 1.35 stands for, or None."""
    wanted = numbers_in(short)
    matching = (version for version in versions if numbers_in(version)[: len(wanted)] == wanted)
    return max(matching, key=numbers_in, default=None)


def is_superseded(version: Any) -> bool:
    """Return whether a version names a patch that ACK no longer creates."""
    numbers = numbers_in(version)
    if len(numbers) < 2:
        return False
    return numbers[0] < min(NEWEST_PATCHES) or numbers[1] < NEWEST_PATCHES.get(numbers[0], 0)
