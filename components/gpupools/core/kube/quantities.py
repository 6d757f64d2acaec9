"""Parses and formats Kubernetes quantities, such as 16Gi, and durations, such as 1h30m."""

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
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<whole>[0-9]*)(?:\.(?P<decimals>[0-9]*))?"
    rf"(?:[eE](?P<exponent>[-+]?[0-9]+)|(?P<suffix>{'|'.join(_SUFFIXES)}))"
)
# Longer numbers and exponents are not evaluated, so that no text can ask for a huge integer.
_MOST_DIGITS = 40
_MOST_EXPONENT_DIGITS = 2


def is_quantity(text: str) -> bool:
    """Return whether the API server accepts the text as a quantity, such as 16Gi or 500m.

    The API server also accepts a sign or a suffix with no digits, such as "+" or "Gi", so those pass too.
    """
    return bool(text and _QUANTITY.fullmatch(text))


@cache
def amount_of(resource: str, quantity: str) -> int | None:
    """Return a quantity as the scheduler counts it, or None if it is malformed or negative.

    CPU is counted in millicores and any other resource in whole units, rounded up.
    """
    match = _QUANTITY.fullmatch(quantity)
    if not match or match["sign"] == "-":
        return None
    whole, decimals, exponent = match["whole"], match["decimals"] or "", match["exponent"] or "0"
    if not 0 < len(whole + decimals) <= _MOST_DIGITS:
        return None
    if len(exponent.lstrip("+-")) > _MOST_EXPONENT_DIGITS:
        return None
    amount = Fraction(f"{whole}.{decimals}e{exponent}") * _SUFFIXES[match["suffix"] or ""]
    return math.ceil(amount * 1000 if resource == "cpu" else amount)


def canonical(quantity: str) -> str:
    """Return a quantity in the form that the API server stores, such as "1Gi" for "1024Mi".

    If it were sent in any other form, `pulumi refresh` would show a change.
    """
    millis = amount_of("cpu", quantity) or 0
    if millis % 1000:
        return f"{millis}m"
    amount, is_binary = millis // 1000, quantity.endswith("i")
    for suffix, size in reversed(_SUFFIXES.items()):
        if amount and size > 1 and suffix.endswith("i") == is_binary and amount % size == 0:
            return f"{amount // size}{suffix}"
    return str(amount)


def show_amount(resource: str, amount: float) -> str:
    """Format a result of `amount_of` for a message: millicores as CPUs, and bytes as Gi or Mi.

    Bytes are rounded down, so that a user who requests the figure shown does not ask for too much.
    """
    if resource == "cpu":
        return f"{amount / 1000:g}"
    if resource in ("memory", "ephemeral-storage"):
        for unit, size in (("Gi", GIB), ("Mi", MIB)):
            if amount >= size:
                return f"{math.floor(amount / size * 10) / 10:g}{unit}"
    return f"{amount:.0f}"


def seconds_in(duration: str) -> int:
    """Return the seconds in a duration such as 1h30m, or zero for text that is not one."""
    match = re.fullmatch(r"(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?", duration)
    if not match:
        return 0
    return sum(int(part or 0) * size for part, size in zip(match.groups(), (3600, 60, 1), strict=True))
