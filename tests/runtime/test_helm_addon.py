"""When KEDA and Kueue are installed, and what is said of a chart that the region cannot pull."""

import pytest

from support import config, deploy, deployment, environment, findings, verdicts

QUEUE = {"namespaces": {"team": {"gpus": {"a10": 1}}}}
SCALED = {"workloads": {"w": deployment(port=80, scale={"min": 1, "max": 2, "requestsPerReplica": 4})}}
ATTACHED = {
    "existingId": "c1",
    "network": {"vswitchIds": {"cn-hangzhou-j": "vsw-j", "cn-hangzhou-k": "vsw-k"}},
}
CHART, IMAGE = {"chart": "oci://registry.example.com/kueue"}, {"image": "registry.example.com/kueue"}


@pytest.mark.parametrize(
    ("cluster", "sections", "installed"),
    [
        ({}, {}, []),
        ({}, SCALED, ["keda"]),
        ({"keda": {"install": True}}, {}, ["keda"]),
        ({"keda": {"install": False}}, SCALED, []),
        ({}, QUEUE, ["kueue"]),
        ({"kueue": {"install": True}}, {}, []),
        ({"kueue": {"install": False}}, QUEUE, []),
        (ATTACHED, QUEUE, []),
        ({**ATTACHED, "kueue": {"install": True}}, QUEUE, ["kueue"]),
    ],
)
def test_the_rules_see_exactly_the_releases_that_are_registered(cluster, sections, installed):
    values = config(cluster, **sections)
    judged = [obj.manifest["name"] for obj in environment(values).facts.objects if obj.kind == "Release"]
    assert [release.props["name"] for release in deploy(values).of_type("Release")] == judged == installed


@pytest.mark.parametrize(
    ("cluster", "sections", "said"),
    [
        ({}, QUEUE, "kueue's chart and image come from registry.k8s.io"),
        ({"kueue": CHART}, QUEUE, "kueue's image comes from registry.k8s.io"),
        ({"kueue": IMAGE}, QUEUE, "kueue's chart comes from registry.k8s.io"),
        ({"kueue": CHART | IMAGE}, QUEUE, None),
        ({"kueue": {"install": False}}, QUEUE, None),
        ({}, SCALED, None),
        ({"keda": {"imageRegistry": "ghcr.io"}}, SCALED, "keda's image comes from ghcr.io"),
    ],
)
@pytest.mark.slow
def test_a_chart_or_image_abroad_is_a_warning_in_mainland_china(cluster, sections, said):
    values = config(cluster, **sections)
    found = findings(values)
    assert [finding.message.partition(",")[0] for finding in found] == ([said] if said else [])
    assert (
        verdicts(found) == verdicts(deploy(values).findings) <= {("distant-registry", "warning", "cluster")}
    )


def test_elsewhere_the_default_chart_is_no_finding():
    values = config({"zones": ["ap-southeast-1a", "ap-southeast-1b"]}, **QUEUE)
    assert findings({**values, "alicloud:region": "ap-southeast-1"}) == []
