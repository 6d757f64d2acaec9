"""Facts from a Kubernetes manifest."""

from dataclasses import replace
from typing import Any

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at
from gpupools.core.clouds.registry import PLATFORMS
from gpupools.core.facts.needs import containers_of, peer_rules, read_needs, written_requests
from gpupools.core.facts.pod import Pod
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.pod_templates.kinds import templates_of
from gpupools.core.kube.pod_templates.template import PodTemplate
from gpupools.core.kube.well_known import ACCELERATORS, ANY_ACCELERATOR, HOSTNAME
from gpupools.features.pods.virtual_nodes import (
    ON_VIRTUAL_NODES,
    runs_on_virtual_nodes,
    tolerates_virtual_nodes,
)

_API_VERSIONS = {"Job": "batch/v1", "CronJob": "batch/v1", "Pod": "v1"}


def read_template(name: str, cluster: str | None, template: Any) -> Pod:
    """One pod, whatever runs it."""
    return Pod(
        name=name,
        cluster=cluster,
        kind="Pod",
        needs=read_needs(template),
        template=template if isinstance(template, dict) else {},
        one_per_node=HOSTNAME in peer_rules(template, "podAntiAffinity")[0],
        shared_label=next(iter(peer_rules(template, "podAffinity")[0]), None),
    )


def _not_on_pools(template: Any, requested: list[str]) -> str | None:
    """Why a pod with an accelerator cannot be matched to a pool."""
    if any(platform.runs_without_pools(template) for platform in PLATFORMS.values()) or runs_on_virtual_nodes(
        template
    ):
        return ON_VIRTUAL_NODES
    if any(key in (*ACCELERATORS, UNKNOWN) for key in requested):
        return None
    if foreign := next(filter(ANY_ACCELERATOR.match, requested), None):
        return f"it asks for {foreign}, and which nodes offer that is unknown"
    return "it claims devices through DRA (resourceClaims), and which nodes offer them is unknown"


def _read_part(made: KubernetesObject, part: PodTemplate) -> Pod | None:
    template, containers = part.template, containers_of(part.template)
    requested = [key for c in containers for key, text in written_requests(c).items() if text != "0"]
    has_accelerator = bool(items_at(template, "spec", "resourceClaims")) or any(
        key == UNKNOWN or ANY_ACCELERATOR.match(key) for key in requested
    )
    if not (made.ours or has_accelerator):
        return None
    platforms = PLATFORMS.values()
    never_placed = tuple(why for platform in platforms for why in platform.why_never_placed(template))
    unsupported = tuple(
        why for platform in platforms for why in platform.why_unsupported(made.kind, template)
    )
    details: Properties = {
        "kind": made.kind,
        "namespace": made.namespace,
        "ours": made.ours,
        "images": tuple(str(at(container, "image", default="")) for container in containers),
        "never_placed": never_placed,
        "unsupported": unsupported,
        "unjudged": _not_on_pools(template, requested)
        if has_accelerator and not (never_placed or unsupported)
        else None,
        "overflows": tolerates_virtual_nodes(template),
        **part.facts,
    }
    return replace(read_template(made.name, made.cluster, template), **details)


def read_pods(made: KubernetesObject) -> list[Pod]:
    """One for each template that needs an accelerator. Our own workloads are read whatever they need."""
    parts = templates_of(made.api_version, made.kind, made.manifest)
    return [pod for part in parts if (pod := _read_part(made, part))]


def read_pod(
    name: str, cluster: str | None, kind: str, manifest: Properties, *, ours: bool = False
) -> Pod | None:
    """For Kubernetes' own kinds, which have one template."""
    made = KubernetesObject(name, cluster, _API_VERSIONS.get(kind, "apps/v1"), kind, manifest, ours)
    return next(iter(read_pods(made)), None)
