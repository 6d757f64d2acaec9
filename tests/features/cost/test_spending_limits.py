"""The policy's limits on cost and GPUs, and nodes that are bought for a term."""

import pytest

from gpupools import GpuEnvironment
from gpupools.core.specs.policy import PolicySpec
from gpupools.testing import run_program
from support import A10, CCE, PI2, config, findings, message, pool, reservation, verdicts, waiver
from support.plans import POOL, plan_of, raw_pool, report_of, step

L20 = ["ecs.gn8is.2xlarge", "ecs.gn8is.4xlarge"]
UNLISTED = "ecs.gn99.2xlarge"


def of_rule(values, rule):
    return [(found.severity, found.message) for found in findings(values) if found.rule == rule]


class TestMaxGpus:
    def test_all_pools_count_at_their_largest_type(self):
        pools = {"a10": pool([A10[0], "ecs.gn7i-4x.8xlarge"]), "l20": pool(L20), "r": reservation()}
        [(severity, text)] = of_rule(config(None, pools, policy={"maxGpus": 27}), "too-many-gpus")
        assert severity == "error" and "28 GPUs (a10 16, r 8, l20 4), over maxGpus of 27" in text
        assert of_rule(config(None, pools, policy={"maxGpus": 28}), "too-many-gpus") == []

    def test_zero_allows_only_pools_without_gpus(self):
        cpus = pool(["ecs.g7.xlarge", "ecs.g99.xlarge"], cpuOnly=True)
        empty = {"cpu": cpus, "off": pool([UNLISTED], maxNodes=0)}
        assert of_rule(config(None, empty, policy={"maxGpus": 0}), "too-many-gpus") == []
        assert verdicts(findings(config(policy={"maxGpus": 0}))) == {("too-many-gpus", "error", "cluster")}

    def test_joined_policies_keep_the_lower(self):
        limits = [PolicySpec(max_gpus=8), PolicySpec(max_gpus=0), PolicySpec()]
        assert [limits[0].joined(other).max_gpus for other in limits] == [8, 0, 8]

    def test_a_type_whose_gpus_are_unknown_is_a_warning(self):
        values = config(None, {"p": pool([*A10, UNLISTED])}, policy={"maxGpus": 4})
        [(severity, text)] = of_rule(values, "too-many-gpus")
        assert severity == "warning" and UNLISTED in text and "gpuCount" in text

    def test_the_known_types_alone_can_exceed_it(self):
        values = config(None, {"p": pool([*A10, UNLISTED])}, policy={"maxGpus": 3})
        [(severity, text)] = of_rule(values, "too-many-gpus")
        assert severity == "error" and "at least 4 GPUs" in text

    def test_a_faulty_pool_is_not_counted_at_a_guess(self):
        values = config(None, {"p": pool(maxNodes="many")}, policy={"maxGpus": 0})
        assert {found.rule for found in findings(values)} == {"invalid-config"}

    def test_a_program_is_refused_and_its_resources_are_judged_alike(self):
        refused = run_program(GpuEnvironment.from_config, config(policy={"maxGpus": 3}))
        assert refused.rules("error") == {"too-many-gpus"} and not refused.resources
        policy = {"maxGpus": 3, "waivers": [waiver("too-many-gpus", "cluster")]}
        run = run_program(GpuEnvironment.from_config, config(policy=policy))
        assert verdicts(run.findings) == {("too-many-gpus", "waived", "cluster")}


class TestBudget:
    def test_an_unpriced_pool_is_a_warning_that_says_how_to_price_it(self):
        values = config(None, {"l20": pool(L20, maxNodes=600)}, policy={"maxHourlyCost": 100})
        [(severity, text)] = of_rule(values, "over-budget")
        assert severity == "warning"
        assert all(word in text for word in (*L20, "hourlyPrice", "gpupools:instanceTypes", "maxGpus"))

    def test_one_unpriced_type_does_not_hide_the_others_cost(self):
        values = config(None, {"p": pool([*A10, L20[0]], maxNodes=600)}, policy={"maxHourlyCost": 100})
        [(severity, text)] = of_rule(values, "over-budget")
        assert severity == "error" and "at least 6,056" in text

    @pytest.mark.parametrize(
        ("cluster", "entry", "said"), [(CCE, pool(PI2), PI2[1]), (None, reservation(), "reservation")]
    )
    def test_every_cloud_says_what_it_cannot_price(self, cluster, entry, said):
        [(severity, text)] = of_rule(
            config(cluster, {"p": entry}, policy={"maxHourlyCost": 9}), "over-budget"
        )
        assert severity == "warning" and said in text


class TestPrepaid:
    def values(self, types=A10[:1], **term):
        return config(None, {"base": pool(types, minNodes=8, maxNodes=8, prepaid={"months": 12, **term})})

    def test_the_warning_has_the_sum_the_renewal_and_what_a_destroy_leaves(self):
        values = {**self.values(), "gpupools:instanceTypes": {A10[0]: {"hourlyPrice": 10}}}
        assert verdicts(findings(values)) == {("prepaid-term", "warning", "base")}
        text = message(values, "prepaid-term")
        assert "8 nodes for 12 months" in text and "700,800.00 CNY" in text
        assert "renew" in text and "outlive a destroy" in text
        assert [found.message for found in run_program(GpuEnvironment.from_config, values).findings] == [text]

    def test_without_a_price_the_sum_is_unknown(self):
        assert "sum is unknown" in message(self.values(L20[:1]), "prepaid-term")

    def test_without_renewal_the_nodes_stop(self):
        assert "stop when the term ends" in message(self.values(autoRenew=False), "prepaid-term")

    @pytest.mark.parametrize(
        ("kind", "props", "said"),
        [
            (
                POOL,
                raw_pool(instanceChargeType="PrePaid", scalingConfig={}, desiredSize="2", period=3),
                ("2 nodes for 3 months", "stop when"),
            ),
            (
                "huaweicloud:Cce/nodePool:NodePool",
                {
                    "flavorId": PI2[0],
                    "initialNodeCount": 3,
                    "chargingMode": "prePaid",
                    "period": 2,
                    "periodUnit": "year",
                    "autoRenew": "true",
                },
                ("3 nodes for 24 months", "sum is unknown", "They renew"),
            ),
        ],
    )
    def test_a_raw_pool_in_a_review(self, kind, props, said):
        report = report_of(plan_of(step("create", kind, "raw", new=props)))
        [text] = [found.message for found in report.findings if found.rule == "prepaid-term"]
        assert all(part in text for part in said)
