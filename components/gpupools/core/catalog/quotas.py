"""Lists the quotas of an Alibaba Cloud account that a stack draws on, and what one node takes of them.

The GPU groups are from Alibaba Cloud's page "ECS limits and quotas".
"""

from dataclasses import dataclass
from typing import Literal

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import Machine

# How an instance is paid for, in the words of the quotas' codes.
Billing = Literal["postpay", "spot", "prepay"]
BILLING_NAMES: dict[Billing, str] = {"postpay": "on-demand", "spot": "spot", "prepay": "subscription"}

# The instance families whose GPUs each group counts. Two groups are not named after any of theirs.
GPU_GROUPS = {
    "gn5": ("gn5", "gn5i"),
    "gn6i": ("gn6i", "ebmgn6i"),
    "gn6v": ("gn6v", "ebmgn6v"),
    "gn6e": ("gn6e", "ebmgn6e"),
    "gn7i": ("gn7i", "gn7s", "ebmgn7i", "ebmgn7ix"),
    "gn7v": ("gn7", "ebmgn7"),
    "gn7e": ("gn7e", "ebmgn7e", "ebmgn7ex", "sccgn7ex"),
    "gn8i": ("gn8is", "ebmgn8is"),
    "gn8v": ("gn8v", "gn8v-tee", "ebmgn8v"),
    "ag": ("gn7r", "ebmgn6ia"),
}
_GROUP_OF = {family: group for group, families in GPU_GROUPS.items() for family in families}


@dataclass(frozen=True)
class Quota:
    """One quota in Quota Center."""

    product: str
    key: str  # Its code or, where only its name is documented, its name.
    unit: str  # What it counts, in the singular.
    # It limits each VPC or gateway on its own, so what the account uses elsewhere does not count.
    is_per_parent: bool = False
    is_certain: bool = True  # Alibaba Cloud documents both its key and what it counts.


VCPUS = Quota("ecs-spec", "q_ecs_enterprise_postpay_c", "on-demand vCPU")
# How many interfaces Terway gives a node depends on its pods. Each node is taken to have one.
INTERFACES = Quota("ecs", "q_elastic-network-interfaces", "network interface", is_certain=False)
SECURITY_GROUPS = Quota("ecs", "q_security-groups", "security group")
VPCS = Quota("vpc", "vpc_quota_instances_num", "VPC")
VSWITCHES = Quota("vpc", "q_b7klmn", "VPC subnet", is_per_parent=True, is_certain=False)
SNAT_ENTRIES = Quota("nat", "q_fwiygs", "SNAT rule", is_per_parent=True, is_certain=False)
GATEWAY_EIPS = Quota("nat", "q_gh61qw", "NAT gateway EIP", is_per_parent=True, is_certain=False)
EIPS = Quota("eip", "eip_quota_instances_num", "EIP", is_certain=False)


def gpu_quota(group: str, billing: Billing) -> Quota:
    """Return the quota of one group's GPUs in a region."""
    return Quota("ecs-spec", f"q_ecs_{group}_{billing}_g", f"{BILLING_NAMES[billing]} {group} GPU")


def billing_of(instance: Properties) -> Billing:
    """Return the billing of an ECS instance, or of a node pool's instances, from its properties."""
    if instance.get("instanceChargeType") == "PrePaid":
        return "prepay"
    return "spot" if str(instance.get("spotStrategy")).startswith("Spot") else "postpay"


def instance_quota(machine: Machine, billing: Billing) -> tuple[Quota, float] | None:
    """Return the quota that an instance counts against, and how much it takes. Return None if unknown."""
    if machine.has_gpu is False:
        return (VCPUS, machine.vcpu) if machine.vcpu and billing == "postpay" else None
    group = _GROUP_OF.get(machine.family)
    return (gpu_quota(group, billing), machine.gpu_count) if group and machine.gpu_count else None
