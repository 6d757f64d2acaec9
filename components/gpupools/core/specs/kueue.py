"""Defines the settings of Kueue, which runs a cluster's queues."""

from typing import Annotated, Any

from gpupools.core.specs.base import Spec, field
from gpupools.core.specs.field_types import Word, matching
from gpupools.core.specs.locations import Location, OneWordLocation


class KueueSpec(Spec):
    """Whether and how Kueue is installed."""

    install: bool | None = field(
        "Whether to install Kueue once a namespace has `gpus`. Default: true, unless the cluster is attached."
    )
    chart: OneWordLocation = field("The chart's address.", "oci://registry.k8s.io/kueue/charts/kueue")
    version: Word = field("The chart's version.", "0.17.0")
    image: Annotated[Location, matching(r"[^\s@]+", "an image, with or without a tag")] = field(
        "Kueue's image. If it has no tag, the tag is `v` followed by `version`.",
        "registry.k8s.io/kueue/kueue",
    )
    config: dict[str, Any] = field("Fields of Kueue's own Configuration, merged over the generated one.", {})
    values: dict[str, Any] = field("The chart's values, merged in last.", {})
