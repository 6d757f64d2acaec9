"""What every workload does: it goes through its own cluster's provider, after its pools."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import pulumi
from typing_extensions import Self

from gpupools.core.base.collector import collector_paused
from gpupools.core.base.names import normalize_key
from gpupools.core.base.properties import Properties
from gpupools.core.rules.findings import invalid
from gpupools.core.specs.parsing import Problem, parse, problem
from gpupools.core.specs.workload import WorkloadSpec
from gpupools.features.pods.manifests import is_secret
from gpupools.node_pool import GpuNodePool
from gpupools.runtime import config
from gpupools.runtime.cluster import GpuCluster, WorkloadHost
from gpupools.runtime.component import Args, Component, argument, with_kind
from gpupools.runtime.enforce import Enforcer, refuse, run_and_flush_refusal
from gpupools.runtime.priority import priority_class_on
from gpupools.shared_cluster import SharedCluster
from gpupools.stack.kinds import KINDS
from gpupools.stack.notes import TOKEN, workload_note
from gpupools.stack.settings import secret_names
from gpupools.stack.workloads import DeclaredWorkload, own_problems
from gpupools.storage import needs_of

if TYPE_CHECKING:
    from pulumi_kubernetes.core.v1 import Secret, Service

# The kind and resource name of every workload, by the stack of its program.
_declared: WeakKeyDictionary[Any, set[tuple[str, str]]] = WeakKeyDictionary()


class Workload(Component, ABC):
    """The base of GpuJob and GpuDeployment."""

    kind: ClassVar[str]
    # Pulumi evaluates these, so they cannot name a class of the lazily loaded Kubernetes SDK.
    name: str
    spec: WorkloadSpec
    cluster: WorkloadHost

    @collector_paused()
    def __init__(self, resource_name: str, args: Args, opts: pulumi.ResourceOptions | None = None) -> None:
        name, given = argument(args, "name") or resource_name, with_kind(args, self.kind)
        parsed = parse(WorkloadSpec, given)
        pools = [pool for pool in (parsed.spec.pool if parsed.spec else ()) if isinstance(pool, GpuNodePool)]
        cluster = argument(args, "cluster") or next((pool.cluster for pool in pools), None)
        problems = list(self._link_problems(parsed.spec, cluster, pools))
        if parsed.spec and pools:
            names = tuple(pool.name if isinstance(pool, GpuNodePool) else pool for pool in parsed.spec.pool)
            given = {
                **{key: value for key, value in given.items() if normalize_key(key) != "pool"},
                "pool": names,
            }

        def admit(enforcer: Enforcer) -> tuple[DeclaredWorkload, pulumi.Output[None]]:
            trial = enforcer.environment.trial()
            trial.report(problems, "workloads", name)
            declared = trial.add_workload(name, given)
            verdict = enforcer.admit(trial)
            assert declared is not None
            return declared, verdict

        if isinstance(cluster, GpuCluster):
            declared, verdict = admit(cluster.enforcer)
            self._build(resource_name, cluster, declared.manifests, declared, opts, verdict)
            return
        # Another stack's pools arrive later. What needs none of them is refused now.
        problems += own_problems(name, parsed, secret_names(config.engine_config(), []))
        refuse(invalid(problem, ("workloads", name)) for problem in problems)
        assert isinstance(cluster, SharedCluster)

        admitted: Any = cluster.enforcer.apply(lambda enforcer: run_and_flush_refusal(admit, enforcer))
        placed = admitted.apply(lambda both: both[1].apply(lambda _: both[0]))
        manifests = KINDS[self.kind].manifests(name, parsed.spec, None)
        self._build(resource_name, cluster, manifests, placed, opts)

    def _link_problems(
        self, spec: WorkloadSpec | None, cluster: Any, pools: list[GpuNodePool]
    ) -> Iterator[Problem]:
        if spec and spec.kind != self.kind:
            yield problem("kind", f"this component makes a {self.kind}. Remove kind.")
        if not isinstance(cluster, WorkloadHost):
            yield problem("cluster", "is required. Pass a cluster, or a GpuNodePool as pool.")
        elif any(pool.cluster is not cluster for pool in pools):
            yield problem("pool", "spans two clusters. Name pools of one.")

    @classmethod
    def of_environment(
        cls, name: str, cluster: GpuCluster, declared: DeclaredWorkload, opts: pulumi.ResourceOptions
    ) -> Self:
        """A workload of an environment that has been judged."""
        workload = cls.__new__(cls)
        workload._build(name, cluster, declared.manifests, declared, opts)
        return workload

    def _build(
        self,
        resource_name: str,
        cluster: WorkloadHost,
        manifests: Any,
        declared: DeclaredWorkload | pulumi.Output[DeclaredWorkload],
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None = None,
    ) -> None:
        """`declared` is an Output on another stack's cluster, where `manifests` lacks only the region."""
        self.cluster, self._manifests, self._declared = cluster, manifests, declared
        self.name, self.spec = manifests.name, manifests.spec
        note = workload_note(self.name, cluster.resource_name)
        self._register(f"Gpu{self.kind.title()}", resource_name, note, opts, verdict)
        _declared.setdefault(pulumi.runtime.get_root_resource(), set()).add((self.kind, resource_name))
        self._needs = needs_of(cluster, self.spec)
        self.secret = self._secret()
        made = [self.secret, self._service_account(), self._priority_class()]
        self._create([*self._pool_dependencies(), *filter(None, made)])
        self._finish()

    def _pool_dependencies(self) -> list[pulumi.Resource]:
        if not isinstance(self.cluster, GpuCluster):
            return []
        named = {str(name).lower() for name in self.spec.pool}
        pools = [pool for name, pool in self.cluster.pools.items() if not named or name.lower() in named]
        return list(dict.fromkeys(resource for pool in pools for resource in pool.ready))

    def _options(self, depends_on: Iterable[pulumi.Resource] = (), **options: Any) -> pulumi.ResourceOptions:
        return self.child(provider=self.cluster.provider, depends_on=[*self._needs, *depends_on], **options)

    def _under_other_kinds(self) -> list[pulumi.Alias]:
        """For an object whose name outlives a change of `kind`: the old URN would delete it."""

        def parent(kind: str, urn: str) -> str:
            if (kind, self.resource_name) in _declared[pulumi.runtime.get_root_resource()]:
                return urn  # That URN is another workload's.
            return urn.replace(f"{TOKEN}Gpu{self.kind.title()}::", f"{TOKEN}Gpu{kind.title()}::")

        return [
            pulumi.Alias(parent=self.urn.apply(partial(parent, kind))) for kind in KINDS if kind != self.kind
        ]

    def _manifest(self, version: Any = None) -> Properties:
        def of(declared: DeclaredWorkload) -> Properties:
            return declared.manifests.workload(declared.placement, version)

        if isinstance(self._declared, DeclaredWorkload):
            return of(self._declared)
        manifest = self._declared.apply(of)
        return {"metadata": manifest["metadata"], "spec": manifest["spec"]}

    def _secret(self) -> "Secret | None":
        values = {
            variable: config.secret(value.secret) if value.secret else value.value
            for variable, value in self.spec.env.items()
            if is_secret(value)
        }
        values |= self._manifests.deferred_words() | self._manifests.credentials.secret_data
        return self._make_secret(pulumi.Output.secret(values)) if values else None

    def _make_secret(self, string_data: pulumi.Output[Any]) -> "Secret":
        from pulumi_kubernetes.core.v1 import Secret

        metadata = self._manifests.metadata(name=self._manifests.secret_name)
        return Secret(self.resource_name, metadata=metadata, string_data=string_data, opts=self._options())

    def _service(self, manifest: Properties | None = None, **options: Any) -> "Service | None":
        if (manifest := manifest or self._manifests.service()) is None:
            return None
        from pulumi_kubernetes.core.v1 import Service

        opts = self._options(aliases=self._under_other_kinds(), **options)
        return Service(self.resource_name, **manifest, opts=opts)

    def _service_account(self) -> pulumi.Resource | None:
        if (manifest := self._manifests.service_account()) is None:
            return None
        from pulumi_kubernetes.core.v1 import ServiceAccount

        return ServiceAccount(
            self.resource_name, **manifest, opts=self._options(aliases=self._under_other_kinds())
        )

    def _priority_class(self) -> pulumi.Resource | None:
        # A queue brings its own classes, and a Job on another stack's cluster has a priority only in a queue.
        declared = self._declared
        is_queued = (
            declared.placement.queued if isinstance(declared, DeclaredWorkload) else self.kind == "job"
        )
        if is_queued or self.spec.priority == "normal":
            return None
        return priority_class_on(self.cluster, self.spec.priority)

    @abstractmethod
    def _create(self, after: list[pulumi.Resource]) -> None: ...


def waiting(seconds: int) -> pulumi.CustomTimeouts:
    return pulumi.CustomTimeouts(create=f"{seconds}s", update=f"{seconds}s")
