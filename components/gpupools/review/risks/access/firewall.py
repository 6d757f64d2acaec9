"""Reads a security group rule of Alibaba Cloud or Huawei Cloud into one form: its source and its ports."""

from dataclasses import dataclass

from gpupools.core.base.properties import Properties, known
from gpupools.core.facts.exposure import EVERYONE, is_anyone

RULE_TYPES = ("alicloud:ecs/securityGroupRule:SecurityGroupRule", "huaweicloud:Vpc/secgroupRule:SecgroupRule")
_RANGES = ("cidrIp", "ipv6CidrIp", "remoteIpPrefix")
_GROUPS = ("sourceSecurityGroupId", "remoteGroupId")
_LISTS = ("prefixListId", "remoteAddressGroupId")
_PORTS = ("portRange", "ports", "portRangeMin", "portRangeMax")


@dataclass(frozen=True)
class FirewallRule:
    """An inbound security group rule. Two rules are equal if they treat the same traffic in the same way."""

    source: str
    ports: str
    allows: bool
    is_known: bool  # The plan shows which addresses its source stands for.
    # What it applies to, and how it ranks among the other rules.
    rest: tuple[str, ...]

    @classmethod
    def of(cls, resource_type: str, props: Properties) -> "FirewallRule | None":
        """Return a resource's inbound rule, or None for an outbound rule and for any other resource."""
        direction = props.get("type", props.get("direction"))
        if resource_type not in RULE_TYPES or not props or str(direction).lower() == "egress":
            return None
        ranges = [props[key] for key in _RANGES if props.get(key)]
        action = props.get("policy", props.get("action"))
        is_listed, is_group = (any(map(props.get, keys)) for keys in (_LISTS, _GROUPS))
        # Huawei's rule admits everyone when it names no source.
        source = "a list of addresses" if is_listed else "another security group" if is_group else EVERYONE
        ports = [str(props[key]) for key in _PORTS if props.get(key) not in (None, "", "-1/-1")]
        return cls(
            source=str(ranges[0]) if ranges else source,
            ports=f"ports {' to '.join(ports)}" if ports and known(ports) else "every port",
            allows=str(action).lower() not in ("drop", "deny"),
            is_known=known(ranges) and not is_listed,
            rest=tuple(
                str(props.get(key)) for key in ("ipProtocol", "protocol", "priority", "securityGroupId")
            ),
        )

    @property
    def admits_anyone(self) -> bool:
        """Whether it lets the whole internet in."""
        return self.allows and is_anyone(self.source)

    @property
    def denies_anyone(self) -> bool:
        """Whether it keeps the whole internet out."""
        return not self.allows and is_anyone(self.source)

    def __str__(self) -> str:
        return f"{'admits' if self.allows else 'denies'} {self.source} on {self.ports}"
