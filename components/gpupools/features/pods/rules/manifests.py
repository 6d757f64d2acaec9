"""What Kubernetes would refuse, or pass over."""

from itertools import takewhile

from gpupools.core.base.field_path import Path
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.validation.checks import Fault
from gpupools.core.kube.validation.objects import faults_of
from gpupools.core.rules.rule import Found, Reports, rule

# A manifest's field → the workload's config key that fills it.
_CONFIG_KEYS = {"volumeMounts": "volumes", "serviceAccountName": "serviceAccount"}
_SAME_KEYS = "affinity tolerations nodeSelector env backoffLimit ttlSecondsAfterFinished".split()


def _config_key(made: KubernetesObject, path: Path) -> str:
    steps = [str(step) for step in path]
    if made.handwritten and "affinity" not in steps:
        # Lists are merged by name, so an item's index is not the one in the file.
        return ".".join(["overrides", *takewhile(lambda step: not step.isdecimal(), steps)])
    return next((_CONFIG_KEYS.get(step, step) for step in steps if step in (*_CONFIG_KEYS, *_SAME_KEYS)), "")


def _found(made: KubernetesObject, fault: Fault) -> Found:
    key = _config_key(made, fault.place.path)
    return Found(made, f"in the {made.kind}, {fault.place}: {fault.message}", key)


def _faults(facts: Facts, *, certain: bool) -> Reports:
    """Report the faults that the cluster, at its version, surely refuses; or else the others."""
    for made in facts.objects:
        cluster = facts.cluster_of(made)
        minors = (cluster.least_minor, cluster.most_minor) if cluster else (None, None)
        yield from (_found(made, f) for f in faults_of(made) if f.is_certain_in(*minors) == certain)


@rule(
    "invalid-manifest",
    severity="error",
    scope="resource",
    why="The API server would refuse the object, after the cluster is made",
    fix="Correct the field that the message names",
)
def invalid_manifest(facts: Facts) -> Reports:
    return _faults(facts, certain=True)


@rule(
    "doubtful-manifest",
    severity="warning",
    scope="resource",
    why="A field would be dropped, cannot work, or is refused by most clusters",
    fix="Correct the field that the message names",
)
def doubtful_manifest(facts: Facts) -> Reports:
    return _faults(facts, certain=False)
