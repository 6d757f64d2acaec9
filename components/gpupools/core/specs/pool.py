"""A GPU node pool, or on ACS a reservation."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import Unpack

from gpupools.core.specs.adoption import PoolAdoptSpec
from gpupools.core.specs.base import (
    Also,
    Amount,
    Count,
    Distinct,
    Id,
    InstanceType,
    LabelKey,
    LabelValue,
    Many,
    Spec,
    Text,
    Word,
    Zone,
    field,
    matching,
    one_of,
)

if TYPE_CHECKING:
    from gpupools.core.specs import arguments

POOL_LABEL = "gpupools/pool"
CPU_ONLY_LABEL = "gpupools/cpu-only"


class TaintSpec(Spec):
    shorthands = (str,)

    key: LabelKey = field("The taint's key.", ...)
    value: LabelValue = field("Its value.", "")
    effect: Annotated[
        Literal["NoSchedule", "PreferNoSchedule", "NoExecute"],
        one_of("NoSchedule", "PreferNoSchedule", "NoExecute"),
    ] = field("Its effect.", "NoSchedule")

    @classmethod
    def expand(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        pair, colon, effect = given.rpartition(":")
        if not colon:
            raise ValueError(f"{given[:80]!r} has no effect. Did you mean {given[:80]}:NoSchedule?")
        key, _, value = pair.strip().partition("=")
        return {"key": key, "value": value, "effect": effect}


class GpuChoice(Spec):
    models: Distinct[Text] = field("GPU models, such as `A10` or `Tesla-V100-SXM2-32GB`.", ())
    min_memory_gib: Amount | None = field("The least memory per GPU.")
    count: Count | None = field("GPUs per node. Default: the fewest that each model comes with.", ge=1)


class SpotSpec(Spec):
    shorthands = (bool,)

    max_price: Amount | None = field("The most to pay per node and hour. Default: the market price.")
    fallback_to_on_demand: bool = field("Buy on-demand nodes when there is no spot stock.", False)


def _term(months: int) -> int:
    if months not in (1, 2, 3, 6, 12):
        raise ValueError("must be 1, 2, 3, 6 or 12.")
    return months


class PrepaidSpec(Spec):
    shorthands = (bool,)

    months: Annotated[Count, AfterValidator(_term)] = field("The term: 1, 2, 3, 6 or 12.", 1)
    auto_renew: bool = field("Renew for the same term. Without it, nodes stop when the term ends.", True)


def _switch(on: Any) -> BeforeValidator:
    """Accept true for a default and false for none, quoted or not."""
    meanings = {"true": on, "yes": on, "on": on, "false": None, "no": None, "off": None}
    return BeforeValidator(
        lambda value: meanings.get(str(value).lower(), value) if isinstance(value, bool | str) else value
    )


Sharing = Annotated[Literal["cgpu", "core_mem", "share", "mps"], one_of("cgpu", "core_mem", "share", "mps")]
DEFAULT_TAINT = TaintSpec.model_construct(key="nvidia.com/gpu", value="present", effect="NoSchedule")


class PoolSpec(Spec):
    mode: Annotated[Literal["auto-scaling", "intelligent"], one_of("auto-scaling", "intelligent")] | None = (
        field("Default: `intelligent` in an `ack-auto` cluster, else `auto-scaling`.")
    )
    instance_types: Distinct[InstanceType] = field("Instance types, in order of priority.", ())
    gpu: GpuChoice | None = field("Pick the instance types from the catalog instead.")
    min_nodes: Count = field("Nodes that stay, and bill, while idle.", 0, ge=0, le=1000)
    max_nodes: Count = field("The most nodes: this is your spending cap.", ..., ge=0, le=2000)
    spare_gpus: Count = field(
        "ACK only. GPUs kept warm, and billed, so that a new pod needs no new node.", 0, ge=0
    )
    zones: Distinct[Zone] = field("Some of the cluster's zones. Default: all.", ())
    labels: dict[LabelKey, LabelValue] = field("Node labels.", {})
    taints: Many[TaintSpec] = field(
        "`key=value:Effect`, `key:Effect` or a map; `[]` for none. "
        "Default: `nvidia.com/gpu=present:NoSchedule`, or none with `cpuOnly`.",
        (DEFAULT_TAINT,),
    )
    spot: Annotated[SpotSpec | None, _switch({})] = field("`true`, or a map. Switching replaces the pool.")
    prepaid: Annotated[PrepaidSpec | None, _switch({})] = field(
        "ACK only. `true`, or a map. Subscription nodes that outlive the pool. Set `minNodes` to `maxNodes`."
    )
    reservation_id: Id | None = field(
        "ACK only. Take nodes only from this capacity reservation or assurance."
    )
    rdma: bool = field("ACK only. Install eRDMA, and offer it on every node.", False)
    cpu_only: bool = field("CPU nodes, for workloads with `gpus: 0`. Switching replaces the pool.", False)
    system_disk_gib: Count | None = field("System disk: 200 on ACK, 50 on CCE.", ge=40, le=2048)
    data_disk_gib: Count | None = field(
        "A disk for images and scratch space: 200 in Auto Mode and on CCE, else none.", ge=40, le=32767
    )
    disk_category: Word | None = field(
        "The kind of both disks: `cloud_essd` on ACK (`cloud_ssd` for gn5 and gn5i), `SSD` on CCE."
    )
    image: Text | None = field("Node OS: `AliyunLinux3ContainerOptimized`, or `Huawei Cloud EulerOS 2.0`.")
    image_id: Id | None = field("ACK only. A custom node image.")
    driver_version: Annotated[Text, matching(r"\d{3}(\.\d+){1,2}", "a version such as 550.144.03")] | None = (
        field("ACK only. The NVIDIA driver for new nodes.")
    )
    gpu_sharing: Annotated[Sharing | None, _switch("cgpu"), Also(bool)] = field(
        "ACK only. Offer GPU memory instead of whole GPUs; `true` is `cgpu`. Switching replaces the pool."
    )
    tags: dict[Text, Text] = field("Tags, over the cluster's.", {})
    primary_type: InstanceType | None = field(
        "CCE only. The flavour that cannot change. Default: the smallest."
    )
    primary_zone: Zone | None = field("CCE only. The zone that cannot change. Default: the first by name.")
    adopt: PoolAdoptSpec | None = field("ACK only. Take over a pool that exists. It keeps what no key names.")
    overrides: dict[str, Any] = field("Fields of the provider's node pool, merged in last.", {})

    gpu_model_series: LabelValue | None = field("ACS. The reservation's GPU series, such as `GU8TF`.")
    node_series: LabelValue | None = field("ACS. The reservation's node series.")
    hpn_zone: LabelValue | None = field("ACS. Its high-performance network zone, such as `B1`.")
    gpus_per_node: Count | None = field("ACS. GPUs on each reserved node.", ge=1)
    cpu_per_node: Count | None = field("ACS. vCPUs on each node. Default: the series' largest pod.", ge=1)
    memory_gib_per_node: Amount | None = field("ACS. Memory on each node. Default: likewise.")
    gpu_resource: LabelKey | None = field("ACS. The resource that pods request: `nvidia.com/gpu`.")

    # In Python only.
    cluster: SkipJsonSchema[Any] = None
    name: SkipJsonSchema[str | None] = None

    if TYPE_CHECKING:

        def __init__(self, **fields: Unpack[arguments.GpuNodePoolArgs]) -> None: ...
