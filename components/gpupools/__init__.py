"""GPU capacity on managed Kubernetes, as Pulumi components."""

from importlib import import_module
from typing import TYPE_CHECKING

from gpupools.core.base.collector import collector_paused

if TYPE_CHECKING:
    from gpupools.ack_cluster import AckCluster
    from gpupools.acs_cluster import AcsCluster
    from gpupools.cce_cluster import CceCluster
    from gpupools.core.facts.stack import Facts
    from gpupools.core.rules.findings import Finding
    from gpupools.core.rules.rule import Found, Unchecked, rule
    from gpupools.core.specs.arguments import (
        AckClusterArgs,
        AcsClusterArgs,
        CceClusterArgs,
        GpuDeploymentArgs,
        GpuEnvironmentArgs,
        GpuJobArgs,
        GpuNamespaceArgs,
        GpuNodePoolArgs,
        GpuStorageArgs,
        SharedClusterArgs,
    )
    from gpupools.core.specs.cluster import ClusterSpec
    from gpupools.core.specs.deployment import DeploymentSpec
    from gpupools.core.specs.job import JobSpec
    from gpupools.core.specs.namespace import NamespaceSpec
    from gpupools.core.specs.policy import PolicySpec
    from gpupools.core.specs.pool import PoolSpec
    from gpupools.core.specs.storage import StorageSpec
    from gpupools.core.specs.workload import WorkloadSpec
    from gpupools.deployment import GpuDeployment
    from gpupools.environment import GpuEnvironment
    from gpupools.job import GpuJob
    from gpupools.namespace import GpuNamespace
    from gpupools.node_pool import GpuNodePool
    from gpupools.runtime.cluster import GpuCluster
    from gpupools.runtime.enforce import FindingsError
    from gpupools.shared_cluster import SharedCluster
    from gpupools.storage import GpuStorage

# Loaded on first use, so that the command line imports no Pulumi SDK.
_MODULES = {
    "AckCluster": "ack_cluster",
    "AckClusterArgs": "core.specs.arguments",
    "AcsCluster": "acs_cluster",
    "AcsClusterArgs": "core.specs.arguments",
    "CceCluster": "cce_cluster",
    "CceClusterArgs": "core.specs.arguments",
    "ClusterSpec": "core.specs.cluster",
    "DeploymentSpec": "core.specs.deployment",
    "Facts": "core.facts.stack",
    "Finding": "core.rules.findings",
    "FindingsError": "runtime.enforce",
    "Found": "core.rules.rule",
    "GpuCluster": "runtime.cluster",
    "GpuDeployment": "deployment",
    "GpuDeploymentArgs": "core.specs.arguments",
    "GpuEnvironment": "environment",
    "GpuEnvironmentArgs": "core.specs.arguments",
    "GpuJob": "job",
    "GpuJobArgs": "core.specs.arguments",
    "GpuNamespace": "namespace",
    "GpuNamespaceArgs": "core.specs.arguments",
    "GpuNodePool": "node_pool",
    "GpuNodePoolArgs": "core.specs.arguments",
    "GpuStorage": "storage",
    "GpuStorageArgs": "core.specs.arguments",
    "JobSpec": "core.specs.job",
    "NamespaceSpec": "core.specs.namespace",
    "PolicySpec": "core.specs.policy",
    "PoolSpec": "core.specs.pool",
    "SharedCluster": "shared_cluster",
    "SharedClusterArgs": "core.specs.arguments",
    "StorageSpec": "core.specs.storage",
    "Unchecked": "core.rules.rule",
    "WorkloadSpec": "core.specs.workload",
    "rule": "core.rules.rule",
}

__all__ = [
    "AckCluster",
    "AckClusterArgs",
    "AcsCluster",
    "AcsClusterArgs",
    "CceCluster",
    "CceClusterArgs",
    "ClusterSpec",
    "DeploymentSpec",
    "Facts",
    "Finding",
    "FindingsError",
    "Found",
    "GpuCluster",
    "GpuDeployment",
    "GpuDeploymentArgs",
    "GpuEnvironment",
    "GpuEnvironmentArgs",
    "GpuJob",
    "GpuJobArgs",
    "GpuNamespace",
    "GpuNamespaceArgs",
    "GpuNodePool",
    "GpuNodePoolArgs",
    "GpuStorage",
    "GpuStorageArgs",
    "JobSpec",
    "NamespaceSpec",
    "PolicySpec",
    "PoolSpec",
    "SharedCluster",
    "SharedClusterArgs",
    "StorageSpec",
    "Unchecked",
    "WorkloadSpec",
    "rule",
]

# Hidden from type checkers, to which it would make every misspelt name exist.
if not TYPE_CHECKING:

    @collector_paused()
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'gpupools' has no attribute {name!r}")
        return getattr(import_module(f"gpupools.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
