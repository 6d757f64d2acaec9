"""A workload spec, checked, placed, and turned into manifests and facts."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from gpupools.core.base.messages import suggest
from gpupools.core.base.names import normalize_key, slug
from gpupools.core.base.properties import plain
from gpupools.core.catalog.gpu_models import is_among
from gpupools.core.clouds.platform import ClusterContext, Platform
from gpupools.core.clouds.registry import workload_platform
from gpupools.core.clouds.unsupported_keys import refused, with_real_causes
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.rules.rule import Rule
from gpupools.core.scheduling.placement import RESERVATION_KEYS, Placement, is_resized
from gpupools.core.specs.base import keys_of
from gpupools.core.specs.parsing import Parsed, Problem, problem
from gpupools.core.specs.workload import WorkloadSpec
from gpupools.features.pods.manifests import ROLE_NAME, Manifests
from gpupools.features.pods.reading import read_pod
from gpupools.stack.kinds import KINDS

DECLARATION_ORDER = Rule(
    "declaration-order",
    severity="warning",
    scope="config",
    why="In Python, a workload was declared before a pool that it could have used",
    fix="Declare pools first, or name the workload's pools",
)


_MODEL_KEYS = {
    "gpuModels": "gpu_models",
    "preferGpuModels": "prefer_gpu_models",
    "avoidGpuModels": "avoid_gpu_models",
}
_PLACING = {
    normalize_key(key) for key in (*_MODEL_KEYS, *RESERVATION_KEYS, "pool", "gpus", "gpuMemoryGib", "nodes")
}
_PLACING_FIELDS = [name for name in WorkloadSpec.model_fields if normalize_key(name) in _PLACING]
_LONGEST_INDEXED_CRON_JOB = 63 - len("-12345678-99999")


@dataclass(frozen=True)
class DeclaredWorkload:
    manifests: Manifests[Any]
    placement: Placement
    facts: Pod
    objects: list[KubernetesObject]


def _combination_problems(spec: WorkloadSpec) -> Iterator[Problem]:
    given = spec.given()
    for key, value in (("kind", spec.kind), ("image", spec.image)):
        if value is None:
            yield problem(key, "is required, unless sample gives it. Add it.")
    for name, kind in KINDS.items():
        if spec.kind is None or spec.kind == name:
            yield from kind.problems(spec)
            continue
        foreign = set(keys_of(kind.spec).values()) - set(keys_of(KINDS[spec.kind].spec).values())
        for key in (key for key in given if key in foreign):
            yield problem(key, f"applies only to a {name}. Remove it, or change kind.")
    if "gpus" in given and "gpuMemoryGib" in given:
        yield problem("gpuMemoryGib", "cannot go with gpus. Remove one.")
    if "ramRole" in given and "serviceAccount" in given:
        fix = f"Remove one: your own account names its role in the annotation {ROLE_NAME}."
        yield problem("ramRole", f"makes a service account, so cannot go with serviceAccount. {fix}")
    if isinstance(spec.ram_role, str) and not re.fullmatch(r"[-.\w]{1,64}", spec.ram_role):
        yield problem(
            "ramRole", "must be the role's name, not its ARN: up to 64 letters, digits, '.' and '-'."
        )
    for key in (key for key in given if key in _MODEL_KEYS and not spec.gpus):
        yield problem(key, "cannot go with gpus: 0. Remove one.")
    if spec.placement == "manual":
        for key in (key for key in given if key in (*_MODEL_KEYS, *RESERVATION_KEYS)):
            yield problem(key, "would be ignored under placement: manual. Remove one of them.")
    mounts = ["/dev/shm", *(["/scratch"] if spec.scratch else [])]
    for index, volume in enumerate(spec.volumes):
        if volume.mount_path in mounts:
            yield Problem(("volumes", index), f"{volume.mount_path} is mounted already. Choose another path.")
        mounts.append(volume.mount_path)
    for key in spec.overrides.keys() - {"metadata", "spec"}:
        yield Problem(("overrides", key), "is not a field of the manifest. Put it under metadata or spec.")


def own_problems(name: str, parsed: Parsed[WorkloadSpec], secrets: Collection[str]) -> list[Problem]:
    """Those that no cluster or pool could mend."""
    problems = []
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,50}[a-z0-9])?", name):
        fix = f"Did you mean {slug(name)}?" if slug(name)[:1].isalpha() else "Rename it."
        problems.append(problem("", f"a workload's name takes a-z, then up to 51 of a-z, 0-9 and '-'. {fix}"))
    if spec := parsed.spec:
        problems += _combination_problems(spec)
        if spec.schedule and (spec.nodes > 1 or spec.completions) and len(name) > _LONGEST_INDEXED_CRON_JOB:
            fix = f"Shorten it to {_LONGEST_INDEXED_CRON_JOB} characters."
            problems.append(
                problem("", f"with a run's time and an index, its name is too long for a host's. {fix}")
            )
        for variable, value in spec.env.items():
            if len(value.given()) != 1:
                problems.append(Problem(("env", variable), "give one of: a value, secret or secretKeyRef."))
            elif value.secret and value.secret not in secrets:
                # The name is not repeated: it may be the secret itself, pasted in the wrong place.
                fix = (
                    suggest(value.secret, secrets)
                    if secrets
                    else "Add it with pulumi config set --secret --path."
                )
                problems.append(Problem(("env", variable), f"names nothing under gpupools:secrets. {fix}"))
    return with_real_causes(parsed, problems)


def _model_problems(spec: WorkloadSpec, context: ClusterContext) -> Iterator[Problem]:
    models = context.catalog.models
    for key, attribute in _MODEL_KEYS.items():
        for wanted in getattr(spec, attribute):
            if not is_among(wanted, models):
                yield problem(
                    key, f"{wanted[:80]} is not a GPU model that is on record. {suggest(wanted, models)}"
                )


def _system_problems(spec: WorkloadSpec, platform: Platform) -> Iterator[Problem]:
    if spec.ram_role is not None and platform.cloud != "alicloud":
        yield problem("ramRole", "RAM roles are Alibaba Cloud's, and CCE has none. Remove it.")
    if not spec.gpus and not platform.pool_type:
        yield problem(
            "gpus", "a reservation on ACS takes only GPU pods. Use a cpuOnly pool of an ACK cluster."
        )


class Placer:
    """Places workloads on one cluster's pools."""

    def __init__(self, context: ClusterContext, pools: list[Pool], broken: Collection[str] = ()) -> None:
        self.context, self.pools = context, pools
        self._by_name = {pool.name.lower(): pool for pool in pools}
        self._broken = {name.lower() for name in broken}
        self._placements: dict[object, tuple[Platform, Placement]] = {}

    def _place(self, spec: WorkloadSpec, pools: list[Pool]) -> tuple[Platform, Placement]:
        """Many workloads ask for the same, and each answer costs a pass over the pools."""
        request = (is_resized(spec), *attrgetter(*_PLACING_FIELDS)(spec))
        if request not in self._placements:
            platform = workload_platform(spec, pools, self.context)
            own = [pool for pool in pools if pool.platform == platform.name]
            self._placements[request] = platform, platform.place(spec, own, self.context)
        return self._placements[request]

    def place(self, spec: WorkloadSpec) -> Placement:
        """On any pool."""
        return self._place(spec, self.pools)[1]

    def declare(
        self, name: str, spec: WorkloadSpec, *, has_queue: bool = False
    ) -> tuple[DeclaredWorkload | None, list[Problem]]:
        names = [str(pool) for pool in spec.pool]
        spec = spec.model_copy(update={"pool": tuple(names)})
        problems = [
            Problem(
                ("pool", index),
                f"no pool is named {pool[:80]}. {suggest(pool, (p.name for p in self.pools))}",
            )
            for index, pool in enumerate(names)
            if pool.lower() not in self._by_name and pool.lower() not in self._broken
        ]
        named = [self._by_name[pool.lower()] for pool in names if pool.lower() in self._by_name]
        if len({pool.platform for pool in named}) > 1:
            problems.append(problem("pool", "mixes node pools and reservations. Name pools of one sort."))
        platform, placement = self._place(spec, named or self.pools)
        allowed = set(spec.given()) - platform.refused_workload_keys
        problems += refused(spec.given(), allowed, f"on {platform.name.upper()}")
        problems += [*platform.workload_problems(spec), *_system_problems(spec, platform)]
        if platform.pool_type and not self.context.spec.attached:
            problems += _model_problems(spec, self.context)
        if problems or len(named) < len(names) or spec.kind is None:
            return None, problems
        kind, queued = KINDS[spec.kind], has_queue and spec.kind == "job"
        if (
            spec.kind == "job"
            and spec.priority != "normal"
            and not queued
            and any(p.foreign for p in self.pools)
        ):
            fix = f"Have the platform stack give {spec.namespace} gpus, or remove it."
            return None, [problem("priority", f"on another stack's cluster it needs a queue. {fix}")]
        spec, problems = kind.complete(spec, named or self.pools, self.context)
        if problems:
            return None, problems
        placement = replace(self._place(spec, named or self.pools)[1], queued=queued)
        manifests = kind.manifests(name, spec, self.context.region, self.context.spec)
        handwritten = bool(spec.overrides or spec.affinity)
        objects = [
            KubernetesObject(
                name, self.context.key, made["apiVersion"], made["kind"], made, True, handwritten
            )
            for made in plain(manifests.objects(placement))
        ]
        pod = read_pod(name, self.context.key, objects[0].kind, objects[0].manifest, ours=True)
        assert pod is not None
        if placement.impossible and spec.placement == "derived" and not self.context.spec.attached:
            pod = replace(pod, never_placed=(*pod.never_placed, placement.impossible))
        return DeclaredWorkload(manifests, placement, pod, objects), []
