"""Finds the folder of the project that is being run, which the engine tells neither a program nor a pack."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pulumi

from gpupools.core.stackfile.files import FileError, Project


def _projects(folder: Path, *, of_callers: bool) -> Iterator[Project]:
    """Yield the project around a folder, then with `of_callers` those where the parent processes run."""

    def starts() -> Iterator[Path]:
        yield (folder / "__main__.py").resolve().parent
        if of_callers:
            import psutil

            for process in psutil.Process().parents():
                with suppress(psutil.Error):
                    yield Path(process.cwd())

    for start in starts():
        with suppress(OSError, FileError):
            # Look again from the program's own folder, to find the project that the program would.
            if (project := Project.find(start)) and (project := Project.find(project.main)):
                yield project


@cache
def _root(folder: Path, name: str, is_run_by_engine: bool) -> Path:
    """Return the folder of the project with this name, or else of the one around `folder`, or else `folder`.

    A program runs inside its project. A pack may not, but the engine that started it does.
    """
    named = (project for project in _projects(folder, of_callers=is_run_by_engine) if project.name == name)
    found = next(named, None) or next(_projects(folder, of_callers=False), None)
    return found.root if found else folder


def running_project_root() -> Path:
    """Return the folder that holds the running project's Pulumi.yaml, or else the working folder."""
    # A pack asks before the SDK has read this variable.
    name = os.environ.get("PULUMI_PROJECT")
    return _root(Path.cwd(), name or pulumi.get_project(), name is not None)
