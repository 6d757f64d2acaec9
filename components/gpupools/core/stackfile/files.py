"""Pulumi's project and stack files."""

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
    """A file that Pulumi would refuse, or would not read as its author meant."""

    def __init__(self, file: Path, line: int, message: str) -> None:
        super().__init__(f"{file}:{line}: {message}")
        self.file, self.line, self.message = file, line, message


def start_of(path: Path) -> bytes:
    """Read a file, but only as far as shows that it is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def stack_named_by(path: Path) -> str | None:
    """Return the STACK of Pulumi.STACK.yaml, in any suffix, or None for any other name."""
    prefix, _, stack = path.stem.partition(".")
    is_stack = prefix == "Pulumi" and path.suffix in SUFFIXES and not stack.endswith(".deploy")
    return stack if is_stack and stack else None


@dataclass
class PulumiFile:
    path: Path
    content: Located
    faults: list[FileError]
    is_empty: bool = False

    @classmethod
    def read(cls, path: Path) -> "PulumiFile":
        return cls.parse(path, start_of(path))

    @classmethod
    def parse(cls, path: Path, text: bytes) -> "PulumiFile":
        try:
            document = read_yaml(text)
        except YamlError as error:
            raise FileError(path, error.line, str(error)) from None
        content = Located() if document.value is None else document.value
        if not isinstance(content, Located):
            raise FileError(path, 1, "must be a map. Start it with config:, and indent the keys below that.")
        if not isinstance(content.get("config") or {}, dict):
            raise FileError(path, content.lines["config"], "config must be a map of keys to values.")
        twice = [
            FileError(path, n, f"{shown_key(str(keys[-1]))} is given twice. Remove one.")
            for keys, n in document.duplicates
        ]
        return cls(path, content, twice, is_empty=document.value is None)

    @property
    def config(self) -> Located:
        return self.content.get("config") or Located()


@dataclass
class Project:
    file: PulumiFile

    @classmethod
    def find(cls, start: Path) -> "Project | None":
        """The nearest project at or above a folder, as the engine finds it."""
        start = start.absolute()
        files = (folder / name for folder in (start, *start.parents) for name in PROJECT_FILES)
        found = next((file for file in files if file.is_file()), None)
        return cls(PulumiFile.read(found)) if found else None

    @property
    def name(self) -> str:
        return str(self.file.content.get("name", ""))

    @property
    def root(self) -> Path:
        return self.file.path.parent

    @property
    def main(self) -> Path:
        return self.root / str(self.file.content.get("main") or "")

    @property
    def stack_folder(self) -> Path:
        return self.root / str(self.file.content.get("stackConfigDir") or "")

    def stack_files(self) -> dict[str, Path]:
        files = sorted(self.stack_folder.glob(f"Pulumi.*{self.file.path.suffix}"))
        return {stack: file for file in files if (stack := stack_named_by(file))}

    def ignored_files(self) -> dict[Path, Path]:
        """Map each project or stack file that has the wrong suffix or folder to the one that Pulumi reads."""
        ignored = {}
        for file in sorted({*self.root.glob("Pulumi.*"), *self.stack_folder.glob("Pulumi.*")}):
            if stack := stack_named_by(file):
                ignored[file] = self.stack_folder / f"Pulumi.{stack}{self.file.path.suffix}"
            elif file.name in PROJECT_FILES and file.parent == self.root:
                ignored[file] = self.file.path
        return {file: read for file, read in ignored.items() if file.resolve() != read.resolve()}


def project_root(name: str | None, *starts: Path) -> Path | None:
    """The folder of the first project, at or above one of these, that has this name, or any."""
    for start in starts:
        with suppress(OSError, FileError):
            if (project := Project.find(start)) and name in (None, project.name):
                return project.root
    return None


def is_secure(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("secure"), str)


def _secure_paths(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if is_secure(value):
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secure_paths(item, (*path, key))


def namespaced(key: str, project: str) -> str:
    return key.replace(":config:", ":", 1) if ":" in key else f"{project}:{key}"


@dataclass
class StackFile:
    """A stack file over its project's config: a stack's key replaces the project's key whole."""

    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[str, tuple[Path, int]] = field(default_factory=dict)
    faults: list[FileError] = field(default_factory=list)
    root: Path | None = None
    hidden: list[Problem] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, project: Project | None) -> "StackFile":
        return cls.of(PulumiFile.read(path), project)

    @classmethod
    def of(cls, own: PulumiFile, project: Project | None) -> "StackFile":
        path = own.path
        stack = cls(path, root=project.root if project else path.parent)
        name = project.name if project else ""
        for file in [project.file, own] if project else [own]:
            for key, value in file.config.items():
                if file is not own and isinstance(value, dict):
                    stack._check_project_entry(file, key)
                    value = value.get("value", value.get("default"))
                stack._check_hiding(namespaced(key, name), value)
                stack.values[namespaced(key, name)] = value
                stack.places[namespaced(key, name)] = (file.path, file.config.lines[key])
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

    def _check_hiding(self, key: str, own: Any) -> None:
        if key.startswith(f"{NAMESPACE}:") and (lost := list(_lost(self.values.get(key), own))):
            file, line = self.places[key]
            fix = (
                "Give this stack's changes under the sections' own keys instead."
                if normalize_key(key) == f"{NAMESPACE}:{DEFAULTS}"
                else f"To merge them, move the project's under {NAMESPACE}:{DEFAULTS}."
            )
            message = (
                f"{shown_key(key)} replaces the one at {file.name}:{line} whole, and drops {listing(lost)}."
            )
            self.hidden.append(Problem((key,), f"{message} {fix}"))

    def config(self) -> StackConfig:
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
        """The file and line of a path, or of as much of it as was written."""
        wanted = str(path[0]) if path else ""
        own = self._follow(wanted if ":" in wanted else f"{NAMESPACE}:{wanted}", path[1:])
        default = self._follow(f"{NAMESPACE}:{DEFAULTS}", path)
        # The defaults lie one level deeper. Where both files give a key, the stack's wins.
        is_inherited = default.depth - 1 > own.depth and not own.is_final
        return (default.file, default.line) if is_inherited else (own.file, own.line)

    def _follow(self, top: str, path: KeyPath) -> "_Place":
        if (key := _written(self.values, top)) is None:
            return _Place(self.path, 1, 0, is_final=False)
        (file, line), value, depth = self.places[key], self.values[key], 1
        for part in path:
            if isinstance(value, Located) and (name := _written(value, str(part))) is not None:
                line, value = value.lines[name], value[name]
            elif isinstance(value, LocatedList) and isinstance(part, int) and part < len(value):
                line, value = value.lines[part], value[part]
            elif not isinstance(part, int):  # An index is skipped where one value stands for a list.
                break
            depth += 1
        return _Place(file, line, depth, is_final=not isinstance(value, Located))


class _Place(NamedTuple):
    file: Path
    line: int
    depth: int  # How much of the path was written.
    is_final: bool  # It is no map, so nothing was merged into it.


def _lost(project: Any, own: Any) -> Iterator[str]:
    """The project's keys that the stack's value does not mention."""
    if isinstance(project, dict) and isinstance(own, dict) and not is_secure(own):
        for key, value in project.items():
            if (name := _written(own, key)) is None:
                yield shown_key(key)
            else:
                yield from (f"{shown_key(key)}.{inner}" for inner in _lost(value, own[name]))


def _written(mapping: dict[str, Any], key: str) -> str | None:
    spellings = (normalize_key(key), f"{NAMESPACE}:{normalize_key(key)}")
    return (
        key if key in mapping else next((name for name in mapping if normalize_key(name) in spellings), None)
    )
