"""The folder of the project that is being run, which the engine tells neither a program nor a pack."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pulumi

from gpupools.core.stackfile.files import FileError, Project


def _projects(folder: Path, *, of_callers: bool) -> Iterator[Project]:
    def starts() -> Iterator[Path]:
        yield (folder / "__main__.py").resolve().parent
        if of_callers:
            import psutil

            for process in psutil.Process().parents():
                with suppress(psutil.Error):
                    yield Path(process.cwd())

    for start in starts():
        with suppress(OSError, FileError):
            # As its program would find it, from its own folder.
            if (project := Project.find(start)) and (project := Project.find(project.main)):
                yield project


@cache
def _root(folder: Path, name: str, is_engines: bool) -> Path:
    """A program runs inside its project. A pack may not, but the engine that started it does."""
    named = (project for project in _projects(folder, of_callers=is_engines) if project.name == name)
    found = next(named, None) or next(_projects(folder, of_callers=False), None)
    return found.root if found else folder


def running_project_root() -> Path:
    # A pack asks before the SDK has read this variable.
    name = os.environ.get("PULUMI_PROJECT")
    return _root(Path.cwd(), name or pulumi.get_project(), name is not None)
