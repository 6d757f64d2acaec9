"""Every use of a private part of Pulumi's SDKs. If an upgrade of them breaks gpupools, look here first."""

import json
import os
import traceback
from collections.abc import Callable
from typing import Any

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.config import CONFIG, get_config_env, is_config_secret
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.settings import ROOT, get_monitor, monitor_supports_feature

from gpupools.core.base.properties import Properties


def all_config() -> tuple[dict[str, Any], list[str]]:
    """Return the stack's whole config, and which of its keys are secret. `pulumi.Config` cannot list keys."""
    values = {**get_config_env(), **CONFIG.get()}
    return values, list(filter(is_config_secret, values))


def unfinished_step() -> object | None:
    """Return None if the user's program has ended, or else an object that stands for where it is now.

    The object is the stack frame of a blocking look-up such as `get_zones()`, or else the root stack
    resource. A caller that gets the same object twice has seen no progress.

    The root stack registers its outputs when the program ends, the function given to `pulumi.run` included.
    Under mocks it has done so from the start, so a blocking look-up is the only sign of a running program.
    """
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is pulumi.runtime.invoke.__code__:
            return frame
    stack = pulumi.runtime.get_root_resource()
    return None if getattr(stack, "_outputs_registered", True) else stack


def has_engine() -> bool:
    """Return whether a real engine runs the program, and not Pulumi's mocks."""
    return not isinstance(get_monitor(), MockMonitor | None)


def updates_on_import() -> bool:
    """Return whether the engine can import a resource and change it in one update, as it can from 3.174.

    A program cannot ask for the engine's version. Resource hooks came later, and are the nearest sign.
    """
    return monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_RESOURCE_HOOKS)


def stack_resource_outputs(stack: str) -> Properties | None:
    """Ask the engine for the type and outputs of each resource of a stack, by URN.

    Return None if there is no engine and the mocks give no answer.
    """
    if (monitor := get_monitor()) is None:
        return None
    # Not through the SDK's invoke, which would turn each reference in the state into a resource.
    request = resource_pb2.ResourceInvokeRequest(tok="pulumi:pulumi:readStackResourceOutputs")
    request.args.update({"stackName": stack})
    answer = MessageToDict(getattr(monitor.Invoke(request), "return"))
    outputs: Properties | None = answer.get("outputs", {} if has_engine() else None)
    return outputs


def on_policy_config(then: Callable[[], None]) -> None:
    """Arrange for a policy pack to receive the stack's config, and for `then` to be called when it has.

    Older engines put the config in environment variables. Newer ones send it in a `ConfigureStack` call,
    before they ask for the policies, and pulumi-policy keeps only the tags from that call. So this patches
    the call's handler to set the same variables.
    """
    from pulumi_policy.policy import _PolicyAnalyzerServicer

    servicer: Any = _PolicyAnalyzerServicer
    configure = servicer.ConfigureStack

    def configure_stack(self: Any, request: Any, context: Any) -> Any:
        if "PULUMI_CONFIG" not in os.environ:
            os.environ["PULUMI_CONFIG"] = json.dumps(dict(request.config))
            os.environ["PULUMI_PROJECT"] = request.project
            then()
        return configure(self, request, context)

    servicer.ConfigureStack = configure_stack


class _RecordingMonitor(MockMonitor):
    def __init__(self, mocks: pulumi.runtime.Mocks, record: Callable[[str, Any], None]) -> None:
        super().__init__(mocks)
        self._record = record

    def make_urn(self, parent: str, type_: str, name: str) -> str:
        """Return a URN with every ancestor's type, as the engine does. Mocks keep only the parent's."""
        above = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
        return (
            f"urn:pulumi:test::test::{'' if above == 'pulumi:pulumi:Stack' else above + '$'}{type_}::{name}"
        )

    def RegisterResource(self, request: Any) -> Any:
        self._record(self.make_urn(request.parent, request.type, request.name), request)
        return super().RegisterResource(request)  # type: ignore[no-untyped-call]


def start_mocked_stack(
    mocks: pulumi.runtime.Mocks, record: Callable[[str, Any], None], *, preview: bool
) -> None:
    """Set mocks on a fresh root stack. `record` gets the URN and the request of each registration."""
    ROOT.set(None)
    pulumi.runtime.set_mocks(mocks, "test", "test", preview, monitor=_RecordingMonitor(mocks, record))
