"""A fault in a manifest, and the small checks that the others are made of."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpupools.core.base.field_path import Field

INT32 = 2**31 - 1
_ANY_LATER = 999


class Fault(NamedTuple):
    place: Field
    message: str
    certain: bool = True  # Whatever the cluster.
    refused_in: range = range(0)  # Otherwise, the Kubernetes minors that surely refuse it.

    def is_certain_in(self, least: int | None, most: int | None) -> bool:
        """Return whether every minor between these refuses it. None is no bound."""
        return self.certain or all(minor in self.refused_in for minor in (least or 0, most or _ANY_LATER))


def since(minor: int) -> range:
    return range(minor, _ANY_LATER + 1)


Faults = Iterator[Fault]
Check = Callable[[Field], Iterable[Fault]]


def every(*checks: Check) -> Check:
    return lambda place: [fault for check in checks for fault in check(place)]


def each(check: Check) -> Check:
    """For the items of a list."""
    return lambda items: [fault for item in items if not item.is_unknown for fault in check(item)]


def fields(**checks: Check) -> Check:
    """For the fields of a map. Most are left out, so those are checked only where that is a fault."""
    needed = {key for key, check in checks.items() if any(check(Field(None, (key,))))}

    def check_all(place: Field) -> list[Fault]:
        given = place.value if isinstance(place.value, dict) else ()
        return [fault for key in checks if key in given or key in needed for fault in checks[key](place[key])]

    return check_all


def required(place: Field) -> Faults:
    if place.value in (None, "", []):
        yield Fault(place, "is required. Add it.")


def forbidden(place: Field, why: str) -> Faults:
    if place.is_set:
        yield Fault(place, f"{why}. Remove it.")


def one_of(*choices: str) -> Check:
    def check(place: Field) -> Faults:
        if place.text and place.text not in choices:
            yield Fault(place, f"must be one of: {', '.join(choices)}.")

    return check


def between(least: int, most: int = INT32) -> Check:
    def check(place: Field) -> Faults:
        if (value := place.integer) is not None and not least <= value <= most:
            is_open = most >= INT32 and value < least
            yield Fault(place, f"must be {least} or more." if is_open else f"must be from {least} to {most}.")

    return check


def matching(pattern: str, longest: int, what: str) -> Check:
    form = re.compile(pattern)

    def check(place: Field) -> Faults:
        if (text := place.text) and (len(text) > longest or not form.fullmatch(text)):
            yield Fault(place, f"must be {what}, {longest} characters at most.")

    return check


def distinct(places: Iterable[Field]) -> Faults:
    seen: dict[object, Field] = {}
    for place in places:
        if (value := place.text or place.integer) and seen.setdefault(value, place) is not place:
            yield Fault(place, f"is the same as {seen[value]}. Change or remove one.")


def exactly_one(*keys: str) -> Check:
    def check(place: Field) -> Faults:
        given = [key for key in keys if place[key].is_set]
        if len(given) > 1:
            yield Fault(
                place, f"has both {given[0]} and {given[1]}. Remove one; in overrides, set it to null."
            )
        elif isinstance(place.value, dict) and not given and not any(place[key].is_unknown for key in keys):
            yield Fault(place, f"needs one of: {', '.join(keys)}.")

    return check


def inner_path(place: Field) -> Faults:
    if place.text.startswith("/"):
        yield Fault(place, "must be a relative path. Remove the leading /.")
    yield from no_backsteps(place)


def no_backsteps(place: Field) -> Faults:
    if ".." in place.text.split("/"):
        yield Fault(place, "must not contain '..'.")


def count_or_percent(place: Field, most: int = 100) -> Faults:
    yield from between(0)(place)
    if isinstance(place.value, str) and not place.is_unknown:
        if not re.fullmatch(r"[0-9]{1,9}%", place.text):
            yield Fault(place, "must be a number without quotes, or a percentage such as 25%.")
        elif int(place.text[:-1]) > most:
            yield Fault(place, f"must be at most {most}%.")


not_negative, positive = between(0), between(1)
