"""Kueue, which runs a cluster's queues."""

from typing import Annotated, Any

from gpupools.core.specs.base import Spec, Word, field, matching
from gpupools.core.specs.locations import Location, OneWordLocation


class KueueSpec(Spec):
    install: bool | None = field("Whether queues install it. Default: yes, unless the cluster is attached.")
    chart: OneWordLocation = field("The chart's address.", "oci://registry.k8s.io/kueue/charts/kueue")
    version: Word = field("The chart's version there.", "0.17.0")
    image: Annotated[Location, matching(r"[^\s@]+", "an image, with or without a tag")] = field(
        "Its image. Without a tag, `v` and the version.", "registry.k8s.io/kueue/kueue"
    )
    config: dict[str, Any] = field("Fields of Kueue's own Configuration, merged into ours.", {})
    values: dict[str, Any] = field("The chart's values, merged in last.", {})
