"""Holds `PodTemplate`, and helpers for building a PodTemplate from the fields of a manifest."""

import math
from typing import Any, NamedTuple, TypedDict

from typing_extensions import Unpack

from gpupools.core.base.field_path import Field

_INT32 = 2**31


class TemplateFacts(TypedDict, total=False):
    """What a workload's manifest says about the pods of one template, such as how many of them run.

    Each key sets the field of the same name in `Pod`, in core/facts.
    """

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
    """Return a PodTemplate for the manifest's field `template`, with the given `facts`.

    `count` is the field that sets the number of pods, such as `spec.replicas`. Its value is taken as
    `replicas`, unless `facts` has that key.
    """
    return PodTemplate(
        template, template.value, {"replicas": count_at(count), "count_field": str(count), **facts}
    )
