"""What a stack's pools cost per hour, and how that is held to a budget."""

import pytest

from gpupools.features.cost.estimate import stack_cost
from support import A10, CCE, PI2, config, environment, findings, message, pool, reservation, verdicts


@pytest.mark.parametrize(
    ("fields", "idle", "worst"),
    [
        ({}, 0, 40.37),
        ({"minNodes": 2}, 19.07, 40.37),
        ({"spot": True}, 0, 40.37),
        ({"spot": {"maxPrice": 3}}, 0, 12),
        ({"spot": {"maxPrice": 99}}, 0, 40.37),
        ({"spot": {"maxPrice": 3, "fallbackToOnDemand": True}}, 0, 40.37),
        ({"types": [*A10, "ecs.gn8is.2xlarge"]}, 0, None),
        ({"types": ["ecs.gn8is.2xlarge"], "minNodes": 1}, None, None),
    ],
)
def test_cost(fields, idle, worst):
    cost = stack_cost(environment(config(pools={"p": pool(**fields)})).facts)
    assert cost.as_json() == {"min": idle, "steady": idle, "max": worst, "currency": "CNY"}


def test_cost_names_its_date_and_what_it_leaves_out():
    basis = stack_cost(environment(config()).facts).basis
    assert "2024-12-31" in basis and "Left out: pools' disks, storage, traffic" in basis


def test_a_missing_price_is_a_warning_about_the_budget_until_the_user_gives_one():
    policy = {"maxHourlyCost": 20}
    assert verdicts(findings(config(CCE, {"p": pool(PI2)}, policy=policy))) == {
        ("over-budget", "warning", "cluster")
    }
    prices = {name: {"hourlyPrice": 7} for name in PI2}
    assert "28.00 CNY" in message(
        config(CCE, {"p": pool(PI2)}, policy=policy, instanceTypes=prices), "over-budget"
    )


def test_the_priced_pools_alone_can_break_the_budget():
    values = config(pools={"a10": pool(), "r": reservation()}, policy={"maxHourlyCost": 20})
    assert "at least 40.37 CNY" in message(values, "over-budget")
