"""What only the config says of a cluster reaches the pack and the review through its note."""

import pytest

from gpupools import GpuJob, SharedCluster
from gpupools.stack.export import export_of
from support import ZONES, config, deploy, environment, findings, job, pool, update, verdicts
from support.credentials import SETTINGS
from support.plans import plan_between, report_of

ONE_ZONE = {"p": pool(zones=ZONES[:1])}
READER = job(volumes=[{"claim": "data", "mountPath": "/data"}])
UNCHECKED = ("unmountable-claim", "unchecked", "w")


@pytest.mark.parametrize(("values", "target", "place"), SETTINGS)
def test_a_review_reports_a_credential_in_overrides_or_values(values, target, place):
    found = report_of(plan_between(config(), values)).findings
    assert [(f.target, f.message.split()[0]) for f in found if f.rule == "plain-secret"] == [(target, place)]


def test_the_resources_show_a_volume_in_an_unknown_zone():
    values = config(None, ONE_ZONE, {"w": READER})
    assert UNCHECKED in verdicts(deploy(values).findings) == verdicts(findings(values))


def test_so_do_those_of_a_teams_stack():
    export = {**export_of(environment(config(None, ONE_ZONE))), "clusterId": "c1"}

    def program():
        GpuJob("w", {"cluster": SharedCluster("platform", {"export": export, "kubeconfig": "k"}), **READER})

    assert UNCHECKED in verdicts(update(program).findings)
