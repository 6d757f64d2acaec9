"""Kubernetes' own placement fields, for the escape hatch."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from gpupools.core.base.names import camel
from gpupools.core.base.properties import Properties
from gpupools.core.specs.base import Count, Deferred, LabelKey, Many, Spec, Text, field, one_of

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def manifest_form(value: Any) -> Any:
    """As Kubernetes spells it. Unlike model_dump, this leaves Outputs whole."""
    if isinstance(value, Spec):
        return {camel(name): manifest_form(item) for name, item in value if name in value.model_fields_set}
    return [manifest_form(item) for item in value] if isinstance(value, tuple) else value


class Expression(Spec):
    key: LabelKey
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"], one_of(*_OPERATORS)]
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


class Term(Spec):
    match_expressions: Many[Expression] = ()
    match_fields: Many[Expression] = ()


class RequiredTerms(Spec):
    node_selector_terms: Many[Term] = field("A node must match one of them.", ..., min_length=1)


class PreferredTerm(Spec):
    weight: Count = field("How much it counts.", ..., ge=1, le=100)
    preference: Term


class NodeAffinity(Spec):
    required_during_scheduling_ignored_during_execution: RequiredTerms | None = None
    preferred_during_scheduling_ignored_during_execution: Many[PreferredTerm] = ()


class Affinity(Spec):
    node_affinity: NodeAffinity | None = None
    pod_affinity: dict[str, Many[Properties]] | None = None
    pod_anti_affinity: dict[str, Many[Properties]] | None = None


class Toleration(Spec):
    key: Text | None = None
    operator: Annotated[Literal["Equal", "Exists"], one_of("Equal", "Exists")] = "Equal"
    value: Text | None = None
    effect: Annotated[
        Annotated[Literal["NoSchedule", "PreferNoSchedule", "NoExecute"], one_of(*_EFFECTS)] | None,
        BeforeValidator(lambda effect: effect or None),
    ] = None
    toleration_seconds: Count | None = None

    @model_validator(mode="after")
    def _fields_suit_the_operator(self) -> "Toleration":
        if self.operator == "Exists" and self.value:
            raise ValueError("Exists takes no value. Remove it, or use Equal.")
        if self.operator == "Equal" and not self.key:
            raise ValueError("needs a key, or the operator Exists.")
        return self
