"""Gets a policy pack the stack's config, on engines that no longer put it in the environment."""

import json
import os
from collections.abc import Callable
from typing import Any

from pulumi_policy.policy import _PolicyAnalyzerServicer


def on_stack_config(then: Callable[[], None]) -> None:
    """They send it in a call, before they ask for the policies. pulumi-policy keeps only its tags."""
    servicer: Any = _PolicyAnalyzerServicer
    configure = servicer.ConfigureStack

    def configure_stack(self: Any, request: Any, context: Any) -> Any:
        if "PULUMI_CONFIG" not in os.environ:
            os.environ["PULUMI_CONFIG"] = json.dumps(dict(request.config))
            os.environ["PULUMI_PROJECT"] = request.project
            then()
        return configure(self, request, context)

    servicer.ConfigureStack = configure_stack
