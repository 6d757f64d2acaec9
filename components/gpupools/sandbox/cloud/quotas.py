"""Keeps the simulated account's quotas: their limits, what uses them, and the requests that they refuse.

Every quota is roomy until the drill `quota` sets it. A limit applies to each region on its own.
"""

from collections import defaultdict
from collections.abc import Iterator

from gpupools.core.base.messages import suggest
from gpupools.core.base.properties import Properties, at, to_int
from gpupools.core.catalog.machines import Catalog
from gpupools.core.catalog.quotas import BILLING_NAMES, GPU_GROUPS, Billing, billing_of, instance_quota
from gpupools.sandbox import SandboxError
from gpupools.sandbox.cloud.account import Answerer, CloudAccount

POOL = "alicloud:cs/nodePool:NodePool"
_ROOMY = 100_000
_INTERFACES = "q_elastic-network-interfaces"
# The real codes of these are opaque and undocumented, and so are the sandbox's.
_NAMES = {"q_sandbox1": "vpc_quota_instances_num", "q_sandbox2": "eip_quota_instances_num"}
_CODES = {
    "ecs-spec": [
        *(f"q_ecs_{group}_{billing}_g" for group in GPU_GROUPS for billing in BILLING_NAMES),
        "q_ecs_enterprise_postpay_c",
    ],
    "ecs": [_INTERFACES, "q_security-groups"],
    "vpc": ["q_sandbox1", "q_b7klmn"],
    "nat": ["q_fwiygs", "q_gh61qw"],
    "eip": ["q_sandbox2"],
}
# The quota that counts each type of resource. For a quota of each VPC or gateway, also its id's field.
_COUNTED = {
    "alicloud:vpc/network:Network": ("q_sandbox1", None),
    "alicloud:ecs/eipAddress:EipAddress": ("q_sandbox2", None),
    "alicloud:ecs/securityGroup:SecurityGroup": ("q_security-groups", None),
    "alicloud:cs/managedKubernetes:ManagedKubernetes": ("q_security-groups", None),
    "alicloud:vpc/switch:Switch": ("q_b7klmn", "vpcId"),
    "alicloud:vpc/snatEntry:SnatEntry": ("q_fwiygs", "snatTableId"),
    "alicloud:ecs/eipAssociation:EipAssociation": ("q_gh61qw", "instanceId"),
}


def set_limit(cloud: CloudAccount, key: str, limit: int) -> None:
    """Set the quota that has this code, or this name."""
    codes = {code: code for codes in _CODES.values() for code in codes} | {n: c for c, n in _NAMES.items()}
    if key not in codes:
        raise SandboxError(f"the account has no quota {key[:80]}. {suggest(key, codes)}")
    cloud.state.data.setdefault("quotas", {})[codes[key]] = limit
    cloud.state.save()


def limits(cloud: CloudAccount) -> dict[str, int]:
    """Return the limits that drills have set, by code."""
    return dict(cloud.state.data.get("quotas", {}))


def taken_by(instance_type: str, billing: Billing) -> dict[str, float]:
    """Return how much one node takes of each quota, by code."""
    counted = instance_quota(Catalog().get(instance_type, "alicloud"), billing)
    return {_INTERFACES: 1, **({counted[0].key: counted[1]} if counted else {})}


def _minimum(pool: Properties) -> int:
    return to_int(at(pool, "scalingConfig", "minSize", default=pool.get("desiredSize"))) or 0


def nodes_of(pool: Properties) -> list[str]:
    """Return the instance type of each node of a pool's record.

    Until a simulation has counted them, a pool has its minimum, of its first type.
    """
    types, counted = pool["props"].get("instanceTypes", []), pool.get("instanceTypes", [])
    return [*counted, *types[:1] * (_minimum(pool["props"]) - len(counted))]


def usage(cloud: CloudAccount, region: str, *, without: tuple[str, ...] = ()) -> dict[str, float]:
    """Return how much of each quota a region uses, by code. `without` has resource ids to leave out."""
    used: dict[str, float] = defaultdict(float)
    with cloud.lock:
        records = [r for key, r in cloud.records.items() if r["region"] == region and key not in without]
    for record in records:
        if record["type"] in _COUNTED:
            used[_COUNTED[record["type"]][0]] += 1
        for instance_type in nodes_of(record) if record["type"] == POOL else ():
            for code, amount in taken_by(instance_type, billing_of(record["props"])).items():
                used[code] += amount
    return used


def _totals(
    cloud: CloudAccount, region: str, resource_type: str, props: Properties, key: str
) -> Iterator[dict[str, float]]:
    """Yield what the quotas would stand at with a resource. A pool gives one answer for each of its types."""
    used = usage(cloud, region, without=(key,))
    if resource_type == POOL:
        for instance_type in props.get("instanceTypes", []):
            taken = taken_by(instance_type, billing_of(props))
            yield {code: used[code] + amount * _minimum(props) for code, amount in taken.items()}
    elif resource_type in _COUNTED:
        code, parent = _COUNTED[resource_type]
        siblings = [each for each in cloud.of_type(resource_type) if parent and each[parent] == props[parent]]
        yield {code: 1 + (len(siblings) if parent else used[code])}


def check_request(
    cloud: CloudAccount, region: str, resource_type: str, props: Properties, key: str = ""
) -> None:
    """Raise if a new resource, or the nodes that a pool must have at once, would exceed a quota.

    `key` is the resource's id, if this is an update. Only an update that raises a pool's minimum can fail.
    """
    is_pool = resource_type == POOL
    has = len(nodes_of(cloud.records[key])) if key and is_pool else 0
    if not (most := limits(cloud)) or (_minimum(props) <= has if is_pool else key):
        return
    exceeded = [
        [code for code, total in totals.items() if total > most.get(code, _ROOMY)]
        for totals in _totals(cloud, region, resource_type, props, key)
    ]
    if exceeded and all(exceeded):
        code = exceeded[0][0]
        raise SandboxError(f"QuotaExceeded: the quota {_NAMES.get(code, code)} is {most.get(code, _ROOMY)}")


def _list_quotas(cloud: CloudAccount, region: str, args: Properties) -> Properties | None:
    if "nameRegex" in args or args["productCode"] not in _CODES:
        return None
    dimensions = {each["key"]: each["value"] for each in args.get("dimensions", [])}
    used, most = usage(cloud, dimensions.get("regionId", "cn-hangzhou")), limits(cloud)
    quotas = [
        {
            "quotaActionCode": code,
            "quotaName": _NAMES.get(code, code),
            "totalQuota": most.get(code, _ROOMY),
            "totalUsage": used[code],
        }
        for code in _CODES[args["productCode"]]
        if args.get("quotaActionCode") in (None, code)
    ]
    return {"quotas": quotas}


LOOKUPS: dict[str, Answerer] = {"alicloud:quotas/getQuotas:getQuotas": _list_quotas}
