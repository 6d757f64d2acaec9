"""The specs of all kinds of workload, and an entry of `gpupools:workloads` whose kind is not yet known."""

from typing import Annotated, Any, Literal

from pydantic import create_model

from gpupools.core.specs.base import field, one_of
from gpupools.core.specs.pod import PodSpec
from gpupools.core.specs.workloads.deployment import DeploymentSpec
from gpupools.core.specs.workloads.job import JobSpec

WORKLOAD_SPECS: dict[str, type[PodSpec]] = {spec.kind_name: spec for spec in (DeploymentSpec, JobSpec)}

_KIND: Any = Annotated[Literal[tuple(WORKLOAD_SPECS)], one_of(*WORKLOAD_SPECS)]
# It has the keys of every kind, for merging defaults, the config reference and the editors' schema.
WorkloadEntry: type[PodSpec] = create_model(
    "WorkloadEntry",
    __base__=tuple(WORKLOAD_SPECS.values()),
    kind=(_KIND | None, field("Required, unless `sample` or `model` gives it.")),
)
