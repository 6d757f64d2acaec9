"""Reads what the running stack's state held before this update, which Pulumi's SDK does not offer."""

import json
import os
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor

import pulumi

from gpupools.core.base.properties import Properties, items_at
from gpupools.core.base.wire import decoded
from gpupools.runtime.program import once_per_stack
from gpupools.runtime.pulumi_compat import has_engine, stack_resource_outputs
from gpupools.stack.notes import TOKEN
from gpupools.stack.previous_state import StoredCluster, StoredResource

Resources = dict[str, Properties]  # By URN, as `pulumi stack export` has each, with secrets unknown.


def _stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def _export_command() -> list[str]:
    return ["pulumi", "stack", "export", "--non-interactive", "--stack", _stack_name()]


@once_per_stack
def start_reading_state() -> "Future[bytes] | None":
    """Start `pulumi stack export` in the background, so that it runs while the providers' SDKs load."""
    if not has_engine():
        return None
    quiet = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    return ThreadPoolExecutor(1).submit(
        subprocess.check_output, _export_command(), stderr=subprocess.DEVNULL, env=quiet, timeout=120
    )


def _exported() -> Resources | None:
    if (running := start_reading_state()) is None:
        return None
    try:
        export = json.loads(running.result())
    except (OSError, ValueError, subprocess.SubprocessError):
        pulumi.log.warn(
            f"unchecked [unsafe-update] cluster: `{' '.join(_export_command())}` failed, so this update "
            "is not compared with the state. Put pulumi on the PATH, and log in to the stack's backend."
        )
        return None
    # A resource marked `delete` is what a failed replacement left behind, under the URN of its successor.
    resources = (entry for entry in items_at(export, "deployment", "resources") if not entry.get("delete"))
    return {entry["urn"]: {"outputs": {}, **decoded(entry, secrets=False)} for entry in resources}


@once_per_stack
def previous_state() -> Resources | None:
    """Return the resources in the stack's state, by URN, or None under mocks or if it cannot be read.

    The state is read only once in each run.
    """
    return _exported()


@once_per_stack
def _clusters() -> dict[str, StoredCluster]:
    return {}


def stored_cluster(key: str) -> StoredCluster:
    """Return what the state holds of one cluster and its components. It is empty where there is no state."""
    if key not in _clusters():
        _clusters()[key] = StoredCluster(previous_state() or {}, key)
    return _clusters()[key]


def stored_children(type_name: str, resource_name: str) -> list[StoredResource]:
    """Return the children that the state has for one of our components. Raise if it cannot be read."""
    if (state := previous_state()) is None and has_engine():
        raise pulumi.RunError(
            f"{type_name} needs the stack's state, and `{' '.join(_export_command())}` failed. "
            "Put pulumi on the PATH, and log in to the stack's backend."
        )
    parent = f"{TOKEN}{type_name}::{resource_name}"
    entries = (state or {}).items()
    return [
        StoredResource.of(urn, entry) for urn, entry in entries if entry.get("parent", "").endswith(parent)
    ]


def required_state() -> Resources | None:
    """Return the stack's resources by URN, for a caller that must not go on without them.

    If `pulumi stack export` gave no state, ask the engine or the mocks, which give only each resource's type
    and outputs. Return None if the mocks give no answer.
    """
    if (state := previous_state()) is not None:
        return state
    try:
        entries = stack_resource_outputs(_stack_name())
    except Exception as error:
        cause = error.details() if hasattr(error, "details") else error
        raise pulumi.RunError(f"the state of {_stack_name()} cannot be read: {cause}") from None
    if entries is None:
        return None
    return {urn: {"outputs": {}, **decoded(entry, secrets=False)} for urn, entry in entries.items()}
