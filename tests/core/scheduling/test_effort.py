"""The packer stops after a fixed number of steps, and says what it has not judged."""

import pytest

from gpupools.core.scheduling.packing import effort, whole_stack
from gpupools.features.cost.estimate import pool_costs, stack_cost
from gpupools.stack.rules import RULES
from support import config, deployment, job, pool
from support.stacks import facts_of, said

EIGHT = ["ecs.gn7i-8x.16xlarge"]
PACKING_RULES = [RULES[name] for name in ("exceeds-capacity", "starved-job", "tight-fit", "job-deadlock")]


def stack(pools, **workloads):
    return facts_of(config(None, {f"p{n}": pool(EIGHT, maxNodes=2000) for n in range(pools)}, workloads))


def heads(facts):
    return [finding.partition(":")[0] for finding in said(PACKING_RULES, facts)]


def test_each_question_that_is_left_open_is_unchecked_under_its_own_rule():
    servers = {name: deployment(replicas=100_000) for name in "ab"}
    facts = stack(20, **servers, j=job(nodes=2), k=job(nodes=2))
    assert heads(facts) == [
        "unchecked [exceeds-capacity] b",
        "unchecked [starved-job] k",
        "unchecked [job-deadlock] k",
    ]
    assert "it is not known whether a, b would fit" in said(PACKING_RULES, facts)[0]


def test_totals_still_prove_a_shortage_among_too_many_pods_to_lay_out():
    [finding] = said(PACKING_RULES, stack(10, **{name: deployment(replicas=100_000) for name in "ab"}))
    assert finding.startswith("warning [exceeds-capacity] b: a, b together want 200000 GPUs")


@pytest.mark.parametrize("fields", [{"replicas": 100_000}, {"replicas": 20_000, "spread": "nodes"}])
def test_a_workload_that_has_its_pools_to_itself_takes_no_step(fields):
    facts = stack(10, a=deployment(**fields))
    assert whole_stack.pack_stack(facts).steps_left == effort.STEPS_FOR_RULES
    assert heads(facts) == []


def test_more_replicas_than_nodes_get_their_answer_and_their_cost():
    facts = stack(1, a=deployment(replicas=5000, spread="nodes"))
    [finding] = said(PACKING_RULES, facts)
    assert "wants 5000 pods, but at maxNodes there is room for 2000 pods" in finding
    assert stack_cost(facts).steady == pytest.approx(stack_cost(facts).worst)


def test_a_full_pool_of_the_largest_size_is_laid_out():
    assert heads(stack(1, **{name: deployment(replicas=8000) for name in "ab"})) == []


def test_a_hard_group_leaves_the_others_their_verdicts_and_costs():
    large = [f"p{n}" for n in range(20)]
    pools = {**{name: pool(EIGHT, maxNodes=2000) for name in large}, "small": pool(EIGHT, maxNodes=1)}
    workloads = {name: deployment(pool=large, replicas=100_000) for name in "ab"}
    workloads |= {name: deployment(pool="small", gpus=5) for name in "cd"}
    facts = facts_of(config(None, pools, workloads))
    assert heads(facts) == ["warning [exceeds-capacity] d", "unchecked [exceeds-capacity] b"]
    cost = stack_cost(facts)
    assert cost.steady is None and cost.worst and "too many pods" in cost.basis
    assert [each.name for each, own in pool_costs(facts).items() if own.steady] == ["small"]


def test_wherever_the_steps_run_out_no_finding_turns_into_silence(monkeypatch):
    pools = {"p": pool(EIGHT, maxNodes=4)}
    workloads = {
        "small": deployment(replicas=4),
        "large": deployment(gpus=4, surge=True),
        "j": job(nodes=3, gpus=8),
        "k": job(nodes=3, gpus=8),
    }

    def rules_and_severities():
        facts = facts_of(config(None, pools, workloads))
        return {(finding.rule, finding.severity) for rule in PACKING_RULES for finding in rule(facts)}

    warnings = rules_and_severities()
    assert warnings == {("tight-fit", "warning"), ("job-deadlock", "warning")}
    monkeypatch.setattr(effort, "_STEPS_PER_TEMPLATE", 0)
    unchecked = set()
    for steps in range(0, 6000, 50):
        monkeypatch.setattr(whole_stack, "STEPS_FOR_RULES", steps)
        found = rules_and_severities()
        open_rules = {rule for rule, severity in found if severity == "unchecked"}
        assert found - warnings == {(rule, "unchecked") for rule in open_rules}
        assert "job-deadlock" in dict(found)
        # Orders of arrival are tried only once the stack is known to pack.
        assert "tight-fit" in dict(found) or open_rules & {"exceeds-capacity", "starved-job"}
        unchecked |= open_rules
    assert unchecked == {rule.name for rule in PACKING_RULES}
