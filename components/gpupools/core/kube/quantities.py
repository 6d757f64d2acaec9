"""Kubernetes quantities and durations."""

import math
import re
from fractions import Fraction
from functools import cache

MIB = 2**20
GIB = 2**30

_SUFFIXES: dict[str, Fraction] = {
    "": Fraction(1),
    **{suffix: Fraction(1, 1000**power) for power, suffix in enumerate("mun", 1)},
    **{suffix: Fraction(1000**power) for power, suffix in enumerate("kMGTPE", 1)},
    **{f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?(\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:([eE][-+]?\d{1,2})|([a-zA-Z]{0,2}))")


@cache
def amount_of(resource: str, quantity: str) -> int | None:
    """As the scheduler counts it: millicores for CPU, whole units otherwise, rounded up."""
    match = _QUANTITY.fullmatch(quantity)
    if not match or (match[3] or "") not in _SUFFIXES:
        return None
    amount = Fraction(match[1] + (match[2] or "")) * _SUFFIXES[match[3] or ""]
    return math.ceil(amount * 1000 if resource == "cpu" else amount)


def canonical(quantity: str) -> str:
    """As the API server stores it. Any other spelling would show as a change after a refresh."""
    millis = amount_of("cpu", quantity) or 0
    if millis % 1000:
        return f"{millis}m"
    amount, is_binary = millis // 1000, quantity.endswith("i")
    units = [(s, int(size)) for s, size in _SUFFIXES.items() if size > 1 and s.endswith("i") == is_binary]
    suffix, size = next(((s, size) for s, size in reversed(units) if amount % size == 0), ("", 1))
    return f"{amount // size}{suffix}"


def show_amount(resource: str, amount: float) -> str:
    """Rounded down, so that the figure shown can be requested."""
    if resource == "cpu":
        return f"{amount / 1000:g}"
    if resource in ("memory", "ephemeral-storage"):
        for unit, size in (("Gi", GIB), ("Mi", MIB)):
            if amount >= size:
                return f"{math.floor(amount / size * 10) / 10:g}{unit}"
    return f"{amount:.0f}"


def seconds_in(duration: str) -> int:
    """Zero for text that is not a duration."""
    match = re.fullmatch(r"(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?", duration)
    if not match:
        return 0
    return sum(int(part or 0) * size for part, size in zip(match.groups(), (3600, 60, 1), strict=True))
