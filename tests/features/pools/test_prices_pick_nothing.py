"""A price, whether written or quoted, has no say in the instance types that `gpu` picks."""

import pytest

from gpupools.core.specs.parsing import parse
from gpupools.core.specs.pool import PoolSpec
from gpupools.features.pools.declaration import read_pool
from support import CCE, config, environment

L20, T4 = ({"gpu": {"models": [model]}, "maxNodes": 2} for model in ("L20", "T4"))
# A cluster, a pool, and a type of the pool's model that has no list price.
CASES = [
    (None, L20, "ecs.gn8is.4xlarge"),
    (None, L20, "ecs.gn8is-8x.32xlarge"),
    (CCE, T4, "pi2.3xlarge.4"),
]


def priced(*names):
    return {"instanceTypes": {name: {"hourlyPrice": 15} for name in names}}


def declared(cluster, fields, *prices, stored=None):
    """Return the pool, given that the state has a pool of the same name with the inputs `stored`."""
    context = environment(config(cluster, {}, **priced(*prices))).context
    pool, problems = read_pool("p", parse(PoolSpec, fields), context, stored)
    assert problems == []
    return pool


def listing(cluster, *types):
    return declared(cluster, {"instanceTypes": list(types), "maxNodes": 2}).properties


@pytest.mark.parametrize(("cluster", "fields", "name"), CASES)
def test_a_price_changes_no_pool(cluster, fields, name):
    plain = declared(cluster, fields).properties
    assert declared(cluster, fields, name).properties == plain
    assert declared(cluster, fields, name, stored=plain).properties == plain


def test_nor_does_a_quote():
    read = environment(config(pools={}))
    read.settings.add({"quotes": {"cn-hangzhou": {"ecs.gn8is.4xlarge": 15}}})
    machines = [m for m in read.settings.catalog.machines("alicloud") if m.family == "gn8is"]
    assert len(machines) > 1 and read.settings.catalog.on_sale(machines, "cn-hangzhou") == machines


@pytest.mark.parametrize(("cluster", "fields", "name"), CASES)
def test_a_pool_that_was_made_with_only_the_priced_type_keeps_it(cluster, fields, name):
    before = listing(cluster, name)
    pool = declared(cluster, fields, name, stored=before)
    assert (pool.properties, pool.kept_types) == (before, (name,))
    other = "pi2.2xlarge.4" if cluster else "ecs.gn8is.2xlarge"
    assert declared(cluster, fields, name, other, stored=before).properties == before


def test_such_a_pool_follows_an_edit_of_gpu():
    fields, name = {**L20, "gpu": {"models": ["L20"], "count": 2}}, "ecs.gn8is.4xlarge"
    pool = declared(None, fields, name, stored=listing(None, name))
    assert (pool.properties, pool.kept_types) == (declared(None, fields).properties, ())


def test_a_pool_that_listed_an_unpriced_type_gets_what_gpu_picks():
    pool = declared(None, L20, stored=listing(None, "ecs.gn8is.4xlarge"))
    assert pool.properties == declared(None, L20).properties
