"""What depends on every declaration waits for the program's end, however early the event loop runs."""

import asyncio

import pulumi
import pulumi_alicloud as alicloud
import pytest
from pulumi.runtime.settings import ROOT
from pulumi.runtime.stack import Stack

from gpupools import AckCluster, GpuDeployment, GpuNamespace, GpuNodePool
from gpupools.runtime import program as running
from support import EIGHT_GPUS, ZONES, deployment, one, pool, update, verdicts


def first_team():
    """Declare a pool of eight GPUs, of which two are guaranteed."""
    cluster = AckCluster("gpu", {"zones": ZONES, "publicApi": True})
    GpuNodePool("a10", {"cluster": cluster, **pool(EIGHT_GPUS, maxNodes=1)})
    GpuNamespace("a", {"cluster": cluster, "gpus": {"a10": 2}})
    return cluster


def second_team(cluster):
    GpuNamespace("b", {"cluster": cluster, "gpus": {"a10": 6}})


def server(cluster):
    GpuDeployment("s", {"cluster": cluster, **deployment(replicas=6)})


def lent(run):
    [group] = one(run, "Cohort").props["spec"]["resourceGroups"]
    return group["flavors"][0]["resources"][0]["nominalQuota"]


def test_what_nobody_is_guaranteed_is_lent():
    assert lent(update(first_team)) == "6"


@pytest.mark.parametrize("later", [second_team, server])
def test_a_look_up_between_two_declarations_lends_no_gpu_twice(later):
    def program():
        cluster = first_team()
        alicloud.get_zones()
        later(cluster)

    assert lent(update(program)) == "0"


def test_nor_does_an_await_in_an_async_program(monkeypatch):
    async def main():
        cluster = first_team()
        await asyncio.sleep(0.1)
        second_team(cluster)

    def program():
        # The mocks' own root stack has ended already. This one ends with `main`, as the engine's does.
        ROOT.set(None)
        monkeypatch.setattr("pulumi.runtime.stack.get_stack", lambda: "async")
        Stack(main)

    assert lent(update(program)) == "0"


def test_a_program_that_waits_for_our_own_resource_goes_on(monkeypatch):
    monkeypatch.setattr(running, "_PATIENCE_SECONDS", 0.05)
    run = update(lambda: alicloud.cs.get_cluster_credential(cluster_id=first_team().cluster_id))
    assert lent(run) == "6"


def test_a_guarantee_that_comes_after_the_quotas_is_refused():
    def program():
        cluster = first_team()
        cluster.cluster_id.apply(lambda _: second_team(cluster))

    run = update(program)
    assert verdicts(run.findings) == {("invalid-config", "error", "b")}
    assert not [resource for resource in run.resources if resource.name == "b"]


def test_a_server_that_comes_after_the_quotas_is_named(monkeypatch):
    said = []
    monkeypatch.setattr(pulumi.log, "warn", said.append)

    def program():
        cluster = first_team()
        cluster.cluster_id.apply(lambda _: server(cluster))

    update(program)
    assert any(line.startswith("warning [declaration-order] s: ") for line in said)


def test_a_guarantee_on_a_pool_that_no_queue_knows_is_refused():
    def program():
        cluster = first_team()
        GpuNodePool("late", {"cluster": cluster, **pool()})
        GpuNamespace("b", {"cluster": cluster, "gpus": {"late": 2}})

    assert verdicts(update(program).findings) == {("invalid-config", "error", "b")}
