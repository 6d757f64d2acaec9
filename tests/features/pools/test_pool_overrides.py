"""A pool's overridden labels, taints and tags fail what the keys of those names would fail."""

import pytest

from gpupools.core.base.properties import UNKNOWN, pairs
from support import CCE, PI2, config, findings, pool

OWN = {"gpupools/pool": "p"}


def on_ack(**fields):
    return findings(config(None, {"p": pool(**fields)}))


def on_cce(**fields):
    return findings(config(CCE, {"p": pool(PI2, **fields)}))


def messages(found):
    """Return the errors in the config, as they would read for the key."""
    return [each.message.removeprefix("overrides.") for each in found if each.rule == "invalid-config"]


def taint(key="team", value="a", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


@pytest.mark.parametrize(
    "labels",
    [
        {"kubernetes.io/role": "gpu"},
        {"gpupools/cpu-only": "true"},
        {"gpupools/pool": "other"},
        {"not a key": "a"},
        {"team": "not a value"},
        {f"l{n}": "x" for n in range(20)},
    ],
)
def test_overridden_labels(labels):
    assert messages(on_ack(overrides={"labels": pairs({**OWN, **labels})})) == messages(on_ack(labels=labels))
    assert messages(on_cce(overrides={"labels": labels})) == messages(on_cce(labels=labels))
    assert messages(on_ack(labels=labels)) and messages(on_cce(labels=labels))


@pytest.mark.parametrize("judge", [on_ack, on_cce])
@pytest.mark.parametrize("taints", [[taint("not a key")], [taint(value="not a value")], [taint(), taint()]])
def test_overridden_taints(judge, taints):
    assert messages(judge(overrides={"taints": taints})) == messages(judge(taints=taints)) != []


def test_overridden_tags():
    tags = {"aliyun-team": "a"}
    assert messages(on_ack(overrides={"tags": tags})) == messages(on_ack(tags=tags)) != []


@pytest.mark.parametrize(
    ("judge", "labels"),
    [(on_ack, pairs({"team": "a"})), (on_ack, None), (on_cce, {"gpupools/pool": None}), (on_cce, None)],
)
def test_the_pools_own_label_must_stay(judge, labels):
    [message] = messages(judge(overrides={"labels": labels}))
    assert "removes the label gpupools/pool" in message


def test_sound_overrides_have_no_finding():
    labels, taints = pairs({**OWN, "team": "a"}), [taint("nvidia.com/gpu", "present"), taint()]
    assert on_ack(overrides={"labels": labels, "taints": taints, "tags": {"a": "b"}}) == on_ack()
    assert on_cce(overrides={"labels": {"team": "a"}, "taints": taints}) == on_cce()
    driver = pairs({**OWN, "ack.aliyun.com/nvidia-driver-version": "550.144.03"})
    assert messages(on_ack(driverVersion="550.144.03", overrides={"labels": driver})) == []
    assert messages(on_ack(overrides={"labels": pairs({UNKNOWN: UNKNOWN})})) == []
