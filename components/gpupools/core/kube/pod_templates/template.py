"""Holds `PodTemplate`, and the helpers with which the reader of each kind builds one."""

import math
from typing import Any, NamedTuple, TypedDict

from typing_extensions import Unpack

from gpupools.core.base.field_path import Field

_INT32 = 2**31


class TemplateFacts(TypedDict, total=False):
    """What a workload's manifest says about the pods of one template. Each key is a field of `Pod`."""

    kind: str  # Only where the manifest's own kind is ambiguous, as Volcano's Job is.
    role: str
    replicas: int | None
    count_field: str
    least: int
    most: int | None
    together: bool
    finishes: bool
    needs_spare: bool
    ends_on_preemption: bool
    has_ttl: bool


class PodTemplate(NamedTuple):
    """One pod template of a workload, with what the rest of the manifest says about its pods."""

    field: Field  # Where it is in the manifest.
    template: Any  # The pod's metadata and spec. It may be absent, unknown or malformed.
    facts: TemplateFacts


def count_at(field: Field, default: int = 1) -> int | None:
    """Return the count in a field, `default` if it is absent, or None if it is unknown or not a count."""
    value = default if field.value is None else field.value
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return int(value) if is_number and 0 <= value < _INT32 else None


def times(*counts: int | None) -> int | None:
    """Return the product of some counts, or None if any of them is None."""
    return None if None in counts else math.prod(count or 0 for count in counts)


def template_at(template: Field, count: Field, **facts: Unpack[TemplateFacts]) -> PodTemplate:
    """Return the template in one field, with its replicas from another unless `facts` gives them."""
    return PodTemplate(
        template, template.value, {"replicas": count_at(count), "count_field": str(count), **facts}
    )
