"""Asks Alibaba Cloud which zones offer network load balancers (NLBs)."""

import pulumi
import pulumi_alicloud as alicloud

from gpupools.runtime.program import once_per_stack


@once_per_stack
def _answers() -> dict[pulumi.ProviderResource | None, list[str] | Exception]:
    return {}


def nlb_zones(provider: pulumi.ProviderResource | None) -> list[str]:
    """Return the zones of the provider's region that offer NLBs. An empty list says nothing about them.

    None stands for the default provider. Each provider is asked once in a run. If that fails, as when the
    account denies `nlb:DescribeZones`, every call raises the SDK's exception.
    """
    answers = _answers()
    if provider not in answers:
        try:
            zones = alicloud.nlb.get_zones(opts=pulumi.InvokeOptions(provider=provider)).zones
            answers[provider] = [zone.zone_id for zone in zones or ()]
        except Exception as error:  # The SDK raises nothing narrower.
            answers[provider] = error
    if isinstance(answer := answers[provider], Exception):
        raise answer
    return list(answer)
