"""Reads what the running stack's state held before this update, which Pulumi's SDK does not offer."""

import json
import os
import subprocess

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.settings import get_monitor, monitor_supports_feature

from gpupools.core.base.properties import Properties, items_at
from gpupools.core.base.wire import decoded
from gpupools.runtime.component import once_per_stack

State = dict[str, Properties]  # By URN, as `pulumi stack export` has each resource, with secrets unknown.

_TOKEN = "pulumi:pulumi:readStackResourceOutputs"


def _stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def is_mocked() -> bool:
    return isinstance(get_monitor(), MockMonitor | None)


def _exported() -> State | None:
    if is_mocked():
        return None
    command = ["pulumi", "stack", "export", "--non-interactive", "--stack", _stack_name()]
    quiet = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    try:
        export = json.loads(
            subprocess.check_output(command, stderr=subprocess.DEVNULL, env=quiet, timeout=120)
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        pulumi.log.warn(
            f"unchecked [unsafe-update] cluster: `{' '.join(command)}` failed, so this update is not "
            "compared with the state. Put pulumi on the PATH, and log in to the stack's backend."
        )
        return None
    # A resource marked `delete` is what a failed replacement left behind, under the URN of its successor.
    resources = (entry for entry in items_at(export, "deployment", "resources") if not entry.get("delete"))
    return {entry["urn"]: {"outputs": {}, **decoded(entry, secrets=False)} for entry in resources}


@once_per_stack
def previous_state() -> State | None:
    """Return the state, read once for each run. It is None under mocks, and where it cannot be read."""
    return _exported()


def state_for_adoption() -> State | None:
    """Return the state, or else the types and outputs that the engine or the mocks give, if any."""
    monitor = get_monitor()
    if (state := previous_state()) is not None or monitor is None:
        return state
    # Not through the SDK's invoke, which would turn each reference in the state into a resource.
    request = resource_pb2.ResourceInvokeRequest(tok=_TOKEN)
    request.args.update({"stackName": _stack_name()})
    try:
        answer = MessageToDict(getattr(monitor.Invoke(request), "return"))
    except Exception as error:
        cause = error.details() if hasattr(error, "details") else error
        raise pulumi.RunError(f"adopt: the state of {_stack_name()} cannot be read: {cause}") from None
    if is_mocked() and "outputs" not in answer:
        return None
    entries = answer.get("outputs", {}).items()
    return {urn: {"outputs": {}, **decoded(entry, secrets=False)} for urn, entry in entries}


def updates_on_import() -> bool:
    """From 3.174 an import may differ from the resource. Hooks, which came later, are the nearest sign."""
    return monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_RESOURCE_HOOKS)
