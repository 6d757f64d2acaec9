"""Reads the pod templates of the serving kinds: LeaderWorkerSet, RoleBasedGroup, KServe and Knative."""

from collections.abc import Iterator

from gpupools.core.base.field_path import Field
from gpupools.core.base.merging import merge
from gpupools.core.base.properties import UNKNOWN, Properties, to_int
from gpupools.core.kube.pod_templates.template import PodTemplate, count_at, template_at, times

# The keys under which a KServe component has a container of its own.
_KSERVE_SERVERS = (
    "model sklearn xgboost tensorflow pytorch triton onnx huggingface pmml lightgbm paddle art".split()
)


def _in_groups(template: Field, groups: Field, each: int | None, role: str) -> PodTemplate:
    """Return the PodTemplate for pods that run in groups, where a group works only if all its pods run.

    `groups` is the field that holds the number of groups, and `each` is this template's pods per group.
    """
    count = count_at(groups)
    return template_at(
        template, groups, role=role, replicas=times(count, each), least=each or 0, together=count == 1
    )


def leader_worker_set(root: Field) -> Iterator[PodTemplate]:
    """Yield a LeaderWorkerSet's leader template, if it has a separate one, and then its worker template."""
    groups, group = root["spec"]["replicas"], root["spec"]["leaderWorkerTemplate"]
    workers = count_at(group["size"])
    if group["leaderTemplate"]:
        yield _in_groups(group["leaderTemplate"], groups, 1, "leader")
        workers = workers and workers - 1
    yield _in_groups(group["workerTemplate"], groups, workers, "worker")


def _role_template(spec: Field, role: Field, holder: Field, size: Field, name: str) -> PodTemplate:
    """Return the pod template of one role of a RoleBasedGroup, following a `templateRef` if there is one.

    `spec` is the RoleBasedGroup's spec. `holder` is the field that has the `template` or `templateRef`: the
    role itself, its pattern or one of its components. `size` holds the pods per replica of the role.
    """
    each = count_at(size)
    found = _in_groups(holder["template"], role["replicas"], each, name)
    # Roles start on their own, unless the group asks for gang scheduling.
    found.facts["together"] = bool(spec["podGroupPolicy"])
    reference = holder["templateRef"]
    for shared in spec["roleTemplates"]:
        if reference and shared["name"].value == reference["name"].value:
            patch = reference["patch"].value or role["templatePatch"].value or {}
            return PodTemplate(shared["template"], merge(shared["template"].value, patch), found.facts)
    return found


def role_based_group(root: Field) -> Iterator[PodTemplate]:
    """Yield the pod templates of a RoleBasedGroup's roles.

    In v1alpha1 the template is directly in the role. In v1alpha2 it is under a field of the role such as
    `standalonePattern` or `leaderWorkerPattern`.
    """
    spec = root["spec"]
    for role in spec["roles"]:
        name = role["name"].text
        if pattern := role["leaderWorkerPattern"] or role["standalonePattern"]:
            yield _role_template(spec, role, pattern, pattern["size"], name)
        elif components := role["customComponentsPattern"]["components"]:
            for component in components:
                yield _role_template(
                    spec, role, component, component["size"], f"{name}/{component['name'].text}"
                )
        else:
            yield _role_template(spec, role, role, role["leaderWorkerSet"]["size"], name)


def _kserve_template(component: Field) -> Properties | str:
    """Convert a component of a KServe InferenceService, such as its predictor, to a standard pod template.

    A component is a pod spec that also holds the pod's labels and annotations, and has the model server's
    container under a key such as `model`. An UNKNOWN component gives UNKNOWN.
    """
    if not isinstance(component.value, dict):
        return UNKNOWN if component.is_unknown else {}
    servers = [component[key].value for key in _KSERVE_SERVERS if component[key]]
    spec = {
        key: value for key, value in component.value.items() if key not in (*_KSERVE_SERVERS, "workerSpec")
    }
    spec["containers"] = [*servers, *(container.value for container in component["containers"])]
    runtime = component["model"]["runtime"]
    if runtime and not runtime.text.startswith("kserve-") and not component["tolerations"]:
        spec["tolerations"] = UNKNOWN  # A custom ServingRuntime in the cluster may add tolerations.
    return {"metadata": {key: component[key].value for key in ("labels", "annotations")}, "spec": spec}


def inference_service(root: Field) -> Iterator[PodTemplate]:
    """Yield a template for each component of an InferenceService, and for a predictor's workers."""
    workers = root["spec"]["predictor"]["workerSpec"]
    for role in ("predictor", "transformer", "explainer"):
        component = root["spec"][role]
        facts = template_at(
            component, component["minReplicas"], role=role, most=component["maxReplicas"].integer
        ).facts
        facts["together"] = role == "predictor" and isinstance(workers.value, dict)
        yield PodTemplate(component, _kserve_template(component), facts)
    if isinstance(workers.value, dict):
        stages = count_at(workers["pipelineParallelSize"], 2)
        # The predictor is the first stage.
        facts = template_at(workers, workers["pipelineParallelSize"], replicas=stages and stages - 1).facts
        yield PodTemplate(workers, _kserve_template(workers), {**facts, "role": "worker", "together": True})


def knative_service(root: Field) -> Iterator[PodTemplate]:
    """Yield a Knative Service's pod template, with pod counts from its min- and max-scale annotations."""
    template = root["spec"]["template"]
    annotations = template["metadata"]["annotations"]
    floor, ceiling = (
        annotations[f"autoscaling.knative.dev/{bound}-scale"]
        or annotations[f"autoscaling.knative.dev/{bound}Scale"]
        for bound in ("min", "max")
    )
    least, most = (to_int(bound.text[:9]) if bound.text.isdecimal() else None for bound in (floor, ceiling))
    yield template_at(
        template, floor, kind="KnativeService", replicas=least if floor else 0, most=most or None
    )
