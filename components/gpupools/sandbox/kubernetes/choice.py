"""Chooses between the real Kubernetes provider and its stand-in, for each stack."""

import os
import re
import shutil
from importlib.metadata import version
from pathlib import Path

from gpupools.core.base.properties import Properties
from gpupools.sandbox import SandboxError
from gpupools.sandbox.state import SandboxState

REAL, STAND_IN = "real", "stand-in"
_PROGRAM = "pulumi-resource-kubernetes"


def install_command() -> str:
    """Return the command that installs the real provider, at the version of the Python SDK."""
    return f"gpupools sandbox pulumi plugin install resource kubernetes {version('pulumi-kubernetes')}"


def needs_real(what: str) -> SandboxError:
    """Return the error to raise when the stand-in is asked for `what`, which needs the real provider."""
    return SandboxError(
        f"{what} needs the real Kubernetes provider, and this stack runs on the stand-in. "
        f"Get the plugin with `{install_command()}`. A stack that is already up keeps the stand-in "
        "until it is destroyed."
    )


def find_real(state: SandboxState) -> Path | None:
    """Return the path of the real Kubernetes provider's program, or None if it is not installed.

    A program on PATH wins. Otherwise this is the newest plugin in the user's or the sandbox's PULUMI_HOME.
    Only 4.x plugins count, since the Python SDK needs that major version.
    """
    if found := shutil.which(_PROGRAM):
        return Path(found).absolute()
    installed = {}
    for home in (Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi"), state.home):
        for program in home.glob(f"plugins/resource-kubernetes-v4.*/{_PROGRAM}"):
            # Pulumi leaves this marker beside a download that did not finish.
            if not Path(f"{program.parent}.partial").exists():
                installed[tuple(map(int, re.findall(r"\d+", program.parent.name)))] = program.absolute()
    return installed[max(installed)] if installed else None


def choose_provider(
    state: SandboxState, stack: str, record: Properties, requested: str | None
) -> Path | None:
    """Return the path of the real Kubernetes provider, or None if the stack is to use the stand-in.

    `requested` is "real", "stand-in", or None for the real provider if it is installed. The choice is stored
    in `record`, the stack's entry in sandbox.json. A stack that already has Kubernetes resources keeps its
    provider, since neither provider can read the state that the other wrote.
    """
    is_up = any(r["type"].startswith("kubernetes:") for s in state.stack_resources(stack) for r in s)
    kept = record.get("kubernetes", STAND_IN) if is_up else None
    if kept and requested not in (None, kept):
        raise SandboxError(
            f"{stack} came up on the {kept} provider, and keeps it. Destroy it, or use another --state."
        )
    kind = kept or requested
    program = None if kind == STAND_IN else find_real(state)
    if kind == REAL and program is None:
        raise SandboxError(
            f"{stack} needs the real Kubernetes provider, which is neither on PATH nor installed. "
            f"Get it with `{install_command()}`."
        )
    record["kubernetes"] = REAL if program else STAND_IN
    return program
