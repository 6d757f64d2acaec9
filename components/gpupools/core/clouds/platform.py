"""What differs between ACK, ACS and CCE. Each folder implements this without importing an SDK."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from gpupools.core.base.properties import Properties
from gpupools.core.base.resource import Resource
from gpupools.core.catalog.machines import Catalog
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.rule import Found
from gpupools.core.scheduling.placement import Placement
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem
from gpupools.core.specs.pod import PodSpec
from gpupools.core.specs.policy import PolicySpec
from gpupools.core.specs.pool import PoolSpec


@dataclass(frozen=True)
class ClusterContext:
    """A cluster, as its pools and workloads see it."""

    key: str
    spec: ClusterSpec
    region: str | None
    policy: PolicySpec
    catalog: Catalog


@dataclass(frozen=True)
class PoolContext:
    """What a pool's own properties do not say."""

    name: str
    cluster: str | None
    region: str | None
    catalog: Catalog
    zones: tuple[str, ...] | None = None
    ours: bool = False  # Declared as a GPU pool, whatever its types turn out to be.


class Platform(ABC):
    name: ClassVar[str]
    cloud: ClassVar[str]
    cluster_type: ClassVar[str]
    pool_type: ClassVar[str | None] = None
    network_types: ClassVar[tuple[str, ...]] = ()
    # Config keys that the system can honour. Any other that is set is an error.
    cluster_keys: ClassVar[frozenset[str]]
    pool_keys: ClassVar[frozenset[str]]
    refused_workload_keys: ClassVar[frozenset[str]]
    # The pool property that holds its cloud name, a digest of pool_identity.
    pool_name_key: ClassVar[str] = "name"
    # Property → how to edit a pool without the replacement that this property causes.
    replacement_advice: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def cluster_problems(self, context: ClusterContext) -> Iterator[Problem]:
        """The limits that only the cloud's API knows."""

    @abstractmethod
    def cluster_facts(self, context: ClusterContext) -> Cluster: ...

    @abstractmethod
    def pool_problems(self, name: str, spec: PoolSpec, context: ClusterContext) -> Iterator[Problem]: ...

    @abstractmethod
    def pool_properties(self, name: str, spec: PoolSpec, context: ClusterContext) -> Properties:
        """What the provider is sent, but for the ids of other resources."""

    @abstractmethod
    def read_pool(self, props: Properties, context: PoolContext) -> Pool | None:
        """None for a pool that has no GPUs."""

    @abstractmethod
    def place(self, spec: PodSpec, pools: list[Pool], context: ClusterContext) -> Placement:
        """`pools` are this system's, narrowed to those that the workload names."""

    def read_cluster(self, cluster: Resource, related: list[Resource]) -> Cluster:
        """Facts about a cluster that was declared without this library."""
        raise NotImplementedError

    def workload_problems(self, spec: PodSpec) -> Iterator[Problem]:
        return iter(())

    def ignored_settings(self, spec: PoolSpec, context: ClusterContext) -> tuple[str, ...]:
        """Config keys that pool_properties left out, because the cloud would not read them."""
        return ()

    def pool_identity(self, props: Properties) -> Properties:
        """The properties whose change must replace a pool."""
        return {}

    def why_never_placed(self, template: Properties) -> Iterator[str]:
        """Yield why the nodes that a pod selects would refuse it. Every platform is asked about every pod."""
        return iter(())

    def why_unsupported(self, kind: str, template: Properties) -> Iterator[str]:
        """Yield a message for each thing in a pod that this platform cannot run."""
        return iter(())

    def runs_without_pools(self, template: Properties) -> bool:
        """Whether the cloud itself finds a GPU for this pod."""
        return False

    def remarks(self, resource_type: str, old: Properties, new: Properties) -> Iterator[Found]:
        """About an update in place."""
        return iter(())

    def creation_remarks(self, resource_type: str, new: Properties) -> Iterator[Found]:
        return iter(())

    def deletion_remarks(self, resource_type: str, old: Properties) -> Iterator[Found]:
        """About a resource that goes while its cluster stays."""
        return iter(())

    def survivors(self, props: Properties) -> str:
        """What deleting a cluster that has these properties leaves behind."""
        return "the disks, file systems and buckets behind persistent volumes"

    def is_protected(self, props: Properties) -> bool:
        """Whether the cloud would refuse to delete a cluster or pool that has these properties."""
        return False
