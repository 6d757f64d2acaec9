"""A namespace, and the GPUs that it is guaranteed."""

from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from gpupools.core.specs.base import Count, LabelKey, LabelValue, Spec, Text, field, matching

# Every cluster has these.
BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
NAMESPACE_PATTERN = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"

NamespaceName = Annotated[Text, matching(NAMESPACE_PATTERN, "a namespace's name")]


class NamespaceSpec(Spec):
    gpus: dict[Text, Annotated[Count, Field(ge=0, le=1_000_000)]] = field(
        "GPUs guaranteed to its Jobs, by pool. This gives it a queue.", {}
    )
    borrow: bool = field("Let its Jobs use GPUs that others leave idle, until their owner needs them.", True)
    labels: dict[LabelKey, LabelValue] = field("The namespace's labels.", {})
    existing: bool = field(
        "Changes nothing: every namespace may exist already, and none is ever deleted.", False
    )

    # In Python only.
    cluster: SkipJsonSchema[Any] = None
    name: SkipJsonSchema[str | None] = None
