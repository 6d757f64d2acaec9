"""An entry of `gpupools:workloads`, whose kind is known only once it is read."""

from typing import TYPE_CHECKING

from typing_extensions import Unpack

from gpupools.core.specs.deployment import DeploymentSpec
from gpupools.core.specs.job import JobSpec

if TYPE_CHECKING:
    from gpupools.core.specs import arguments


class WorkloadSpec(DeploymentSpec, JobSpec):
    """Takes the keys of every kind, so that another kind's key is refused by name."""

    if TYPE_CHECKING:

        def __init__(self, **fields: Unpack[arguments.WorkloadArgs]) -> None: ...
