"""With `checkAvailability`, the cloud's quotes reach the budget and the plan."""

import pytest

from gpupools import AckCluster, GpuEnvironment, GpuNodePool
from gpupools.core.stackfile.config import StackConfig
from gpupools.features.cost.estimate import stack_cost
from gpupools.stack.from_resources.graph import Graph
from support import A10, ZONES, Cloud, config, pool, update

L20 = ["ecs.gn8is.2xlarge"]
LIST_PRICE = pytest.approx(40.37, abs=0.01)


class Quoting(Cloud):
    def __init__(self, prices):
        super().__init__()
        self.prices = prices

    def call(self, args):
        if not args.token.endswith(":getInstanceTypes"):
            return super().call(args)
        name, is_priced = args.args["instanceType"], args.args.get("sortedBy") == "Price"
        if is_priced and self.prices is None:
            return {}, [("", "NotAuthorized")]
        price = self.prices.get(name, "") if is_priced else ""
        return {"instanceTypes": [{"id": name, "availabilityZones": ZONES, "price": price}]}


def run(prices, types=A10, asks=True, **sections):
    values = config({"checkAvailability": asks}, {"p": pool(types)}, **sections)
    return update(GpuEnvironment.from_config, values, Quoting(prices))


def cost_in(done):
    return stack_cost(Graph(StackConfig(), done.resources).facts())


def test_a_quote_replaces_the_list_price_only_when_asked():
    cost = cost_in(run({A10[1]: "11.0000"}))
    assert cost.worst == 44 and "the cloud quoted and list prices of 2024" in cost.basis
    assert cost_in(run({A10[1]: "11"}, asks=False)).worst == LIST_PRICE


def test_a_quote_can_break_the_budget_before_anything_is_made():
    done = run({L20[0]: "14.42", A10[0]: "9.5"}, L20, policy={"maxHourlyCost": 50})
    assert not done.resources and "57.68 CNY" in done.findings[0].message


def test_the_users_own_price_wins():
    own = {name: {"hourlyPrice": 5} for name in A10}
    assert cost_in(run(dict.fromkeys(A10, "11"), instanceTypes=own)).worst == 20


@pytest.mark.parametrize("prices", [None, {}, dict.fromkeys(A10, "1.4"), dict.fromkeys(A10, "nan")])
def test_a_refusal_or_another_currency_leaves_the_list_price(prices):
    assert cost_in(run(prices)).worst == LIST_PRICE


def test_a_currency_that_cannot_be_told_is_not_guessed():
    assert cost_in(run({L20[0]: "14.42"}, L20)).worst is None


def test_a_lone_pool():
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "check_availability": True})
        GpuNodePool("p", {"cluster": cluster, "instance_types": A10, "max_nodes": 2})

    assert cost_in(update(program, None, Quoting(dict.fromkeys(A10, "11")))).worst == 22
