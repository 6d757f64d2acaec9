"""Kubernetes versions, as ACK spells them."""

import re
from collections.abc import Iterable
from typing import Any

# Minor → the only patch that ACK created in September 2026. It has only ever moved on from these.
NEWEST_PATCHES = {34: 10, 35: 7, 36: 2}


def numbers_in(version: Any) -> tuple[int, ...]:
    """The minor and, where it has one, the patch. Empty for anything else."""
    match = re.match(r"v?1\.(\d{1,4})(?:\.(\d{1,4}))?", version) if isinstance(version, str) else None
    return tuple(int(part) for part in match.groups() if part) if match else ()


def is_full(version: str) -> bool:
    return "-" in version


def newest_of(short: str, versions: Iterable[str]) -> str | None:
    wanted = numbers_in(short)
    matching = (version for version in versions if numbers_in(version)[: len(wanted)] == wanted)
    return max(matching, key=numbers_in, default=None)


def is_superseded(version: Any) -> bool:
    numbers = numbers_in(version)
    if len(numbers) < 2:
        return False
    return numbers[0] < min(NEWEST_PATCHES) or numbers[1] < NEWEST_PATCHES.get(numbers[0], 0)
