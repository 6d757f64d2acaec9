"""Reads and compares Kubernetes versions as ACK spells them, such as 1.35.7-aliyun.1."""

import re
from collections.abc import Iterable
from typing import Any

# Minor → the only patch with which ACK created clusters in September 2026. ACK only moves to newer patches,
# so an older patch is certain to be refused.
NEWEST_PATCHES = {34: 10, 35: 7, 36: 2}


def numbers_in(version: Any) -> tuple[int, ...]:
    """Return a version's minor and patch numbers: (35, 7) for 1.35.7-aliyun.1, and (35,) for 1.35.

    Return an empty tuple for anything that is not a version.
    """
    match = re.match(r"v?1\.(\d{1,4})(?:\.(\d{1,4}))?", version) if isinstance(version, str) else None
    return tuple(int(part) for part in match.groups() if part) if match else ()


def is_full(version: str) -> bool:
    """Return whether a version has ACK's suffix, as in 1.35.7-aliyun.1. The provider needs that form."""
    return "-" in version


def newest_of(short: str, versions: Iterable[str]) -> str | None:
    """Return the newest of `versions` that matches a short version such as 1.35, or None if none does."""
    wanted = numbers_in(short)
    matching = (version for version in versions if numbers_in(version)[: len(wanted)] == wanted)
    return max(matching, key=numbers_in, default=None)


def is_superseded(version: Any) -> bool:
    """Return whether a version names a patch release with which ACK no longer creates clusters."""
    numbers = numbers_in(version)
    if len(numbers) < 2:
        return False
    return numbers[0] < min(NEWEST_PATCHES) or numbers[1] < NEWEST_PATCHES.get(numbers[0], 0)
