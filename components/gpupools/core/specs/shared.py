"""Defines the arguments of `SharedCluster`."""

from typing import Any

from gpupools.core.specs.base import Spec
from gpupools.core.specs.field_types import Deferred
from gpupools.core.specs.policy import PolicySpec


class SharedClusterSpec(Spec):
    """Another stack's cluster, given by that stack's export and kubeconfig."""

    export: Any
    kubeconfig: Deferred
    policy: PolicySpec | None = None
