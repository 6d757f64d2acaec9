"""Lists the sections of a stack's config, which are its top-level keys, such as `gpupools:pools`.

The reading of config, the JSON Schema and the config reference all use this one table.
"""

from typing import NamedTuple

from gpupools.core.specs.account import AccountSpec
from gpupools.core.specs.base import Spec
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.language_model import LanguageModelSpec
from gpupools.core.specs.namespace import NamespaceSpec
from gpupools.core.specs.policy import InstanceTypeSpec, PolicySpec
from gpupools.core.specs.pool import PoolSpec
from gpupools.core.specs.storage import StorageSpec
from gpupools.core.specs.workloads import WorkloadEntry


class Section(NamedTuple):
    """Describes one top-level key, such as `gpupools:pools`."""

    spec: type[Spec] | None  # None where the values are not specs.
    by: str | None = None  # If the section is a map of entries, what their keys are, such as "name".
    # True if the section declares resources. Other sections are settings, which also apply to the components
    # that a program constructs itself.
    creates: bool = False


ACCOUNT = "account"
SECTIONS = {
    "cluster": Section(ClusterSpec, creates=True),
    "pools": Section(PoolSpec, "name", creates=True),
    "namespaces": Section(NamespaceSpec, "name", creates=True),
    "storage": Section(StorageSpec, "name", creates=True),
    "workloads": Section(WorkloadEntry, "name", creates=True),
    "secrets": Section(None, "name"),
    "policy": Section(PolicySpec),
    "instanceTypes": Section(InstanceTypeSpec, "type"),
    "models": Section(LanguageModelSpec, "model"),
    ACCOUNT: Section(AccountSpec, creates=True),
}
