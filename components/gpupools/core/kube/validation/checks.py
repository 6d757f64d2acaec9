"""Holds `Fault`, and the small checks from which the others are built.

A check is a function that takes a field and yields its faults.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpupools.core.base.field_path import Field

INT32 = 2**31 - 1
_ANY_LATER = 999  # Stands for every Kubernetes minor version to come.


class Fault(NamedTuple):
    """One thing that is wrong with one field of a manifest, like a field error from the API server.

    Unlike a rule's `Found`, it has no severity, target or config key, because this package is a layer below
    the rules. The rules `invalid-manifest` and `doubtful-manifest` turn faults into findings.
    """

    field: Field
    message: str
    certain: bool = True  # Every cluster refuses it.
    refused_in: range = range(0)  # Otherwise, the Kubernetes minors that surely refuse it.

    def is_certain_in(self, least: int | None, most: int | None) -> bool:
        """Return whether every Kubernetes version from 1.`least` to 1.`most` refuses the faulty field.

        Pass None for an end of the range that is open.
        """
        return self.certain or all(minor in self.refused_in for minor in (least or 0, most or _ANY_LATER))


def since(minor: int) -> range:
    """Return the range of Kubernetes minor versions from `minor` on: `since(33)` means 1.33 and later."""
    return range(minor, _ANY_LATER + 1)


Faults = Iterator[Fault]
Check = Callable[[Field], Iterable[Fault]]


def every(*checks: Check) -> Check:
    """Return a check that applies all of these checks to one field."""
    return lambda field: [fault for check in checks for fault in check(field)]


def each(check: Check) -> Check:
    """Return a check that applies `check` to each known item of a list."""
    return lambda items: [fault for item in items if not item.is_unknown for fault in check(item)]


def fields(**checks: Check) -> Check:
    """Return a check of a map that runs each keyword's check on the field of that name.

    For example, `fields(replicas=positive)` checks the map's `replicas`. Most fields are left out of a
    manifest, so for speed an absent field is checked only if its absence is a fault.
    """
    needed = {key for key, check in checks.items() if any(check(Field(None, (key,))))}

    def check_all(field: Field) -> list[Fault]:
        present = field.value if isinstance(field.value, dict) else ()
        return [
            fault for key in checks if key in present or key in needed for fault in checks[key](field[key])
        ]

    return check_all


def required(field: Field) -> Faults:
    """Yield a fault if a field is absent, empty text or an empty list."""
    if field.value in (None, "", []):
        yield Fault(field, "is required. Add it.")


def forbidden(field: Field, why: str) -> Faults:
    """Yield a fault if a field is set. `why` is the reason to give, such as "cannot go with Recreate"."""
    if field.is_set:
        yield Fault(field, f"{why}. Remove it.")


def one_of(*choices: str) -> Check:
    """Return a check that text is one of these choices."""

    def check(field: Field) -> Faults:
        if field.text and field.text not in choices:
            yield Fault(field, f"must be one of: {', '.join(choices)}.")

    return check


def between(least: int, most: int = INT32) -> Check:
    """Return a check that a whole number is from `least` to `most`."""

    def check(field: Field) -> Faults:
        if (value := field.integer) is not None and not least <= value <= most:
            is_unbounded = most >= INT32 and value < least
            yield Fault(
                field, f"must be {least} or more." if is_unbounded else f"must be from {least} to {most}."
            )

    return check


def matching(pattern: str, longest: int, what: str) -> Check:
    """Return a check that text matches a pattern and is not too long. `what` describes the pattern."""
    form = re.compile(pattern)

    def check(field: Field) -> Faults:
        if (text := field.text) and (len(text) > longest or not form.fullmatch(text)):
            yield Fault(field, f"must be {what}, {longest} characters at most.")

    return check


def distinct(siblings: Iterable[Field]) -> Faults:
    """Yield a fault for each field that has the same value as an earlier one."""
    seen: dict[object, Field] = {}
    for field in siblings:
        if (value := field.text or field.integer) and seen.setdefault(value, field) is not field:
            yield Fault(field, f"is the same as {seen[value]}. Change or remove one.")


def exactly_one(*keys: str) -> Check:
    """Return a check that a map sets exactly one of these keys."""

    def check(field: Field) -> Faults:
        present = [key for key in keys if field[key].is_set]
        if len(present) > 1:
            yield Fault(
                field, f"has both {present[0]} and {present[1]}. Remove one; in overrides, set it to null."
            )
        elif isinstance(field.value, dict) and not present and not any(field[key].is_unknown for key in keys):
            yield Fault(field, f"needs one of: {', '.join(keys)}.")

    return check


def inner_path(field: Field) -> Faults:
    """Yield a fault if a path is absolute or has a `..`, and so could lead out of its volume."""
    if field.text.startswith("/"):
        yield Fault(field, "must be a relative path. Remove the leading /.")
    yield from no_backsteps(field)


def no_backsteps(field: Field) -> Faults:
    """Yield a fault if a path has a `..` in it."""
    if ".." in field.text.split("/"):
        yield Fault(field, "must not contain '..'.")


def count_or_percent(field: Field, most: int = 100) -> Faults:
    """Yield a fault if a field is a negative number, or text other than a percentage up to `most`%."""
    yield from between(0)(field)
    if isinstance(field.value, str) and not field.is_unknown:
        if not re.fullmatch(r"[0-9]{1,9}%", field.text):
            yield Fault(field, "must be a number without quotes, or a percentage such as 25%.")
        elif int(field.text[:-1]) > most:
            yield Fault(field, f"must be at most {most}%.")


not_negative, positive = between(0), between(1)
