"""Translates the provider properties of an existing ACK cluster or pool into gpupools config keys."""

from typing import Any

from gpupools.core.base.properties import Properties, at, compact, items_at, number, to_int
from gpupools.core.clouds.ack.pool_properties import DRIVER_LABEL, SHARING_LABEL, is_spot, price_limit
from gpupools.core.clouds.nodes import users_labels

_SHARING_MODES = ("cgpu", "core_mem", "share", "mps")
_AUTO_MODE_MAX_NODES = 50  # Assumed for an Auto Mode pool that has no scalingConfig.


def labels_in(props: Properties) -> dict[str, Any]:
    """Return a pool's labels as a map."""
    return {str(at(item, "key")): at(item, "value", default="") for item in items_at(props, "labels")}


def taints_in(props: Properties) -> list[str]:
    """Return a pool's taints as `key=value:Effect`, sorted."""

    def spelt(taint: Any) -> str:
        pair = "=".join(map(str, filter(None, (at(taint, "key"), at(taint, "value")))))
        return f"{pair}:{at(taint, 'effect') or 'NoSchedule'}"

    return sorted(map(spelt, items_at(props, "taints")))


def is_auto_mode(props: Properties) -> bool:
    """Return whether a cluster or a pool has Auto Mode on."""
    return at(props, "autoMode", "enabled") is True


def is_fixed_size(pool: Properties) -> bool:
    """Return whether a pool neither scales nor is in Auto Mode."""
    scaling = pool.get("scalingConfig")
    return not is_auto_mode(pool) and (not scaling or at(scaling, "enable") is False)


def has_desired_size(pool: Properties) -> bool:
    """Return whether a pool has a desired size. A fixed pool without one holds whatever was added to it."""
    return to_int(pool.get("desiredSize")) is not None


def sizes_of(pool: Properties) -> tuple[int, int]:
    """Return the least and the most nodes that a pool can have."""
    if is_fixed_size(pool):
        counts = (to_int(pool.get(field)) for field in ("desiredSize", "nodeCount"))
        size = next((count for count in counts if count is not None), len(items_at(pool, "instances")))
        return size, size
    least, most = (to_int(at(pool, "scalingConfig", field)) or 0 for field in ("minSize", "maxSize"))
    return least, (most if pool.get("scalingConfig") else _AUTO_MODE_MAX_NODES)


def sharing_in(labels: Properties) -> str | None:
    """Return the GPU sharing mode that a pool's labels turn on, or None."""
    return str(labels[SHARING_LABEL]) if labels.get(SHARING_LABEL) in _SHARING_MODES else None


def _spot(pool: Properties) -> Properties | bool | None:
    if not is_spot(pool):
        return None
    is_capped = pool["spotStrategy"] == "SpotWithPriceLimit"
    caps = {number(at(limit, "priceLimit")) for limit in items_at(pool, "spotPriceLimits") if is_capped}
    cap = caps.pop() if len(caps) == 1 else None
    terms = {
        "maxPrice": cap and number(price_limit(cap)),
        "fallbackToOnDemand": pool.get("compensateWithOnDemand") or None,
    }
    return compact(terms) or True


def _prepaid(pool: Properties) -> Properties | None:
    if pool.get("instanceChargeType") != "PrePaid":
        return None
    return {"months": to_int(pool.get("period")) or 1, "autoRenew": bool(pool.get("autoRenew"))}


def pool_keys(pool: Properties) -> Properties:
    """Return the gpupools config for an existing pool, such as `{"maxNodes": 4, …}`, from its properties.

    It covers only what the rules reason about. No field that may hold a secret is read.
    """
    labels, disks = labels_in(pool), items_at(pool, "dataDisks")
    least, most = sizes_of(pool)
    sharing, reserved = sharing_in(labels), pool.get("privatePoolOptions")
    is_reserved = at(reserved, "privatePoolOptionsMatchCriteria") == "Target"
    with_own_keys = (DRIVER_LABEL, SHARING_LABEL) if sharing else (DRIVER_LABEL,)
    keys = {
        "instanceTypes": pool.get("instanceTypes"),
        "minNodes": least or None,
        "maxNodes": most,
        "labels": {key: value for key, value in users_labels(labels).items() if key not in with_own_keys},
        "dataDiskGib": to_int(at(disks[-1], "size")) if disks else None,
    }
    unless_auto_mode = {
        "systemDiskGib": to_int(pool.get("systemDiskSize")) or None,
        "spot": _spot(pool),
        "prepaid": _prepaid(pool),
        "gpuSharing": sharing,
        "driverVersion": labels.get(DRIVER_LABEL),
        "reservationId": at(reserved, "privatePoolOptionsId") if is_reserved else None,
    }
    return {**compact(keys if is_auto_mode(pool) else keys | unless_auto_mode), "taints": taints_in(pool)}


def kind_of(cluster: Properties) -> str | None:
    """Return an existing cluster's `kind`, "ack" or "ack-auto", or None if it is ACS, serverless or edge."""
    if cluster.get("profile") not in (None, "", "Default"):
        return None
    return "ack-auto" if is_auto_mode(cluster) else "ack"
