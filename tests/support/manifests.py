"""Valid manifests that use many fields, and seeded random edits that may make them invalid."""

import copy
import json

import yaml

from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.validation.objects import faults_of
from support import ROOT

SOUND = yaml.safe_load((ROOT / "tests" / "support" / "manifests.yaml").read_text())["objects"]

NUMBERS = [-1, 0, 1, 2, 7, 101, 600, 70000, 2**31, 2**40, 1.5]
TEXTS = [
    *("", "x", "Xy", "a b", "a_b", "a.b", "a/b", "/a", "../a", "-a", "8080", "0%", "50%", "150%", "a" * 64),
    *("1Gi", "1GB", "500m", "-1", "None", "Always", "Never", "OnFailure", "Exists", "In", "Gt", "Recreate"),
    *("NoExecute", "UDP", "NodePort", "LoadBalancer", "ExternalName", "Indexed", "main", "data", "http"),
]
MISFITS = [True, False, "x", 3, [], {}, ["x"], {"x": "y"}]


def faults(manifest, *, ours=True, kind=None):
    """Return what validation finds in a manifest."""
    obj = KubernetesObject("w", None, manifest["apiVersion"], kind or manifest["kind"], manifest, ours)
    return faults_of(obj)


def slots(value):
    """Yield the (map or list, key or index) of every value inside a value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def sound(kind):
    """Return a fresh copy of the valid manifest of a kind."""
    # Through text, so that YAML's aliases become separate copies.
    return json.loads(json.dumps(next(m for m in SOUND if m["kind"] == kind)))


def damage(rng, manifest):
    """Make one random edit in place, and return a description of it."""
    holder, key = rng.choice(
        [*slots(manifest["metadata"]), *slots(manifest.get("spec", manifest.get("data")))]
    )
    old, roll = holder[key], rng.random()
    if roll < 0.2:
        del holder[key]
        return f"removed {key}"
    if roll < 0.27 and isinstance(holder, list):
        holder.append(copy.deepcopy(old))
        return f"repeated {old}"
    if roll < 0.27:
        holder[new := key + rng.choice(["s", " x", "/"])] = holder.pop(key)
        return f"{key} became {new}"
    choices = (
        MISFITS if roll < 0.37 else NUMBERS if type(old) is int else TEXTS if type(old) is str else MISFITS
    )
    holder[key] = copy.deepcopy(rng.choice(choices))
    return f"{key}: {old!r:.60} became {holder[key]!r}"
