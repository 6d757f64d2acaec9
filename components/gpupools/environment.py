"""A cluster, its pools and its workloads, from one stack's config."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import pulumi

from gpupools.core.base.collector import collector_paused
from gpupools.core.catalog.machines import CLOUDS
from gpupools.core.clouds.registry import COMPONENTS, cluster_platform
from gpupools.core.specs.arguments import GpuEnvironmentArgs
from gpupools.core.stackfile.config import NAMESPACE, StackConfig, stack_config
from gpupools.core.stackfile.files import StackFile
from gpupools.core.stackfile.sections import SECTIONS
from gpupools.deployment import GpuDeployment
from gpupools.job import GpuJob
from gpupools.namespace import GpuNamespace
from gpupools.node_pool import GpuNodePool
from gpupools.runtime.availability import availability_findings
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.component import Component, provider_for
from gpupools.runtime.config import engine_config, matching_file
from gpupools.runtime.enforce import Enforcer
from gpupools.runtime.live_prices import ask_prices
from gpupools.stack.file_positions import located
from gpupools.stack.from_config import read_environment
from gpupools.storage import GpuStorage

# Loaded when needed, as each brings a provider's SDK.
_CLUSTER_MODULES = {
    "AckCluster": "ack_cluster",
    "AcsCluster": "acs_cluster",
    "CceCluster": "cce_cluster",
}
_WORKLOADS: dict[str, type[GpuJob | GpuDeployment]] = {"job": GpuJob, "deployment": GpuDeployment}


def _cluster_type(kind: str) -> type[GpuCluster]:
    name = COMPONENTS[kind]
    found: type[GpuCluster] = vars(import_module(f"gpupools.{_CLUSTER_MODULES[name]}"))[name]
    return found


class GpuEnvironment(Component):
    """A cluster with all that runs on it, judged whole before anything is registered.

    `args` has a stack file's sections, without `gpupools:`.
    """

    cluster: GpuCluster
    pools: dict[str, GpuNodePool]
    namespaces: dict[str, GpuNamespace]
    storage: dict[str, GpuStorage]
    workloads: dict[str, GpuJob | GpuDeployment]

    @collector_paused()
    def __init__(
        self,
        resource_name: str,
        args: GpuEnvironmentArgs | StackConfig | StackFile,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        file = args if isinstance(args, StackFile) else None
        own_provider = any(provider_for(opts, cloud) for cloud in CLOUDS)
        environment = read_environment(_config_of(args), resource_name, default_provider=not own_provider)
        context, from_cloud = environment.context, []
        if context and context.spec.check_availability and not environment.invalid:
            provider = provider_for(opts, cluster_platform(context.spec.kind).cloud)
            pools = environment.facts.pools
            from_cloud = list(availability_findings(_cluster_type(context.spec.kind), pools, provider))
            environment.settings.add({"quotes": ask_prices(pools, provider)})
        adopts_pools = any(pool.spec.adopt for pool in environment.pools.values())
        if context and (context.spec.adopt or adopts_pools) and not environment.invalid:
            names = {name: f"{resource_name}-{name}" for name in environment.pools}
            find = _cluster_type(context.spec.kind).find_adopted
            from_cloud += find(environment, names, provider_for(opts, "alicloud"), with_cluster=True)
        findings = environment.findings(from_cloud)
        findings = located(findings, file) if file else findings
        if context is None or any(finding.severity == "error" for finding in findings):
            Enforcer(environment).enforce(findings)  # Raises, before the cloud or the state is asked.
        assert context is not None
        enforcer = _cluster_type(context.spec.kind).enforcer_for(environment, opts)
        enforcer.enforce(findings)
        enforcer.refuse_update(enforcer.compare_with_state(environment))

        self._register("GpuEnvironment", resource_name, {}, opts)
        self.cluster = cluster = _cluster_type(context.spec.kind).of_environment(
            resource_name, enforcer, self.child()
        )
        self.pools = {
            name: GpuNodePool.of_environment(f"{resource_name}-{name}", cluster, pool, self.child())
            for name, pool in environment.pools.items()
        }
        self.namespaces = {
            name: GpuNamespace.of_environment(f"{resource_name}-{name}", cluster, namespace, self.child())
            for name, namespace in environment.namespaces.items()
        }
        self.storage = {
            name: GpuStorage.of_environment(f"{resource_name}-{name}", cluster, storage, self.child())
            for name, storage in environment.storage.items()
        }
        self.workloads = {
            name: _WORKLOADS[workload.manifests.spec.kind].of_environment(
                f"{resource_name}-{name}", cluster, workload, self.child()
            )
            for name, workload in environment.workloads.items()
        }
        self._finish()

    @classmethod
    def from_config(
        cls, resource_name: str = "gpu", opts: pulumi.ResourceOptions | None = None, *, export: bool = True
    ) -> "GpuEnvironment":
        """Read the `gpupools:` keys. With `export`, also set the stack's outputs."""
        config = engine_config()
        environment = cls(resource_name, matching_file(config) or config, opts)
        if export:
            cluster = environment.cluster
            pulumi.export("clusterId", cluster.cluster_id)
            pulumi.export("kubeconfig", cluster.kubeconfig)
            pulumi.export(
                "pools", {name: pool.cloud_name for name, pool in cluster.pools.items() if pool.resource}
            )
            servers = {n: w for n, w in environment.workloads.items() if isinstance(w, GpuDeployment)}
            if addresses := {name: server.address for name, server in servers.items() if server.address}:
                pulumi.export("addresses", addresses)
            pulumi.export("gpupools", cluster.export())
        return environment


def _config_of(args: Mapping[str, Any] | StackConfig | StackFile) -> StackConfig:
    """Sections that the arguments lack, other than what to create, come from the stack's config."""
    if isinstance(args, StackConfig | StackFile):
        return args.config() if isinstance(args, StackFile) else args
    engine = engine_config()
    config = stack_config({f"{NAMESPACE}:{key}": value for key, value in args.items()}, root=engine.root)
    shared = {key: value for key, value in engine.sections.items() if not SECTIONS[key].creates}
    config.sections, config.regions = {**shared, **config.sections}, engine.regions
    return config
