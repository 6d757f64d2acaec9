"""Implements `gpupools init`, which writes a Pulumi project and keeps the files that are there."""

import json
import os
from argparse import Namespace
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import yaml

from gpupools.cli.errors import UsageError
from gpupools.cli.gitignore import add_missing
from gpupools.core.base.names import slug
from gpupools.core.stackfile.files import PROJECT_FILES, SUFFIXES, FileError, Project, stack_named_by
from gpupools.core.stackfile.json_schema import schema_text

_TEMPLATE = Path(__file__).parent / "template"
_SCHEMA = "gpupools.schema.json"


def _requirement() -> str:
    """Return the text of a requirements.txt that installs gpupools from where this copy came from.

    gpupools is not on PyPI, so the bare name `gpupools` could fetch a stranger's package.
    """
    origin = json.loads(distribution("gpupools").read_text("direct_url.json") or "{}")
    advice = "# CI installs this file, so name a source that CI can reach, such as:\n"
    example = (
        "# gpupools @ git+https://HOST/ORGANISATION/gpupools@COMMIT\n"
        "# For Huawei CCE, write gpupools[cce] in place of gpupools.\n"
    )
    if vcs := origin.get("vcs_info"):
        # Older pips refuse a repository's URL that has no host.
        url = origin["url"].replace("file:///", "file://localhost/")
        return f"{advice}{example}gpupools @ {vcs['vcs']}+{url}@{vcs['commit_id']}\n"
    return advice + example + (f"gpupools @ {origin['url']}\n" if origin else "")


def _template(name: str) -> str:
    return (_TEMPLATE / name).read_text(encoding="utf-8")


def _own_project(folder: Path) -> Project | None:
    """Return the Pulumi project whose root is `folder`, or None if there is no readable project there.

    Raise UsageError if a project in a parent folder keeps its program or its stack files in `folder`.
    """
    with suppress(FileError):
        project = Project.find(folder.resolve())
        if project is None or project.root == folder.resolve():
            return project
        if folder.resolve() in (project.main.resolve(), project.stack_folder.resolve()):
            raise UsageError(
                f"a project in {folder} would hide {project.file.path}, which keeps its program or its "
                "stack files there. Name another folder."
            )
    return None


def _suffix(folder: Path) -> str:
    """Return the extension for new Pulumi files, such as ".yaml", to match the files already in `folder`.

    Pulumi ignores a stack file whose extension differs from that of the project file.
    """
    projects = [Path(name).suffix for name in PROJECT_FILES if (folder / name).is_file()]
    stacks = [file.suffix for file in folder.glob("Pulumi.*") if stack_named_by(file)]
    # With no project file, the commonest suffix among the stack files wins, and .yaml wins a tie.
    return projects[0] if projects else max((".yaml", *SUFFIXES), key=stacks.count)


def _files(folder: Path) -> dict[Path, str]:
    """Map the path of each file that `init` would write to its content.

    The paths and the format follow any Pulumi project that is already in `folder`.
    """
    project, suffix = _own_project(folder), _suffix(folder)
    stacks = folder / os.path.relpath(project.stack_folder, project.root) if project else folder
    name, schema = slug(folder.resolve().name) or "gpu", os.path.relpath(folder / _SCHEMA, stacks)
    settings = {
        folder / f"Pulumi{suffix}": _template("project.yaml").replace("PROJECT", json.dumps(name)),
        stacks / f"Pulumi.dev{suffix}": _template("stack.yaml").replace(_SCHEMA, schema),
    }
    if suffix == ".json":
        settings = {
            path: json.dumps(yaml.safe_load(text), indent=2) + "\n" for path, text in settings.items()
        }
    has_program_elsewhere = project and project.main != project.root
    return {
        **settings,
        **({} if has_program_elsewhere else {folder / "__main__.py": _template("program.txt")}),
        folder / "policy/PulumiPolicy.yaml": _template("policy.yaml"),
        folder / "policy/__main__.py": _template("policy.txt"),
        folder / ".github/workflows/gpupools.yml": _template("workflow.yaml"),
        folder / ".gitignore": _template("gitignore.txt"),
        folder / "requirements.txt": _requirement(),
        folder / _SCHEMA: schema_text(),
    }


def _existing_file(target: Path, folder: Path) -> Path | None:
    """Return the existing file that keeps `init` from writing `target`, or None if nothing is in the way.

    That is `target` itself, the same settings file with another extension (Pulumi.yml for Pulumi.yaml), or a
    file that has the name of one of `target`'s parent folders.
    """
    is_settings = target.suffix in SUFFIXES and target.name != _SCHEMA
    candidates = [target, *(target.with_suffix(suffix) for suffix in SUFFIXES if is_settings)]
    candidates += [above for above in target.parents if folder in above.parents and not above.is_dir()]
    return next(filter(os.path.lexists, candidates), None)


def run(options: Namespace) -> int:
    """Write each file of a project that the folder lacks, and return the exit status."""
    folder: Path = options.folder
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name a folder, which need not exist yet.")
    for target, content in _files(folder).items():
        if (existing := _existing_file(target, folder)) is None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(content, encoding="utf-8")
            print(f"wrote  {target}")
        elif target.name == ".gitignore":
            print(add_missing(target, content.split()))
        else:
            print(
                f"kept   {existing}"
                if existing == target
                else f"kept   {existing}, and so did not write {target}"
            )
    steps = ("check", "sandbox pulumi up -s dev --yes", "sandbox status")
    print("\nNext, in that folder:", *(f"  gpupools {step}" for step in steps), sep="\n")
    return 0
