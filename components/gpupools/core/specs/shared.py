"""Another stack's cluster."""

from typing import Any

from gpupools.core.specs.base import Deferred, Spec
from gpupools.core.specs.policy import PolicySpec


class SharedClusterSpec(Spec):
    export: Any
    kubeconfig: Deferred
    policy: PolicySpec | None = None
