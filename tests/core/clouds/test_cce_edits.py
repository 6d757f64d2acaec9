"""What the review says of an edit of a CCE pool."""

import pytest

from gpupools.core.clouds.registry import CCE

GPU = {"key": "gpu", "value": "a", "effect": "NoSchedule"}
TEAM = {"key": "team", "value": "ml", "effect": "NoSchedule"}
POOL = {"labels": {"a": "1", "b": "2"}, "taints": [GPU, TEAM], "initialNodeCount": 2}


def said(old, **edit):
    risks = CCE.update_risks(CCE.pool_type, old, {**old, **edit})
    return [f"{risk.rule.name if risk.rule else 'note'}: {risk.message}" for risk in risks]


@pytest.mark.parametrize(
    ("edit", "stays"),
    [
        ({"labels": {"a": "1"}}, "the label b"),
        ({"labels": None}, "the labels a, b"),
        ({"taints": [GPU]}, "the taint team=ml:NoSchedule"),
        ({"taints": [GPU, {**TEAM, "effect": "NoExecute"}]}, "the taint team=ml:NoSchedule"),
    ],
)
def test_what_is_removed_stays_on_the_nodes_that_exist(edit, stays):
    [warning] = [line for line in said(POOL, **edit) if line.startswith("ineffective-change")]
    assert stays in warning


def test_a_removal_is_not_said_to_reach_existing_nodes():
    assert not [line for line in said(POOL, labels={"a": "1"}) if "reach existing" in line]


@pytest.mark.parametrize(
    "edit", [{"labels": {"a": "9", "b": "2", "c": "3"}}, {"taints": [{**GPU, "value": "b"}, TEAM]}]
)
def test_an_addition_or_a_new_value_reaches_them(edit):
    assert said(POOL, **edit) == [f"note: The edited {next(iter(edit))} reach existing nodes too."]


def test_turning_scaling_off_resends_the_size_too():
    [risk] = said({**POOL, "scallEnable": True}, scallEnable=False)
    assert risk.startswith("destructive-change")
