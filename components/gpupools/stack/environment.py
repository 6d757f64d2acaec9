"""One cluster and what is declared on it, whether from a stack file or constructor by constructor."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpupools.core.clouds.ack.takeover import Takeover
from gpupools.core.clouds.acs.reservation import COMPUTE_CLASS
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.findings import Finding, invalid
from gpupools.core.rules.rule import Found
from gpupools.core.rules.run import View
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.namespace import NamespaceSpec
from gpupools.core.specs.parsing import KeyPath, Problem, parse
from gpupools.core.specs.pool import PoolSpec
from gpupools.core.specs.storage import StorageSpec
from gpupools.core.specs.workload import WorkloadSpec
from gpupools.features.clusters.declaration import read_cluster
from gpupools.features.clusters.facts import cluster_facts
from gpupools.features.deployments.keda import keda_problems
from gpupools.features.pools.declaration import POOL_FILLER, DeclaredPool, read_pool
from gpupools.features.pools.spare_gpus import SpareGpus
from gpupools.features.queues.namespaces import DeclaredNamespace, read_namespace
from gpupools.features.storage.declaration import (
    DeclaredStorage,
    read_storage,
    storage_used,
    unclaimed_storage,
    undeclared_storage,
)
from gpupools.stack.follow_on_findings import without_follow_ons
from gpupools.stack.hidden_config import HIDDEN_CONFIG
from gpupools.stack.settings import Settings
from gpupools.stack.workloads import DECLARATION_ORDER, DeclaredWorkload, Placer, own_problems


@dataclass
class Environment:
    settings: Settings
    context: ClusterContext | None = None
    pools: dict[str, DeclaredPool] = field(default_factory=dict)
    namespaces: dict[str, DeclaredNamespace] = field(default_factory=dict)
    storage: dict[str, DeclaredStorage | None] = field(default_factory=dict)  # None where it is faulty.
    workloads: dict[str, DeclaredWorkload] = field(default_factory=dict)
    secrets: Collection[str] = ()  # The names under gpupools:secrets.
    invalid: list[Finding] = field(default_factory=list)
    plain_secrets: list[KeyPath] = field(default_factory=list)
    hidden: list[Problem] = field(default_factory=list)  # The project's keys that the stack's hide.
    in_file: bool = False  # Keys that only Python can give are refused.
    unread: set[str] = field(default_factory=set)  # Sections that are secret, or not maps.
    # Pools that were read without their faulty keys, or not at all.
    broken_pools: set[str] = field(default_factory=set)
    foreign_pools: list[Pool] | None = None  # Where the cluster is another stack's.
    foreign_claims: Collection[str] = ()  # As namespace/name.
    foreign_minor: int | None = None  # The oldest Kubernetes minor that such a cluster can have.
    namespaces_in_use: frozenset[str] = frozenset()  # By what lone constructors have declared so far.
    takeovers: dict[str, Takeover] = field(default_factory=dict)  # What `adopt` found, by pool.
    _placer: Placer | None = None

    def report(self, problems: Iterable[Problem], *under: str) -> None:
        self.invalid += [invalid(problem, under) for problem in problems]

    def add_cluster(self, key: str, given: Any, regions: Mapping[str, Any]) -> None:
        parsed, settings = parse(ClusterSpec, given, in_file=self.in_file), self.settings
        if parsed.spec:
            settings.add({"policy": parsed.spec.policy, "instanceTypes": parsed.spec.instance_types})
            settings.add({"models": parsed.spec.models})
        self.context, problems = read_cluster(key, parsed, settings.policy, settings.catalog, regions)
        if self.context:
            problems += keda_problems(self.context, self.secrets)
        self.report(problems, "cluster")

    def add_pool(self, name: str, given: Any) -> DeclaredPool | None:
        parsed = parse(PoolSpec, given, in_file=self.in_file, filler=POOL_FILLER)
        pool, problems = read_pool(name, parsed, self.context)
        if name.lower() in map(str.lower, (*self.pools, *self.broken_pools)):
            problems.append(
                Problem((), "there is a pool of this name already, in some letter case. Rename one.")
            )
        self.report(problems, "pools", name)
        if pool:
            self.pools[name] = pool
        if problems or not pool:
            self.broken_pools.add(name)
        self._placer = None
        return pool

    def add_namespace(self, name: str, given: Any) -> DeclaredNamespace | None:
        parsed = parse(NamespaceSpec, given, in_file=self.in_file)
        pools = [*self.pools, *sorted(self.broken_pools - self.pools.keys())]
        namespace, problems = read_namespace(name, parsed, self.context.key if self.context else None, pools)
        if name in self.namespaces:
            problems.append(Problem((), "there is a namespace of this name already. Remove one."))
        elif name in self.namespaces_in_use:
            problems.append(Problem((), "comes after a workload or storage that uses it. Declare it first."))
        self.report(problems, "namespaces", name)
        if namespace:
            self.namespaces[name] = namespace
        return namespace

    def add_storage(self, name: str, given: Any) -> DeclaredStorage | None:
        storage, problems = read_storage(name, parse(StorageSpec, given, in_file=self.in_file), self.context)
        if name in self.storage:
            problems.append(Problem((), "there is storage of this name already. Rename one."))
        self.report(problems, "storage", name)
        self.storage[name] = storage
        return storage

    def add_workload(self, name: str, given: Any) -> DeclaredWorkload | None:
        parsed = parse(WorkloadSpec, given, in_file=self.in_file)
        problems, workload = own_problems(name, parsed, self.secrets), None
        if parsed.spec and self.foreign_pools is not None:
            problems += unclaimed_storage(parsed.spec, self.foreign_claims)
        elif parsed.spec and "storage" not in self.unread:
            problems += undeclared_storage(parsed.spec, self.storage)
        if self.context and parsed.spec and "pools" not in self.unread:
            namespace = self.namespaces.get(parsed.spec.namespace)
            has_queue = bool(namespace and namespace.facts.gpus)
            workload, misplaced = self.placer.declare(name, parsed.spec, has_queue=has_queue)
            if workload and COMPUTE_CLASS in workload.placement.pod_labels and storage_used(parsed.spec):
                misplaced.append(
                    Problem(("volumes",), "storage is not mounted on ACS. Use a claim of your own.")
                )
            if workload and not problems:
                self.workloads[name] = workload
            problems += misplaced
        self.report(problems, "workloads", name)
        return workload

    def claims(self) -> list[tuple[DeclaredStorage, str]]:
        """Each storage, with each namespace that claims it."""
        specs = [workload.manifests.spec for workload in self.workloads.values()]
        used = {(name, spec.namespace) for spec in specs for name in storage_used(spec).values()}
        used |= {(name, ns) for name, made in self.storage.items() if made for ns in made.spec.namespaces}
        return [
            (storage, namespace) for name, namespace in sorted(used) if (storage := self.storage.get(name))
        ]

    @property
    def placer(self) -> Placer:
        assert self.context is not None
        self._placer = self._placer or Placer(self.context, self._pool_facts, self.broken_pools)
        return self._placer

    @property
    def _pool_facts(self) -> list[Pool]:
        return [*(pool.facts for pool in self.pools.values()), *(self.foreign_pools or ())]

    def trial(self) -> "Environment":
        """Without the workloads, to try one more pool or workload on."""
        return replace(
            self,
            pools=dict(self.pools),
            namespaces=dict(self.namespaces),
            storage=dict(self.storage),
            workloads={},
            invalid=[],
            broken_pools=set(),
            in_file=False,
        )

    def keep(self, trial: "Environment") -> None:
        self.pools, self.namespaces, self.storage = trial.pools, trial.namespaces, trial.storage
        self._placer = trial._placer
        self.namespaces_in_use |= {workload.facts.namespace for workload in trial.workloads.values()}
        self.namespaces_in_use |= {namespace for _, namespace in trial.claims()}
        # In Python, two workloads may share a name.
        for workload in trial.workloads.values():
            pod = workload.facts
            self.workloads[f"{pod.namespace}/{pod.kind}/{pod.name}"] = workload

    @property
    def cluster(self) -> Cluster:
        """The cluster's facts, with the pools that are declared so far."""
        context = self.context
        assert context is not None
        if self.foreign_pools is None:
            return cluster_facts(
                context, {n: pool.spec for n, pool in self.pools.items()}, self.plain_secrets
            )
        return Cluster(
            context.key,
            context.region,
            foreign=True,
            zones=context.spec.all_zones,
            least_minor=self.foreign_minor,
            claims=list(self.foreign_claims),
        )

    @property
    def facts(self) -> Facts:
        clusters = {self.context.key: self.cluster} if self.context else {}
        spares = [SpareGpus(p.facts, p.spec.spare_gpus) for p in self.pools.values() if p.spec.spare_gpus]
        return Facts(
            clusters=clusters,
            pools=self._pool_facts,
            pods=[
                *(workload.facts for workload in self.workloads.values()),
                *(spare.pod for spare in spares),
            ],
            policy=self.settings.policy,
            catalog=self.settings.catalog,
            objects=[
                *(made for workload in self.workloads.values() for made in workload.objects),
                *(made for storage, namespace in self.claims() for made in storage.objects(namespace)),
            ],
            namespaces=[namespace.facts for namespace in self.namespaces.values()],
        )

    def findings(self, more: Iterable[Finding] = (), view: View = "stack") -> list[Finding]:
        hiding = [HIDDEN_CONFIG.finding(Found(*problem)) for problem in self.hidden]
        findings = self.settings.judge(self.facts, [*self.invalid, *hiding, *more], view)
        faults = [*self.invalid, *self.settings.findings]
        return without_follow_ons(findings, faults, lacks_pools=bool(self.broken_pools))

    def placed_too_early(self) -> Iterator[Finding]:
        """The workloads that would be placed otherwise, now that every pool is declared."""
        for workload in self.workloads.values():
            name, spec = workload.manifests.name, workload.manifests.spec
            if (
                spec.placement == "derived"
                and not spec.pool
                and self.placer.place(spec) != workload.placement
            ):
                message = (
                    "was declared before a pool that it could use, so it never runs there. "
                    f"Declare every pool before {name}, or name its pools."
                )
                yield DECLARATION_ORDER.finding(Found(workload.facts, message))
