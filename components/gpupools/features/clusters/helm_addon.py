"""Describes an operator that gpupools installs on a cluster with Helm, such as KEDA or Kueue."""

from collections.abc import Callable
from dataclasses import dataclass

from gpupools.core.base.properties import Properties, plain
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.specs.cluster import ClusterSpec


@dataclass(frozen=True)
class HelmAddon:
    """Says when an operator is installed, and with which chart. `runtime/helm_addon.py` installs it."""

    name: str  # The name of its Helm release, and of its key in a cluster's config.
    groups: tuple[str, ...]  # The API groups of the objects that gpupools makes for it.
    is_wanted: Callable[[ClusterSpec, Facts], bool]  # Whether the stack asks for it, or has a use for it.
    installs: Callable[[ClusterSpec], bool]  # False if the cluster is assumed to have it already.
    release: Callable[[ClusterContext], Properties]  # The inputs of its `helm.v3.Release`.

    def release_object(self, context: ClusterContext) -> KubernetesObject:
        """Return the operator's Helm release as a `KubernetesObject`, as rules would see it in a plan."""
        manifest = plain(self.release(context))
        return KubernetesObject(
            context.key, context.key, "helm.sh/v3", "Release", manifest, ours=True, handwritten=False
        )
