"""Defines Kubernetes' own affinity and tolerations, for workloads that set them directly."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from gpupools.core.base.names import camel
from gpupools.core.base.properties import Properties
from gpupools.core.kube.selectors import NODE_OPERATORS
from gpupools.core.specs.base import Spec, field
from gpupools.core.specs.field_types import Count, Deferred, LabelKey, Many, Text, one_of

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def manifest_form(value: Any) -> Any:
    """Return a spec, or a tuple of specs, as the camelCase dicts and lists of a Kubernetes manifest.

    Only keys that were set are included. Unlike pydantic's `model_dump`, this leaves Outputs whole.
    """
    if isinstance(value, Spec):
        return {camel(name): manifest_form(item) for name, item in value if name in value.model_fields_set}
    return [manifest_form(item) for item in value] if isinstance(value, tuple) else value


class Expression(Spec):
    """A requirement on one label or field of a node."""

    key: LabelKey
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"], one_of(*NODE_OPERATORS)]
    values: Many[Deferred] = ()

    @model_validator(mode="after")
    def _values_suit_the_operator(self) -> "Expression":
        if self.operator in ("In", "NotIn") and not self.values:
            raise ValueError(f"{self.operator} needs at least one value. Add values.")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise ValueError(f"{self.operator} takes no values. Remove them.")
        if self.operator in ("Gt", "Lt") and len(self.values) != 1:
            raise ValueError(f"{self.operator} needs exactly one value, a whole number.")
        return self


class TermSpec(Spec):
    """Requirements that a node must all meet."""

    match_expressions: Many[Expression] = ()
    match_fields: Many[Expression] = ()


class RequiredTerms(Spec):
    """The terms of which a node must match at least one."""

    node_selector_terms: Many[TermSpec] = field("A node must match one of them.", ..., min_length=1)


class PreferredTerm(Spec):
    """A term that the scheduler favours, and by how much."""

    weight: Count = field("How strongly the scheduler prefers a node that matches.", ..., ge=1, le=100)
    preference: TermSpec


class NodeAffinity(Spec):
    """The nodes that a pod requires or prefers."""

    required_during_scheduling_ignored_during_execution: RequiredTerms | None = None
    preferred_during_scheduling_ignored_during_execution: Many[PreferredTerm] = ()


class Affinity(Spec):
    """A pod's affinity to nodes and to other pods."""

    node_affinity: NodeAffinity | None = None
    pod_affinity: dict[str, Many[Properties]] | None = None
    pod_anti_affinity: dict[str, Many[Properties]] | None = None


class TolerationSpec(Spec):
    """Lets a pod run on nodes that have a matching taint."""

    key: Text | None = None
    operator: Annotated[Literal["Equal", "Exists"], one_of("Equal", "Exists")] = "Equal"
    value: Text | None = None
    effect: Annotated[
        Annotated[Literal["NoSchedule", "PreferNoSchedule", "NoExecute"], one_of(*_EFFECTS)] | None,
        BeforeValidator(lambda effect: effect or None),
    ] = None
    toleration_seconds: Count | None = None

    @model_validator(mode="after")
    def _fields_suit_the_operator(self) -> "TolerationSpec":
        if self.operator == "Exists" and self.value:
            raise ValueError("Exists takes no value. Remove it, or use Equal.")
        if self.operator == "Equal" and not self.key:
            raise ValueError("needs a key, or the operator Exists.")
        return self
