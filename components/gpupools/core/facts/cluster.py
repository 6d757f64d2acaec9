"""Holds `Cluster`, what the rules know of a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cluster:
    """The facts of one cluster. Notes keep them in users' state, so add fields but never rename one."""

    key: str
    region: str | None = None
    attached: bool = False  # It may have pools that are unknown here.
    adopted: bool = False  # It keeps the settings that it had, which are unknown here.
    foreign: bool = False  # Another stack's, which answers for it.
    auto_mode: bool | None = None
    instant_scaler: bool | None = None
    unmonitored: bool = False
    api_unset: bool = False
    driver: str | None = None  # Where the cluster, not each pool, decides it.
    vpc: str | None = None
    subnets: Mapping[str, str | None] = field(default_factory=dict)  # Inside the VPC.
    overlays: Mapping[str, str | None] = field(default_factory=dict)  # Outside it.
    zones: Sequence[str] = field(default_factory=list)  # Empty where they are unknown.
    # The oldest and the newest Kubernetes minor that it can have.
    least_minor: int | None = None
    most_minor: int | None = None
    # The config keys of the cluster, its pools and gpupools:secrets that hold a credential in clear.
    plain_secrets: Sequence[Sequence[str]] = field(default_factory=list)
    claims: Sequence[str] = field(default_factory=list)  # As namespace/name: another stack's storage.
    # Of a cluster that this library makes, for its fixed costs.
    kind: str | None = None
    system_nodes: int | None = None
    system_type: str | None = None  # The first listed; None is the default.
