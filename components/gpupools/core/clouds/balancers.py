"""Defines how a cloud's load balancers are written into a Service, and read back from one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from gpupools.core.base.properties import Properties, compact, mapping_at
from gpupools.core.clouds.charges import Charge
from gpupools.core.facts.cluster import Cluster
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem
from gpupools.core.specs.serving import ExposeSpec

TLS_PORT = 443
# The most that Alibaba's TCP listeners allow. An answer that is not streamed is silent until it is whole.
IDLE_SECONDS = "900"


class Balancer(NamedTuple):
    """The parts of a Service that describe its load balancer."""

    annotations: Properties
    port: int | None = None  # Where it differs from the server's.
    kind: str | None = None  # The Service's loadBalancerClass.


class Balancers(ABC):
    """Writes and reads the annotations by which one cloud's controller makes a Service's load balancer."""

    prefix: ClassVar[str]  # What gpupools writes before a setting's name.
    prefix_pattern: ClassVar[re.Pattern[str]]  # Every spelling of it that the controller reads.
    address_setting: ClassVar[str]  # The setting that makes an address public or private.
    # Whether a Service of type LoadBalancer that has no annotation gets a public address.
    is_public_by_default: ClassVar[bool]

    def annotations(self, settings: Properties) -> Properties:
        """Return settings as annotations, without those that are None."""
        return {self.prefix + name: value for name, value in compact(settings).items()}

    def settings(self, service: Properties) -> Properties:
        """Return this cloud's annotations of a Service, without their prefix."""
        written, prefix = mapping_at(service, "metadata", "annotations"), self.prefix_pattern
        return {prefix.sub("", key): value for key, value in written.items() if prefix.match(key)}

    @abstractmethod
    def choose(
        self, expose: ExposeSpec, cluster: ClusterSpec, *, is_foreign: bool
    ) -> tuple[ExposeSpec, list[Problem]]:
        """Return `expose` with its kind of load balancer filled in, and the problems with that choice."""

    @abstractmethod
    def allow_from_problems(
        self, expose: ExposeSpec, cluster: ClusterSpec, *, is_foreign: bool
    ) -> Iterator[Problem]:
        """Yield the reasons why `allowFrom` cannot be honoured on this cluster."""

    @abstractmethod
    def write(self, expose: ExposeSpec, name: str, zone_maps: Any, allow_list: Any) -> Balancer:
        """Return the load balancer of the Service `name`. `allow_list` is the id of its list, or None."""

    @abstractmethod
    def read_address(self, service: Properties) -> Literal["private", "unknown"] | None:
        """Return what this cloud's annotations say of the address, or None if they do not keep it private."""

    def charge(self, what: str, service: Properties, cluster: Cluster) -> Charge:
        """Return the hourly charge for a Service's load balancer."""
        return Charge(what, None)
