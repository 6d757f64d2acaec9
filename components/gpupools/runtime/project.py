"""Finds the running Pulumi project's folder, since the engine tells no program or policy pack where it is."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pulumi

from gpupools.core.stackfile.files import FileError, Project


def _projects(folder: Path, *, of_callers: bool) -> Iterator[Project]:
    """Yield the Pulumi project that contains `folder`, if there is one.

    With `of_callers`, go on to yield the project that contains each parent process's working folder.
    """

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
    """Return the root folder of the Pulumi project called `name`.

    A program runs inside its project. A policy pack may not, but the engine that started it does, so with
    `is_run_by_engine` the parent processes' working folders are searched too. If no project has that name,
    return the root of the project that contains `folder`, or else `folder` itself.
    """
    named = (project for project in _projects(folder, of_callers=is_run_by_engine) if project.name == name)
    found = next(named, None) or next(_projects(folder, of_callers=False), None)
    return found.root if found else folder


def running_project_root() -> Path:
    """Return the folder that holds the running project's Pulumi.yaml, or else the working folder."""
    # A pack asks before the SDK has read this variable.
    name = os.environ.get("PULUMI_PROJECT")
    return _root(Path.cwd(), name or pulumi.get_project(), name is not None)
