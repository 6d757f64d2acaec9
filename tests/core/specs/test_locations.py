"""An address that holds a credential is refused, and no message or export repeats it."""

import json

import pytest

from gpupools import GpuDeployment, SharedCluster
from gpupools.core.base.redaction import shown
from gpupools.stack.export import export_of
from support import CCE, PI2, config, deployment, environment, findings, job, one, pool, update

KEYS = {
    "keda.prometheus.address": lambda text: config(
        {"keda": {"install": True, "prometheus": {"address": text}}}
    ),
    "keda.chart": lambda text: config({"keda": {"chart": text}}),
    "keda.repository": lambda text: config({"keda": {"repository": text, "chart": "keda", "version": "2"}}),
    "keda.imageRegistry": lambda text: config({"keda": {"imageRegistry": text}}),
    "kueue.chart": lambda text: config({"kueue": {"chart": text}}),
    "kueue.image": lambda text: config({"kueue": {"image": text}}),
    "gpuDriverUrl": lambda text: config({**CCE, "gpuDriverUrl": text}, {"p": pool(PI2)}),
}


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "address",
    [
        "u:swordfish@prom",
        "http://u:swordfish@prom",
        "https://swordfish@host/a.run",
        "oci://u:swordfish/2@host/a.run",
        "https://u:a#swordfish@host/a.run",
        "https://u:a swordfish@host/a.run",
        "https://host/a?token=swordfish&f=a.run",
        "https://host/a?Expires=1&Signature=swordfish&f=a.run",
        "https://host/a?key=swordfish&f=a.run",
        f"https://u:swordfish{'h' * 400}@host/a.run",
    ],
    ids=lambda address: address[:44],
)
def test_it_is_refused_and_not_repeated(key, address):
    found = findings(KEYS[key](address))
    assert any(f.severity == "error" and f.message.startswith(f"{key}: holds a user") for f in found)
    assert "swordfish" not in str(found)


@pytest.mark.parametrize(
    ("key", "address"),
    [
        ("keda.prometheus.address", "http://prom.monitoring:9090/api?timeout=5s"),
        ("keda.chart", "https://cdn.example.com/gh/acme/charts@main/keda.tgz"),
        ("kueue.chart", f"oci://registry.example.com:5000/kueue@sha256:{'0a' * 32}"),
        ("gpuDriverUrl", "https://example.com/NVIDIA-Linux-x86_64-570.86.15.run"),
    ],
)
def test_other_addresses_pass(key, address):
    assert findings(KEYS[key](address)) == []


@pytest.mark.parametrize("text", ["u:swordfish@prom", "u:sword/fish@prom", f"u:swordfish{'h' * 400}@prom"])
def test_no_other_refused_value_shows_a_password(text):
    assert "sword" not in shown(text)
    assert "sword" not in str(findings(config(workloads={"w": job(workingDir=text, image=text)})))


def test_a_stored_export_that_has_one_opens_and_the_pods_are_asked_instead():
    export = export_of(environment(config({"keda": {"install": True}})))
    export["cluster"]["keda"]["prometheus"] = {"address": "http://u:swordfish@prom", "podMonitor": False}

    def program():
        cluster = SharedCluster("platform", {"export": {**export, "clusterId": "c1"}, "kubeconfig": "k"})
        scale = {"min": 1, "max": 2, "requestsPerReplica": 8}
        GpuDeployment("w", {"cluster": cluster, **deployment(port=8000, scale=scale)})

    scaled = one(update(program), "ScaledObject").props
    assert {trigger["type"] for trigger in scaled["spec"]["triggers"]} == {"metrics-api"}
    assert "swordfish" not in json.dumps(scaled)
