"""What pools, namespaces and storage do alike: they join a cluster's environment, and are judged there."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import pulumi
from typing_extensions import Self

from gpupools.core.specs.parsing import problem
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.component import Args, Component, argument
from gpupools.runtime.enforce import refuse
from gpupools.stack.environment import Environment
from gpupools.stack.settings import Settings

D = TypeVar("D")


def tried(
    section: str, resource_name: str, args: Args, declare: Callable[[Environment, str, Args], D]
) -> tuple[GpuCluster, Environment, D]:
    """Declares it on a trial of its cluster's environment. Without a cluster, it raises every fault."""
    cluster, name = argument(args, "cluster"), argument(args, "name") or resource_name
    trial = cluster.environment.trial() if isinstance(cluster, GpuCluster) else Environment(Settings())
    declared = declare(trial, name, args)
    if not isinstance(cluster, GpuCluster):
        missing = problem("cluster", "is required. Pass an AckCluster, AcsCluster or CceCluster.")
        trial.report([missing], section, name)
        refuse(trial.invalid)
    return cluster, trial, declared


class Member(Component, ABC):
    section: ClassVar[str]
    cluster: GpuCluster

    def __init__(self, resource_name: str, args: Args, opts: pulumi.ResourceOptions | None = None) -> None:
        cluster, trial, declared = tried(self.section, resource_name, args, self._declare)
        self.cluster = cluster
        self._build(resource_name, declared, opts, cluster.enforcer.admit(trial))

    @classmethod
    def of_environment(
        cls, name: str, cluster: GpuCluster, declared: Any, opts: pulumi.ResourceOptions
    ) -> Self:
        """Of an environment that has been judged."""
        member = cls.__new__(cls)
        member.cluster = cluster
        member._build(name, declared, opts, None)
        return member

    @abstractmethod
    def _declare(self, trial: Environment, name: str, args: Args) -> object: ...

    @abstractmethod
    def _build(
        self,
        name: str,
        declared: Any,
        opts: pulumi.ResourceOptions | None,
        verdict: pulumi.Output[None] | None,
    ) -> None: ...
