"""The cluster and its network."""

import re
from ipaddress import IPv4Network
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import Unpack

from gpupools.core.specs.access import GrantSpec, Region, RegistrySpec
from gpupools.core.specs.adoption import AdoptSpec
from gpupools.core.specs.base import (
    Count,
    Deferred,
    Distinct,
    Duration,
    Id,
    InstanceType,
    Many,
    Spec,
    Text,
    Word,
    Zone,
    field,
    matching,
    one_of,
)
from gpupools.core.specs.keda import KedaSpec
from gpupools.core.specs.kueue import KueueSpec
from gpupools.core.specs.language_model import LanguageModelSpec
from gpupools.core.specs.locations import Location
from gpupools.core.specs.policy import InstanceTypeSpec, PolicySpec

if TYPE_CHECKING:
    from gpupools.core.specs import arguments

_PRIVATE = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


def _cidr(value: str) -> str:
    try:
        network = IPv4Network(value, strict=False)
    except ValueError:
        raise ValueError(f"{value[:80]!r} is not an IPv4 range such as 10.0.0.0/12.") from None
    if str(network) != value:
        raise ValueError(f"{value} is not the start of a range. Did you mean {network}?")
    if not any(network.subnet_of(private) for private in _PRIVATE):
        raise ValueError(f"{value} is not private. Use a part of {', '.join(map(str, _PRIVATE))}.")
    return value


def _version(value: str) -> str:
    if re.fullmatch(r"1\.[2-9]", value):
        raise ValueError(f'YAML reads {value}0 as the number {value}. Put it in quotes: "{value}0".')
    if not re.fullmatch(r"v?1\.\d\d(\.\d+(-[-a-z0-9.]+)?)?", value):
        raise ValueError(f'{value[:80]!r} is not a Kubernetes version such as "1.35".')
    return value.removeprefix("v")


def region_of(zone: str) -> str:
    return zone[:-1].removesuffix("-")


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


Cidr = Annotated[Word, AfterValidator(_cidr)]


class ZoneRanges(Spec):
    nodes: Cidr = field("The node vSwitch's range.", ...)
    pods: Cidr = field("The pod vSwitch's range.", ...)


class NetworkSpec(Spec):
    cidr: Cidr | None = field("The VPC's range: 10.0.0.0/12 for a new one. With `vpcId`, it is only checked.")
    service_cidr: Cidr | None = field("Services' range: 172.19.0.0/20, or 10.247.0.0/16 on CCE.")
    pod_cidr: Cidr | None = field("CCE only. Pods' range: 172.16.0.0/16.")
    ranges: dict[Zone, ZoneRanges] = field("Ranges by zone, in place of the derived ones.", {})
    vpc_id: Id | None = field("An existing VPC. It must have its own way out to the internet.")
    vswitch_ids: dict[Zone, Id] = field("Existing node vSwitches, by zone.", {})
    pod_vswitch_ids: dict[Zone, Id] = field("Existing pod vSwitches, by zone. Default: the nodes'.", {})
    subnet_id: Id | None = field("CCE only. The existing VPC's subnet.")

    @property
    def vpc_cidr(self) -> str:
        return self.cidr or "10.0.0.0/12"

    @property
    def known_cidr(self) -> str | None:
        """The default says nothing about an existing VPC."""
        return self.vpc_cidr if self.vpc_id is None else self.cidr


class AutoscalerSpec(Spec):
    kind: Annotated[Literal["instant", "classic"], one_of("instant", "classic")] = field(
        "ACK's event-driven scaler, or cluster-autoscaler. CCE has only the classic one.", "instant"
    )
    scale_down_after: Duration = field("Idle time before a node is released: 1m to 60m.", "10m")
    version: Word | None = field("CCE only. The add-on's version, for a cluster outside 1.30 to 1.33.")


class SystemPoolSpec(Spec):
    instance_types: Distinct[InstanceType] = field(
        "CPU types. Default: 4 vCPUs and 16 GiB.", (), max_length=10
    )
    nodes: Count = field("Always-on nodes. In Auto Mode, the most that it may add.", 2, ge=1, le=100)


class ClusterSpec(Spec):
    kind: Annotated[Literal["ack", "ack-auto", "acs", "cce"], one_of("ack", "ack-auto", "acs", "cce")] = (
        field("ACK Pro, ACK Auto Mode, ACS or Huawei CCE.", "ack")
    )
    zones: Distinct[Zone] = field("Availability zones. Required, unless `vswitchIds` names them.", ())
    region: Region | None = field("Needed only where there is neither a zone nor a region in the config.")
    version: Annotated[Word, AfterValidator(_version)] | None = field(
        'A Kubernetes minor, in quotes: "1.35". Default: the newest at creation; 1.33 on CCE.'
    )
    public_api: bool = field("Give the API server a public address. ACK and ACS read this once.", False)
    deletion_protection: bool = field(
        "Refuse a destroy, and the deletion of the cluster, of a NAS, and of a pool that has nodes.", True
    )
    gpu_monitoring: bool = field("ACK only. Install Managed Prometheus, which is billed.", True)
    encryption_key_id: Id | None = field("A KMS key that encrypts Secrets.")
    tags: dict[Text, Text] = field("Tags for the network, the cluster and every pool.", {})
    key_pair: Id | None = field("The name of a key pair for node login. Required on CCE.")
    network: NetworkSpec = field("Address ranges, or an existing VPC.", NetworkSpec.model_construct())
    autoscaler: AutoscalerSpec = field("The node autoscaler.", AutoscalerSpec.model_construct())
    system_pool: SystemPoolSpec = field("CPU nodes for the add-ons.", SystemPoolSpec.model_construct())
    grants: dict[Text, GrantSpec] = field("Kubernetes rights for RAM users and roles, by any name.", {})
    registries: Many[RegistrySpec] = field(
        "ACR Enterprise instances that pods pull from with no password.", ()
    )
    existing_id: Id | None = field("Attach to this cluster, which someone else owns.")
    adopt: AdoptSpec | None = field("ACK only. Take over a cluster that exists. It keeps what no key names.")
    check_availability: bool = field("Ask the cloud, in every preview, whether it offers each type.", False)
    gpu_driver_url: Annotated[Location, matching(r"https?://\S+\.run", "the URL of a .run file")] | None = (
        field("CCE only. The NVIDIA driver that nodes download. Default: 570.86.15, from NVIDIA.")
    )
    gpu_addon_version: Word | None = field("CCE only. The version of CCE AI Suite (NVIDIA GPU): 2.11.1.")
    project_id: Id | None = field(
        "CCE only. The region's project. Default: ask IAM, which needs the right to."
    )
    keda: KedaSpec = field("KEDA, which scales Deployments that have `scale`.", KedaSpec.model_construct())
    kueue: KueueSpec = field(
        "Kueue, which runs the queues of namespaces that have `gpus`.", KueueSpec.model_construct()
    )
    overrides: dict[str, Any] = field("Fields of the provider's cluster resource, merged in last.", {})

    # In Python only: stack files have top-level keys for the first two.
    policy: SkipJsonSchema[PolicySpec | None] = None
    instance_types: SkipJsonSchema[dict[InstanceType, InstanceTypeSpec] | None] = None
    models: SkipJsonSchema[dict[str, LanguageModelSpec] | None] = None
    kubeconfig: SkipJsonSchema[Deferred | None] = None

    if TYPE_CHECKING:

        def __init__(self, **fields: Unpack[arguments.ClusterArgs]) -> None: ...

    @property
    def attached(self) -> bool:
        return self.existing_id is not None

    @property
    def preexisting(self) -> bool:
        """It has a network, add-ons and namespaces that are unknown here."""
        return self.attached or self.adopt is not None

    @property
    def all_zones(self) -> list[str]:
        """Sorted, so that their order in a file changes nothing."""
        return sorted(self.zones or self.network.vswitch_ids)
