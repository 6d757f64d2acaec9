"""Kueue, which runs a cluster's queues."""

from typing import Annotated, Any

from gpupools.core.specs.base import Spec, Word, doc, matching
from gpupools.core.specs.locations import Location, OneWordLocation


class KueueSpec(Spec):
    install: bool | None = doc("Whether queues install it. Default: yes, unless the cluster is attached.")
    chart: OneWordLocation = doc("The chart's address.", "oci://registry.k8s.io/kueue/charts/kueue")
    version: Word = doc("The chart's version there.", "0.17.0")
    image: Annotated[Location, matching(r"[^\s@]+", "an image, with or without a tag")] = doc(
        "Its image. Without a tag, `v` and the version.", "registry.k8s.io/kueue/kueue"
    )
    config: dict[str, Any] = doc("Fields of Kueue's own Configuration, merged into ours.", {})
    values: dict[str, Any] = doc("The chart's values, merged in last.", {})
