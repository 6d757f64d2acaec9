"""Checks that the cluster's zones have the NAT gateway, load balancer and file systems that it needs."""

from collections.abc import Collection, Iterable, Iterator

from gpupools.core.base.messages import listing
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Likely, Rule, Unchecked
from gpupools.features.account.answers import Answers, Unanswered
from gpupools.features.account.needs import ZoneNeed

UNAVAILABLE_ZONE = Rule(
    "unavailable-zone",
    severity="error",
    scope="cloud",
    why="With `checkAccount`: too few of the cluster's zones have NAT gateways, NLB or a NAS tier",
    fix="Add one of the zones that the finding lists",
)


def _judge(need: ZoneNeed, offered: Collection[str]) -> Iterator[Found]:
    usable, own = [zone for zone in need.zones if zone in offered], listing(need.zones)
    others = listing(sorted(set(offered) - set(need.zones)), 30)
    add = f"Add one of {others} to the cluster's zones, or" if others else "No other zone has one, so"
    if need.service == "NLB":
        if len(usable) < 2:
            cause = f"an NLB needs two zones, and of {own} {f'only {usable[0]}' if usable else 'none'} has it"
            yield Found(need.subject, f"{cause}. {add} set expose.balancer: clb.")
    elif not usable and need.service == "NAT":
        yield Found(need.subject, f"a NAT gateway cannot be made in {own}. {add} use a VPC that you have.")
    elif not usable:
        # NAS picks a zone for the file system, and it can be mounted from the other zones of its region.
        report = Likely if others else Found
        yield report(need.subject, f"a {need.service} NAS is not sold in {own}. {add} change nas.tier.")


def unavailable_zones(needs: Iterable[ZoneNeed], account: Answers) -> Iterator[Finding]:
    """Yield a finding for each service that too few of the cluster's zones have."""
    for need in needs:
        try:
            found = list(_judge(need, account.zones_with(need.service)))
        except Unanswered as reason:
            found = [Unchecked(need.subject, str(reason))]
        yield from map(UNAVAILABLE_ZONE.finding, found)
