"""Finds and reads Pulumi's project and stack files, and tells the file and line of a config key."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gpupools.core.base.messages import listing, nearest
from gpupools.core.base.names import normalize_key
from gpupools.core.base.redaction import shown_key
from gpupools.core.specs.parsing import KeyPath, Problem
from gpupools.core.stackfile.config import NAMESPACE, StackConfig, stack_config
from gpupools.core.stackfile.defaults import DEFAULTS
from gpupools.core.stackfile.yaml_reader import MAX_BYTES, Located, LocatedList, YamlError, read_yaml

# In the engine's order, which decides between two project files in one folder.
SUFFIXES = (".json", ".yaml", ".yml")
PROJECT_FILES = [f"Pulumi{suffix}" for suffix in SUFFIXES]


class FileError(Exception):
    """An error at one line of a project or stack file, which Pulumi would refuse or would misread.

    It is raised if the file cannot be used at all, and otherwise collected in a list of `faults`.
    """

    def __init__(self, file: Path, line: int, message: str) -> None:
        super().__init__(f"{file}:{line}: {message}")
        self.file, self.line, self.message = file, line, message


def start_of(path: Path) -> bytes:
    """Return the first `MAX_BYTES` + 1 bytes of a file: all of it, or enough to show that it is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def stack_named_by(path: Path) -> str | None:
    """Return the stack's name in a file name: "dev" for Pulumi.dev.yaml, Pulumi.dev.yml or Pulumi.dev.json.

    Return None if the name is not that of a stack file.
    """
    prefix, _, stack = path.stem.partition(".")
    is_stack = prefix == "Pulumi" and path.suffix in SUFFIXES and not stack.endswith(".deploy")
    return stack if is_stack and stack else None


@dataclass
class PulumiFile:
    """One parsed project or stack file."""

    path: Path
    content: Located
    faults: list[FileError]  # Keys that are given twice.
    is_empty: bool = False

    @classmethod
    def read(cls, path: Path) -> "PulumiFile":
        """Read and parse the file at a path."""
        return cls.parse(path, start_of(path))

    @classmethod
    def parse(cls, path: Path, text: bytes) -> "PulumiFile":
        """Parse a file's bytes, or raise a FileError if they are not YAML of the right shape."""
        try:
            document = read_yaml(text)
        except YamlError as error:
            raise FileError(path, error.line, str(error)) from None
        content = Located() if document.value is None else document.value
        if not isinstance(content, Located):
            raise FileError(path, 1, "must be a map. Start it with config:, and indent the keys below that.")
        if not isinstance(content.get("config") or {}, dict):
            raise FileError(path, content.lines["config"], "config must be a map of keys to values.")
        duplicates = [
            FileError(path, n, f"{shown_key(str(keys[-1]))} is given twice. Remove one.")
            for keys, n in document.duplicates
        ]
        return cls(path, content, duplicates, is_empty=document.value is None)

    @property
    def config(self) -> Located:
        """Return the file's `config` map, which is empty if it has none."""
        return self.content.get("config") or Located()


@dataclass
class Project:
    """A Pulumi project, as its Pulumi.yaml describes it."""

    file: PulumiFile

    @classmethod
    def find(cls, start: Path) -> "Project | None":
        """Return the nearest project at or above a folder, as the engine finds it, or None."""
        start = start.absolute()
        files = (folder / name for folder in (start, *start.parents) for name in PROJECT_FILES)
        found = next((file for file in files if file.is_file()), None)
        return cls(PulumiFile.read(found)) if found else None

    @property
    def name(self) -> str:
        """Return the project's name, which is the namespace of config keys that have none."""
        return str(self.file.content.get("name", ""))

    @property
    def root(self) -> Path:
        """Return the folder that holds the project's file."""
        return self.file.path.parent

    @property
    def main(self) -> Path:
        """Return the path of the project's program."""
        return self.root / str(self.file.content.get("main") or "")

    @property
    def stack_folder(self) -> Path:
        """Return the folder in which Pulumi looks for stack files."""
        return self.root / str(self.file.content.get("stackConfigDir") or "")

    def stack_files(self) -> dict[str, Path]:
        """Return the stack files that Pulumi reads, by stack name."""
        files = sorted(self.stack_folder.glob(f"Pulumi.*{self.file.path.suffix}"))
        return {stack: file for file in files if (stack := stack_named_by(file))}

    def ignored_files(self) -> dict[Path, Path]:
        """Return the project and stack files that Pulumi ignores for having the wrong suffix or folder.

        Each is mapped to the path that Pulumi reads instead, as in {Pulumi.dev.yml: Pulumi.dev.yaml}.
        """
        ignored = {}
        for file in sorted({*self.root.glob("Pulumi.*"), *self.stack_folder.glob("Pulumi.*")}):
            if stack := stack_named_by(file):
                ignored[file] = self.stack_folder / f"Pulumi.{stack}{self.file.path.suffix}"
            elif file.name in PROJECT_FILES and file.parent == self.root:
                ignored[file] = self.file.path
        return {file: read for file, read in ignored.items() if file.resolve() != read.resolve()}


def project_root(name: str | None, *starts: Path) -> Path | None:
    """Return the root folder of the Pulumi project called `name`, or None if it is not found.

    For each folder in `starts`, in order, only the nearest project at or above that folder is tried. If
    `name` is None, a project of any name will do.
    """
    for start in starts:
        with suppress(OSError, FileError):
            if (project := Project.find(start)) and name in (None, project.name):
                return project.root
    return None


def is_secure(value: Any) -> bool:
    """Return whether a value is one that Pulumi has encrypted, as in {secure: …}."""
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("secure"), str)


def _secure_paths(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if is_secure(value):
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secure_paths(item, (*path, key))


def namespaced(key: str, project: str) -> str:
    """Return a config key in the engine's form, namespace:name.

    A key without a namespace gets the project's name as its namespace, and the old form
    "alicloud:config:region" becomes "alicloud:region".
    """
    return key.replace(":config:", ":", 1) if ":" in key else f"{project}:{key}"


@dataclass
class StackFile:
    """The config of one stack file, combined with the config in its project's Pulumi.yaml.

    If both files set a top-level key, the stack's value replaces the project's value whole, as in Pulumi.
    """

    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    positions: dict[str, tuple[Path, int]] = field(default_factory=dict)  # Each key's file and line.
    faults: list[FileError] = field(default_factory=list)
    root: Path | None = None
    hidden: list[Problem] = field(default_factory=list)  # The project's settings that the stack drops.

    @classmethod
    def read(cls, path: Path, project: Project | None) -> "StackFile":
        """Read the stack file at `path`, and combine its config with the project's config."""
        return cls.of(PulumiFile.read(path), project)

    @classmethod
    def of(cls, own: PulumiFile, project: Project | None) -> "StackFile":
        """Combine the parsed stack file `own` with its project's config, and collect both files' errors."""
        path = own.path
        stack = cls(path, root=project.root if project else path.parent)
        name = project.name if project else ""
        for file in [project.file, own] if project else [own]:
            for key, value in file.config.items():
                if file is not own and isinstance(value, dict):
                    stack._check_project_entry(file, key)
                    value = value.get("value", value.get("default"))
                stack._check_dropped_keys(namespaced(key, name), value)
                stack.values[namespaced(key, name)] = value
                stack.positions[namespaced(key, name)] = (file.path, file.config.lines[key])
            stack.faults += file.faults
        for key in own.content:
            if key != "config" and (":" in key or nearest(key, ["config"], cutoff=0.8)):
                fix = "Indent it under config:." if ":" in key else "Did you mean config?"
                stack.faults.append(
                    FileError(path, own.content.lines[key], f"Pulumi ignores {shown_key(key)} here. {fix}")
                )
        return stack

    def _check_project_entry(self, file: PulumiFile, key: str) -> None:
        entry = file.config[key]
        allowed = {"value", "description", "secret"}
        if key.startswith(f"{NAMESPACE}:") and not ("value" in entry and set(entry) <= allowed):
            message = (
                f"in a project file, {shown_key(key)} must hold its settings under value:. Add that level."
            )
            self.faults.append(FileError(file.path, file.config.lines[key], message))

    def _check_dropped_keys(self, key: str, own: Any) -> None:
        """Add a problem to `self.hidden` if a stack's value for a config key discards project settings.

        `own` is the stack's value. It replaces the project's value whole, so any nested key that only the
        project sets is lost.
        """
        if key.startswith(f"{NAMESPACE}:") and (dropped := list(_dropped_keys(self.values.get(key), own))):
            file, line = self.positions[key]
            fix = (
                "Give this stack's changes under the sections' own keys instead."
                if normalize_key(key) == f"{NAMESPACE}:{DEFAULTS}"
                else f"To merge them, move the project's under {NAMESPACE}:{DEFAULTS}."
            )
            replaced = f"{shown_key(key)} replaces the one at {file.name}:{line} whole"
            self.hidden.append(Problem((key,), f"{replaced}, and drops {listing(dropped)}. {fix}"))

    def config(self) -> StackConfig:
        """Return the stack's sections as a StackConfig, with what only the files can show added to it.

        That is the project's settings that the stack discards, and each secret that is not encrypted.
        """
        secure = {key: path for key, value in self.values.items() for path in _secure_paths(value)}
        config = stack_config(self.values, secure, self.root)
        config.problems = [
            Problem((*path, *secure.get(str(path[0]), ())), message) for path, message in config.problems
        ]
        config.hidden = self.hidden
        secrets = config.sections.get("secrets")
        if isinstance(secrets, dict) and not is_secure(secrets) and any(map(is_secure, secrets.values())):
            config.plain_secrets += [("secrets", name) for name in secrets if not is_secure(secrets[name])]
        return config

    def locate(self, path: KeyPath) -> tuple[Path, int]:
        """Return the file and line at which a config path, such as ("pools", "a10", "maxNodes"), is set.

        If the path's last keys are not in the files, return the position of the deepest key that is.
        """
        wanted = str(path[0]) if path else ""
        own = self._follow(wanted if ":" in wanted else f"{NAMESPACE}:{wanted}", path[1:])
        default = self._follow(f"{NAMESPACE}:{DEFAULTS}", path)
        # Under gpupools:defaults a path is one level deeper. If both places set a key, the section's wins.
        is_inherited = default.depth - 1 > own.depth and not own.is_final
        return (default.file, default.line) if is_inherited else (own.file, own.line)

    def _follow(self, top: str, path: KeyPath) -> "_Position":
        """Return the position of the deepest key of `path` that exists under the top-level key `top`."""
        if (key := _spelling_in(self.values, top)) is None:
            return _Position(self.path, 1, 0, is_final=False)
        (file, line), value, depth = self.positions[key], self.values[key], 1
        for part in path:
            if isinstance(value, Located) and (name := _spelling_in(value, str(part))) is not None:
                line, value = value.lines[name], value[name]
            elif isinstance(value, LocatedList) and isinstance(part, int) and part < len(value):
                line, value = value.lines[part], value[part]
            elif not isinstance(part, int):  # An index is skipped where one value stands for a list.
                break
            depth += 1
        return _Position(file, line, depth, is_final=not isinstance(value, Located))


class _Position(NamedTuple):
    """The file and line of the deepest key of a config path that the project or stack file contains."""

    file: Path
    line: int
    depth: int  # How many keys of the path were found.
    is_final: bool  # The value is not a map, so no default was merged into it.


def _dropped_keys(project: Any, own: Any) -> Iterator[str]:
    """Yield the dotted path of each key in the project's value that the stack's value lacks."""
    if isinstance(project, dict) and isinstance(own, dict) and not is_secure(own):
        for key, value in project.items():
            if (name := _spelling_in(own, key)) is None:
                yield shown_key(key)
            else:
                yield from (f"{shown_key(key)}.{inner}" for inner in _dropped_keys(value, own[name]))


def _spelling_in(mapping: dict[str, Any], key: str) -> str | None:
    """Return the key of `mapping` that equals `key` in any spelling, or None if there is none.

    For example, "max_nodes" finds "maxNodes", and "pools" finds "gpupools:pools".
    """
    if key in mapping:
        return key
    spellings = (normalize_key(key), f"{NAMESPACE}:{normalize_key(key)}")
    return next((name for name in mapping if normalize_key(name) in spellings), None)
