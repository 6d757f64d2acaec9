"""One pod template of a workload."""

import math
from typing import Any, NamedTuple

from gpupools.core.base.field_path import Field
from gpupools.core.base.properties import Properties

_INT32 = 2**31


class PodTemplate(NamedTuple):
    place: Field
    template: Any
    facts: Properties  # Fields of its Pod.


def count_at(place: Field, default: int = 1) -> int | None:
    """None where it is unknown, or no count at all."""
    value = default if place.value is None else place.value
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return int(value) if is_number and 0 <= value < _INT32 else None


def times(*counts: int | None) -> int | None:
    return None if None in counts else math.prod(count or 0 for count in counts)


def template_at(template: Field, count: Field, **facts: Any) -> PodTemplate:
    return PodTemplate(
        template, template.value, {"replicas": count_at(count), "count_field": str(count), **facts}
    )
