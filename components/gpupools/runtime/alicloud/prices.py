"""Today's on-demand prices, from ECS."""

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.catalog.quotes import price_in


def hourly_price(instance_type: str, opts: pulumi.InvokeOptions) -> float | None:
    """In the account's currency, which the answer does not name."""
    try:
        # The provider fills in prices only when it sorts by them.
        offers = alicloud.ecs.get_instance_types(
            instance_type=instance_type, instance_charge_type="PostPaid", sorted_by="Price", opts=opts
        ).instance_types
    except (
        Exception
    ) as error:  # The SDK raises nothing narrower. An account may lack the right to see prices.
        pulumi.log.info(f"gpupools: no live price for {instance_type}: {error}")
        return None
    return next((price_in(offer.price) for offer in offers or () if offer.id == instance_type), None)
