"""Asks an Alibaba Cloud account about itself, with look-ups that only read.

The provider's `get_*_service` look-ups are never called: they cannot read whether a service is active, and
can only activate it, in a preview too.
"""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.catalog.quotas import Billing
from gpupools.core.catalog.quotes import price_in
from gpupools.core.catalog.service_roles import SERVICE_ROLES
from gpupools.features.account.answers import Denied, QuotaUse, Unanswered
from gpupools.runtime.program import once_per_stack

_TERMS: dict[Billing, dict[str, str]] = {
    "postpay": {"instance_charge_type": "PostPaid", "spot_strategy": "NoSpot"},
    "spot": {"instance_charge_type": "PostPaid", "spot_strategy": "SpotAsPriceGo"},
    "prepay": {"instance_charge_type": "PrePaid", "spot_strategy": "NoSpot"},
}
# The look-up of stock refuses any other.
_DISKS = ("cloud", "cloud_auto", "cloud_efficiency", "cloud_essd", "cloud_essd_entry", "cloud_ssd")
# ACK tags each node with its cluster and its pool.
_CLUSTER_TAG, _POOL_TAG = "ack.aliyun.com", "ack.alibabacloud.com/nodepool-id"


class AccountLookups:
    """The `Answers` of the account and region that one provider leads to.

    Each question is asked at most once in a run, even if it is denied.
    """

    def __init__(self, provider: pulumi.ProviderResource | None) -> None:
        self._provider = provider
        self._answers: dict[tuple[object, str], list[Any] | Unanswered] = {}

    def _ask(self, look_up: Callable[..., Any], field: str, what: str, rights: str, **args: Any) -> list[Any]:
        """Return the list in one `field` of a look-up's result, or raise `Unanswered`.

        `what` and `rights` are for the message: what was asked for, and the RAM actions that it takes.
        """

        def answer() -> list[Any] | Unanswered:
            try:
                result = look_up(**args, opts=pulumi.InvokeOptions(provider=self._provider))
            except Exception as error:  # The SDK raises nothing narrower.
                # Only the error's code is repeated, since the rest may hold a credential.
                code = re.search(r"\bCode: ([A-Z][A-Za-z.]{2,60})\b", str(error))
                cause = f" ({code[1]})" if code else ""
                return Denied(f"the account did not list {what}{cause}. Asking takes {rights}.")
            if getattr(result, field) is None and not result.id:
                return Unanswered(f"the account did not list {what}. Asking takes {rights}.")
            return list(getattr(result, field) or ())

        question = (look_up, json.dumps(args, sort_keys=True))
        if question not in self._answers:
            self._answers[question] = answer()
        if isinstance(found := self._answers[question], Unanswered):
            raise found
        return found

    def roles(self) -> dict[str, str]:
        """Return the trust policy of each service role that exists, by the role's name in lower case."""
        # The provider fetches every role that matches. RAM ignores the letter case of names.
        pattern = f"(?i)^({'|'.join(role.name for role in SERVICE_ROLES)})$"
        rights = "ram:ListRoles and ram:GetRole"
        roles = self._ask(alicloud.ram.get_roles, "roles", "its roles", rights, name_regex=pattern)
        return {role.name.lower(): role.assume_role_policy_document for role in roles}

    def policies_of(self, role: str) -> Collection[str]:
        """Return the names of the policies that are attached to a role."""
        look_up, rights = alicloud.ram.get_role_policy_attachments, "ram:ListPoliciesForRole"
        attached = self._ask(look_up, "attachments", "its roles' policies", rights, role_name=role)
        return [attachment.policy_name for attachment in attached]

    def quotas(self, product: str, region: str) -> list[QuotaUse]:
        """Return a product's quotas in a region."""
        quotas = self._ask(
            alicloud.quotas.get_quotas,
            "quotas",
            "its quotas",
            "quotas:ListProductQuotas",
            product_code=product,
            quota_category="CommonQuota",
            dimensions=[{"key": "regionId", "value": region}],
        )
        return [
            QuotaUse(quota.quota_action_code, quota.quota_name, quota.total_quota, quota.total_usage or 0)
            for quota in quotas
            if quota.total_quota is not None
        ]

    def _offer(self, instance_type: str, what: str, rights: str, **terms: Any) -> Any:
        look_up = alicloud.ecs.get_instance_types
        offers = self._ask(look_up, "instance_types", what, rights, instance_type=instance_type, **terms)
        return next((offer for offer in offers if offer.id == instance_type), None)

    def zones_selling(self, instance_type: str, billing: Billing, disk: str | None) -> Collection[str]:
        """Return the zones that have an instance type in stock, for this billing and system disk."""
        rights = "ecs:DescribeAvailableResource and ecs:DescribeInstanceTypes"
        terms = {**_TERMS[billing], "system_disk_category": disk if disk in _DISKS else None}
        offer = self._offer(instance_type, "what ECS has in stock", rights, **terms)
        return offer.availability_zones if offer else ()

    def hourly_price(self, instance_type: str) -> float | None:
        """Return a type's on-demand price, in the account's currency, which ECS does not name."""
        # The provider fills in prices only when it sorts by them.
        terms = {**_TERMS["postpay"], "sorted_by": "Price"}
        offer = self._offer(instance_type, "its prices", "bss:GetPayAsYouGoPrice", **terms)
        return price_in(offer.price) if offer else None

    def zones_with(self, service: str) -> Collection[str]:
        """Return the zones that have "NAT" or "NLB", or else the NAS tier of this name."""
        look_up: Callable[..., Any]
        if service == "NAT":
            look_up, right = (
                alicloud.vpc.get_enhanced_nat_available_zones,
                "vpc:ListEnhanhcedNatGatewayAvailableZones",
            )
        elif service == "NLB":
            look_up, right = alicloud.nlb.get_zones, "nlb:DescribeZones"
        else:
            zones = self._ask(
                alicloud.nas.get_zones,
                "zones",
                "NAS's zones",
                "nas:DescribeZones",
                file_system_type="standard",
            )
            return [zone.zone_id for zone in zones if _sells_nfs(zone, service)]
        if not (zones := self._ask(look_up, "zones", f"{service}'s zones", right)):
            # A list that is wrongly empty must not fail a stack that would work.
            raise Unanswered(f"the account listed no zone for {service}. Asking takes {right}.")
        return [zone.zone_id for zone in zones]

    def linked_vpcs(self, registry: str, module: str) -> list[str]:
        """Return the ids of the VPCs that may reach one module of an ACR Enterprise instance."""
        links = self._ask(
            alicloud.cr.get_vpc_endpoint_linked_vpcs,
            "vpc_endpoint_linked_vpcs",
            f"the VPCs of {registry}",
            "cr:GetInstanceVpcEndpoint",
            instance_id=registry,
            module_name=module,
        )
        return [link.vpc_id for link in links]

    def nodes(self, cluster_id: str, pool_ids: Collection[str]) -> list[Any]:
        """Return the ECS instances that some of a cluster's pools run."""
        instances = self._ask(
            alicloud.ecs.get_instances,
            "instances",
            "its instances",
            "ecs:DescribeInstances",
            tags={_CLUSTER_TAG: cluster_id},
            enable_details=False,
        )
        return [instance for instance in instances if instance.tags.get(_POOL_TAG) in pool_ids]

    def bucket(self, name: str) -> Any:
        """Return the account's OSS bucket of this name, or None."""
        rights = "oss:ListBuckets and oss:GetBucketInfo, and OSS must be activated in the console"
        buckets = self._ask(
            alicloud.oss.get_buckets, "buckets", "its buckets", rights, name_regex=f"^{name}$"
        )
        return next(iter(buckets), None)

    def oidc_provider(self, issuer: str) -> Any:
        """Return the account's OIDC provider for an issuer's URL, or None."""
        look_up = alicloud.ims.get_oidc_providers
        providers = self._ask(look_up, "providers", "its OIDC providers", "ram:ListOIDCProviders")
        return next((provider for provider in providers if provider.issuer_url.rstrip("/") == issuer), None)


def _sells_nfs(zone: Any, tier: str) -> bool:
    kinds = ((kind.storage_type.lower(), kind.protocol_type.lower()) for kind in zone.instance_types)
    return (tier.lower(), "nfs") in kinds


@once_per_stack
def _by_provider() -> dict[pulumi.ProviderResource | None, AccountLookups]:
    return {}


def lookups_of(provider: pulumi.ProviderResource | None) -> AccountLookups:
    """Return the run's look-ups through an explicit provider, or with None through the default one."""
    return _by_provider().setdefault(provider, AccountLookups(provider))
