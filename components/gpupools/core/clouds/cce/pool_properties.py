"""Builds the properties of the provider's NodePool from a pool's spec, and checks CCE's limits on it."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.names import slug
from gpupools.core.base.properties import Properties, compact
from gpupools.core.clouds.cce.choices import MOST_GROUPS, choose
from gpupools.core.clouds.nodes import own_labels, tags_of, taint_properties, zones_of
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem, problem
from gpupools.core.specs.pool import POOL_LABEL, PoolSpec

DEFAULT_OS = "Huawei Cloud EulerOS 2.0"
DISK_CATEGORY = "SSD"
REPLACING_FIELDS = (
    "autoRenew availabilityZone chargingMode dataVolumes ecsGroupId extendParam extendParams flavorId "
    "hostnameConfig keyPair maxPods period periodUnit podSecurityGroups postinstall preinstall "
    "rootVolume runtime securityGroups storage type"
).split()


def pool_properties(name: str, spec: PoolSpec, context: ClusterContext) -> Properties:
    """Return the provider's properties for a CCE node pool.

    The pool itself takes one flavour in one zone. Every other pair of flavour and zone becomes an entry of
    `extensionScaleGroups`.
    """
    chosen, zones = choose(name, spec, context), zones_of(spec, context)
    first = (chosen.primary, spec.primary_zone or next(iter(zones), None))
    groups = [
        {
            "metadata": {"name": slug(f"{flavour}-{zone}", 55)},
            "spec": {
                "flavor": flavour,
                "az": zone,
                "autoscaling": {
                    "enable": True,
                    "maxNodeCount": spec.max_nodes,
                    "extensionPriority": chosen.priority_of(flavour),
                },
            },
        }
        for flavour in sorted(chosen.flavours)
        for zone in zones
        if (flavour, zone) != first
    ]
    category, spot = spec.disk_category or DISK_CATEGORY, spec.spot
    cap = f"{spot.max_price:g}" if spot and spot.max_price else None
    return compact(
        {
            "flavorId": first[0],
            "availabilityZone": first[1],
            "priority": chosen.priority_of(chosen.primary),
            "extensionScaleGroups": groups,
            "os": spec.image or DEFAULT_OS,
            "keyPair": context.spec.key_pair,
            "rootVolume": {"size": spec.system_disk_gib or 50, "volumetype": category},
            "dataVolumes": [{"size": spec.data_disk_gib or 200, "volumetype": category}],
            "initialNodeCount": spec.min_nodes,
            "scallEnable": True,
            "minNodeCount": spec.min_nodes,
            "maxNodeCount": spec.max_nodes,
            "labels": {**spec.labels, **own_labels(name, spec)},
            "taints": taint_properties(spec),
            "tags": tags_of(spec, context),
            "extendParams": compact({"marketType": "spot", "spotPrice": cap}) if spot else None,
            # Without this, an edit that needs a replacement is an error.
            "enableForceNew": "true",
        }
    )


def system_pool_properties(spec: ClusterSpec) -> Properties:
    """Return the properties of the CPU pool that runs the add-ons. The caller adds the cluster's id."""
    return compact(
        {
            "flavorId": next(iter(spec.system_pool.instance_types), "c7.xlarge.4"),
            "os": DEFAULT_OS,
            "keyPair": spec.key_pair,
            "initialNodeCount": spec.system_pool.nodes,
            "rootVolume": {"size": 50, "volumetype": DISK_CATEGORY},
            "dataVolumes": [{"size": 100, "volumetype": DISK_CATEGORY}],
            "enableForceNew": "true",
            "tags": spec.tags,
        }
    )


def pool_problems(spec: PoolSpec, context: ClusterContext, types: list[str]) -> Iterator[Problem]:
    """Yield a problem for each of CCE's own limits that a pool's spec breaks. `types` are its flavours."""
    zones = zones_of(spec, context)
    models = {model for name in types if (model := context.catalog.get(name, "huaweicloud").gpu_model)}
    checks = [
        ("mode", spec.mode == "intelligent", "CCE has no intelligent pools. Remove it."),
        (
            "instanceTypes",
            len(types) * len(zones) > MOST_GROUPS,
            f"CCE takes at most {MOST_GROUPS} pairs of flavour and zone. List fewer of either.",
        ),
        (
            "instanceTypes",
            len(models) > 1,
            f"a CCE pool holds one GPU model, not {listing(sorted(models))}. Split it.",
        ),
        (
            "primaryType",
            spec.primary_type not in (None, *types),
            "is not among the pool's types. Name one of them.",
        ),
        (
            "primaryZone",
            spec.primary_zone not in (None, *zones),
            "is not among the pool's zones. Name one of them.",
        ),
        (
            "spot.fallbackToOnDemand",
            bool(spec.spot and spec.spot.fallback_to_on_demand),
            "CCE has no fallback. Remove it, and add an on-demand pool.",
        ),
        ("systemDiskGib", (spec.system_disk_gib or 0) > 1024, "CCE takes at most 1024. Lower it."),
        ("dataDiskGib", (spec.data_disk_gib or 100) < 100, "CCE takes at least 100. Raise it."),
        (
            "diskCategory",
            spec.disk_category not in (None, "SAS", "SSD", "GPSSD", "ESSD"),
            "use one of: SAS, SSD, GPSSD, ESSD.",
        ),
        (
            "labels",
            len(spec.labels) + len(own_labels("", spec)) > 20,
            f"CCE takes at most 20, with {POOL_LABEL}. Remove some.",
        ),
        ("taints", len(spec.taints) > 20, "CCE takes at most 20. Remove some."),
        (
            "taints",
            any(not taint.value for taint in spec.taints),
            "CCE needs a value: write key=value:Effect.",
        ),
        (
            "",
            context.spec.attached and context.spec.key_pair is None,
            "CCE nodes need a login. Give the cluster a keyPair.",
        ),
    ]
    yield from (problem(key, message) for key, broken, message in checks if broken)
    for key in (key for key in spec.labels if "cce.cloud.com" in key):
        yield Problem(("labels", key), "CCE keeps this domain for itself. Use a key of your own.")
