"""Keeps the sandbox's state in a private folder, which one command at a time may use."""

import fcntl
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpupools.core.base.properties import Properties
from gpupools.sandbox import SandboxError, remark

FORMAT = 1
_FIX = "Give --state an empty folder."
# The sandbox writes or deletes within these, so a link would take that outside the folder.
_OWN_NAMES = ("sandbox.json", "lock", "backend", "home", "projects", "clusters")


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def write_private(path: Path, text: str) -> None:
    """Write `text` to a file atomically, so that only the file's owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    with os.fdopen(os.open(_draft_of(path), flags, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
    _draft_of(path).replace(path)


def _check_state(record: Path) -> None:
    """Raise unless the file `record` holds sandbox state in a format that this version can read.

    The name sandbox.json alone proves nothing, since the user may have a file of that name.
    """
    try:
        data = json.loads(record.read_bytes())
    except (ValueError, IsADirectoryError):
        data = None
    match data:
        case {"format": int(number)} if number > FORMAT:
            raise SandboxError(
                f"{record.parent} was written by a newer gpupools. Upgrade, or use another --state."
            )
        case {"format": int(), "passphrase": str(), "resources": dict(), "stacks": dict()}:
            return
    raise SandboxError(f"{record} is not a sandbox's state, or is damaged. {_FIX}")


def _check_or_start(folder: Path) -> None:
    """Raise unless a folder holds sandbox state or is empty. If it is empty, write a blank sandbox.json."""
    record = folder / "sandbox.json"
    for name in _OWN_NAMES:
        if (folder / name).is_symlink():
            raise SandboxError(f"{folder / name} is a symbolic link, which the sandbox never makes. {_FIX}")
    if record.exists():
        _check_state(record)
    elif others := sorted(set(folder.iterdir()) - {_draft_of(record)}):
        raise SandboxError(f"{folder} holds other files, such as {others[0].name}. {_FIX}")
    else:
        blank = {"format": FORMAT, "passphrase": secrets.token_hex(16), "resources": {}, "stacks": {}}
        write_private(record, json.dumps(blank))


def _claim(folder: Path) -> None:
    """Set up a folder for the sandbox's state, private to its owner and ignored by git.

    If the folder holds something else, raise and change nothing.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise SandboxError(f"{folder} is not a folder. {_FIX}") from None
    # Two first commands may start together, and no lock file may be made until the folder is ours.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _check_or_start(folder)
        folder.chmod(0o700)
        if not os.path.lexists(folder / ".gitignore"):
            write_private(folder / ".gitignore", "*\n")
    finally:
        os.close(descriptor)


class SandboxState:
    """The sandbox's state folder, locked for one command.

    `data` is the content of sandbox.json: the stacks' `passphrase`, the simulated account's `resources`, an
    entry for each of the `stacks`, the name of the stack `last` used, and what drills have changed: the zones
    and instance types that are `soldOut`, the limits of `quotas`, whether it is a `newAccount`, and how often
    the `credentials` were rotated.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.absolute()
        _claim(folder)
        self.lock = (folder / "lock").open("a")
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            remark(f"waiting for another command that uses {folder}")
            fcntl.flock(self.lock, fcntl.LOCK_EX)
        self.data: Properties = self._read(folder / "sandbox.json")
        self.backend.mkdir(exist_ok=True)
        self._recover()
        self.save()

    @property
    def backend(self) -> Path:
        """Return the folder of Pulumi's file backend."""
        return self.folder / "backend"

    @property
    def home(self) -> Path:
        """Return the engine's PULUMI_HOME."""
        return self.folder / "home"

    def _read(self, path: Path) -> Any:
        try:
            return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None
        except ValueError:
            raise SandboxError(f"{path} is damaged. Delete {self.folder} to start again.") from None

    def save(self) -> None:
        """Write `data` to sandbox.json."""
        write_private(self.folder / "sandbox.json", json.dumps(self.data, indent=1))

    def checkpoint_path(self, project: str, stack: str) -> Path:
        """Return the file in which Pulumi keeps a stack's state."""
        return self.backend / ".pulumi" / "stacks" / project / f"{stack}.json"

    def _checkpoints(self) -> Iterator[tuple[Path, Properties]]:
        for path in sorted(self.backend.glob(".pulumi/stacks/*/*.json")):
            # The engine may remove a stack meanwhile.
            if content := self._read(path):
                yield path, content

    def stack_resources(self, only: str | None = None) -> Iterator[list[Properties]]:
        """Yield one list per stack of the resources in Pulumi's state.

        `only`, written as "project/stack", limits the result to that stack.
        """
        for path, content in self._checkpoints():
            if only in (None, f"{path.parent.name}/{path.stem}"):
                yield (content["checkpoint"].get("latest") or {}).get("resources") or []

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Keep the ids of the account's existing resources in sandbox.json while the `with` block lasts.

        If this command is killed, the next command uses them to tell which resources the update created.
        """
        self.data["beforeUpdate"] = list(self.data["resources"])
        self.save()
        yield
        del self.data["beforeUpdate"]
        self.save()

    def _recover(self) -> None:
        """Clean up after a killed update, as an operator would.

        Remove Pulumi's locks and pending operations, and delete the cloud resources that the update created
        but Pulumi never recorded.
        """
        shutil.rmtree(self.backend / ".pulumi" / "locks", ignore_errors=True)
        # Pulumi writes these optional sidecars in place, and cannot open a file whose sidecar is torn.
        for sidecar in self.backend.rglob("*.attrs"):
            sidecar.unlink()
        records = self.data["resources"]
        # An engine that outlives its providers for a moment takes their last creations for failures.
        doubtful = records.keys() - self.data.pop("beforeUpdate", records)
        recorded: set[str] = set()
        for path, content in self._checkpoints():
            latest = content["checkpoint"].get("latest") or {}
            recorded.update(resource.get("id") for resource in latest.get("resources") or [])
            if not (pending := latest.pop("pending_operations", None)):
                continue
            remark(
                f"the last update of {path.stem} was killed; clearing {len(pending)} unfinished operations"
            )
            creating = {entry["resource"]["urn"] for entry in pending if entry["type"] == "creating"}
            doubtful |= {key for key, record in records.items() if record["urn"] in creating}
            write_private(path, json.dumps(content))
        for key in doubtful - recorded:
            del records[key]
