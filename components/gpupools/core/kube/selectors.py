"""Label selectors and node selector requirements, read from manifests and matched against labels.

Parts of a manifest may be UNKNOWN in a preview, so a match has three answers: True, False, and None for
"not known until the update".
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gpupools.core.base.properties import UNKNOWN, at, items_at

LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
NODE_OPERATORS = (*LABEL_OPERATORS, "Gt", "Lt")

# A value of None or UNKNOWN is not known yet. The key UNKNOWN says that there may be any other labels.
Labels = Mapping[str, str | None]


class Requirement(NamedTuple):
    """One condition on a label, as in an item of `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        shown = ", ".join(self.values[:8]) + (", …" if len(self.values) > 8 else "")
        return f"{self.key} {self.operator}" + (f" [{shown}]" if self.values else "")

    def matches(self, labels: Labels) -> bool | None:
        """Return whether the labels meet the condition, or None if that depends on something unknown."""
        key, operator, values = self
        if UNKNOWN in (key, operator):
            return None
        if key not in labels:
            return None if UNKNOWN in labels else operator in ("NotIn", "DoesNotExist")
        if operator in ("Exists", "DoesNotExist"):
            return operator == "Exists"
        value = labels[key]
        if value is None or value == UNKNOWN:
            return None
        if value in values and operator in ("In", "NotIn"):
            return operator == "In"
        if UNKNOWN in values:
            return None
        if operator in ("In", "NotIn"):
            return operator == "NotIn"
        return len(values) == 1 and _compares(value, operator, values[0])


def _compares(value: str, operator: str, bound: str) -> bool:
    if not all(re.fullmatch(r"[-+]?[0-9]{1,18}", text) for text in (value, bound)):
        return False
    return (operator == "Gt" and int(value) > int(bound)) or (operator == "Lt" and int(value) < int(bound))


def all_hold(answers: Iterable[bool | None]) -> bool | None:
    """Combine answers with a three-valued AND: False if any is False, else None if any is None, else True."""
    result: bool | None = True
    for answer in answers:
        if answer is False:
            return False
        if answer is None:
            result = None
    return result


class Selector(NamedTuple):
    """A label selector: a set of requirements that an object's labels must all meet.

    A selector with no requirements selects everything, as `{}` does in Kubernetes.
    """

    requirements: tuple[Requirement, ...] = ()
    selects_nothing: bool = False  # The manifest leaves the selector out.

    def matches(self, labels: Labels) -> bool | None:
        """Return whether it selects an object with these labels, or None if that is not known yet."""
        return not self.selects_nothing and all_hold(each.matches(labels) for each in self.requirements)


NOTHING = Selector(selects_nothing=True)


def as_text(value: Any) -> str:
    """Return a scalar as the string that Kubernetes would see, such as "8" for 8.0.

    The ".0" is dropped because the Pulumi engine turns every number into a float.
    """
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def string_map(raw: Any) -> dict[str, str]:
    """Return a map such as `labels` with its values converted to strings, and its nulls dropped.

    An UNKNOWN map gives {UNKNOWN: UNKNOWN}, which means that it may hold any key. Anything else gives {}.
    """
    if isinstance(raw, dict):
        return {key: as_text(value) for key, value in raw.items() if value is not None}
    return {UNKNOWN: UNKNOWN} if raw == UNKNOWN else {}


def labels_of(manifest: Any) -> dict[str, str]:
    """Return the labels of an object or a pod template."""
    return string_map(at(manifest, "metadata", "labels"))


def read_expressions(items: Iterable[Any]) -> tuple[Requirement, ...]:
    """Parse the items of a `matchExpressions` list into Requirements.

    The operator defaults to In, since the items of a StorageClass's `matchLabelExpressions` have no operator.
    """
    return tuple(
        Requirement(
            str(at(item, "key")),
            str(at(item, "operator", default="In")),
            tuple(map(as_text, items_at(item, "values"))),
        )
        for item in items
    )


def map_selector(raw: Any) -> Selector:
    """Return the selector that a plain map such as `nodeSelector` stands for. An empty map selects all."""
    return Selector(tuple(Requirement(key, "In", (value,)) for key, value in string_map(raw).items()))


def service_selector(raw: Any) -> Selector:
    """Parse a Service's `spec.selector` into a Selector. If it is empty or absent, it selects no pod."""
    selector = map_selector(raw)
    return selector if selector.requirements else NOTHING


def label_selector(raw: Any) -> Selector:
    """Parse a map with `matchLabels` and `matchExpressions` into a Selector. None selects nothing."""
    if not isinstance(raw, dict) and raw != UNKNOWN:
        return NOTHING
    exact = map_selector(at(raw, "matchLabels")).requirements
    return Selector(exact + read_expressions(items_at(raw, "matchExpressions")))
