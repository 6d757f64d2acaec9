"""Implements `gpupools check`, which judges stack files offline. It imports no Pulumi SDK, to stay quick."""

import json
import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpupools.cli.errors import UsageError
from gpupools.cli.unseen_config import allow_for_encrypted_keys, allow_for_esc_environment
from gpupools.core.base.messages import printable
from gpupools.core.rules.findings import Finding, fails, ordered, tally
from gpupools.core.rules.rule import Unchecked
from gpupools.core.stackfile.config import StackConfig
from gpupools.core.stackfile.files import FileError, Project, StackFile
from gpupools.core.stackfile.recognition import read_stack_file
from gpupools.core.stackfile.sections import SECTIONS
from gpupools.features.account.declaration import account_stack_errors
from gpupools.features.account.rules.stock import UNAVAILABLE_TYPE
from gpupools.features.cost.estimate import Cost, cost_json, money, monthly, stack_cost, total_cost
from gpupools.stack.file_positions import file_finding, located
from gpupools.stack.from_config import read_environment
from gpupools.stack.hidden_config import hidden_config
from gpupools.stack.settings import Settings

_Results = dict[Path, tuple[list[Finding], Cost]]  # By stack file.

# A finding's severity → the level of its annotation on GitHub
_ANNOTATIONS = {"error": "error", "warning": "warning", "unchecked": "warning", "waived": "notice"}
_NO_COST = Cost(None, None)
_SCOPE = (
    "This judged the config, not the program, which is taken to call GpuEnvironment.from_config(). "
    "The policy pack and the review judge what a program declares. "
    "The account's roles, quotas and stock are judged only by a preview, with checkAccount."
)
_DECLARES_NOTHING = (
    "the config declares no cluster, pool, namespace, storage or workload. Add gpupools:cluster under "
    "config:, or, where the program declares them, use the policy pack or the review."
)
_HAS_ENVIRONMENT = (
    "check does not open ESC environments, which can add to this config and replace the project's. "
    "A preview judges all of it."
)


def _unchecked(path: Path, line: int, reason: str) -> Finding:
    return replace(file_finding(FileError(path, line, f"not checked: {reason}")), severity="unchecked")


def _ignored_files(project: Project) -> dict[Path, str]:
    """Map each project or stack file that Pulumi ignores to a message with the cause and the fix."""
    return {
        file: f"Pulumi ignores {os.path.relpath(file)}, and reads {os.path.relpath(read)}. "
        + ("Merge the two." if read.exists() else "Rename it.")
        for file, read in project.ignored_files().items()
    }


def _project_of(path: Path) -> Project | None:
    # Try the current folder's project first. Its stackConfigDir may lie outside the project's folder, and a
    # search upwards from the stack file would then miss the project.
    with suppress(FileError):
        if (here := Project.find(Path.cwd())) and here.stack_folder.resolve() == path.parent.resolve():
            return here
    return Project.find(path.parent)


def _judge_settings(config: StackConfig) -> list[Finding]:
    """Return the findings for a config that has only settings, such as a policy, and declares no resource.

    Only the checks that apply whatever the Pulumi program declares are run.
    """
    return [*Settings.of(config).faults(config), *hidden_config(config)]


def _judge_stack(config: StackConfig) -> tuple[list[Finding], Cost]:
    """Return the findings and the estimated cost of a config that declares resources.

    A cost figure is None if the pools or workloads that it depends on could not be read.
    """
    environment = read_environment(config)
    facts, context = environment.facts, environment.context
    offline = [
        UNAVAILABLE_TYPE.finding(Unchecked(pool, "only a preview asks the cloud."))
        for pool in facts.pools
        if context and context.spec.check_availability and not pool.reserved
    ]
    has_all_pools = context and not environment.broken_pools and "pools" not in config.withheld
    cost = stack_cost(facts) if has_all_pools else _NO_COST
    if "workloads" in environment.unread or any(f.path[:1] == ("workloads",) for f in environment.invalid):
        cost = replace(cost, steady=None, peak=None)
    return environment.findings(offline), cost


def check_file(path: Path) -> tuple[list[Finding], Cost]:
    """Return the findings and the estimated cost of one stack file.

    Only the config in that file and in its project's Pulumi.yaml is judged. The program is not run.
    """
    try:
        own, project = read_stack_file(path), _project_of(path)
    except FileError as error:
        return [file_finding(error)], _NO_COST
    file = StackFile.of(own, project)
    config = file.config()
    declares = any(SECTIONS[name].creates for name in (*config.sections, *config.withheld))
    if declares and not config.is_account:
        findings, cost = _judge_stack(config)
    else:
        findings, cost = (
            [*_judge_settings(config), *(account_stack_errors(config) if declares else ())],
            _NO_COST,
        )
    findings = allow_for_encrypted_keys(findings, file)
    ignored = _ignored_files(project) if project else {}
    unseen = [_unchecked(path, 1, why) for other, why in ignored.items() if other.resolve() == path.resolve()]
    if own.content.get("environment"):
        findings, cost = allow_for_esc_environment(findings), _NO_COST
        unseen.append(_unchecked(path, own.content.lines["environment"], _HAS_ENVIRONMENT))
    elif not declares:
        unseen.append(_unchecked(path, 1, _DECLARES_NOTHING))
    return ordered([*located(findings, file), *unseen]), cost


def _summary(path: Path, findings: list[Finding], cost: Cost) -> Iterator[str]:
    """Yield the lines that close a stack's report: its tally of findings, and its cost."""
    if cost == _NO_COST:
        yield f"{path}: {tally(findings)}."
        return
    figures = {"idle": cost.idle, "steady": cost.steady, "at full scale": cost.peak, "at worst": cost.worst}
    if cost.peak == cost.steady:
        del figures["at full scale"]
    hourly = ", ".join(f"{money(amount)} {name}" for name, amount in figures.items())
    yield f"{path}: {tally(findings)}. Cost: {hourly}."
    if any(figures.values()):
        by_month = ", ".join(f"{money(monthly(amount))} {name}" for name, amount in figures.items())
        yield f"  A month: {by_month}."
    if cost.fixed:
        yield f"  {cost.fixed_summary}"


def _project_stacks() -> tuple[list[Path], list[Finding]]:
    """Return the current project's stack files, and a finding for each file that Pulumi ignores."""
    project = Project.find(Path.cwd())
    if project is None:
        raise UsageError("no Pulumi.yaml here or above. Name a stack file, or run `gpupools init`.")
    ignored = _ignored_files(project)
    if not (files := project.stack_files()):
        fix = " ".join(ignored.values()) or f"Add Pulumi.dev{project.file.path.suffix}."
        raise UsageError(f"{project.file.path} has no stack file. {fix}")
    skipped = [_unchecked(file, 1, why) for file, why in ignored.items()]
    return [Path(os.path.relpath(file)) for file in files.values()], skipped


def _annotation(finding: Finding) -> str:
    """Format a finding as a GitHub Actions annotation, which GitHub shows beside the line of the file."""

    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%{also}" else c for c in printable(text))

    # GitHub wants paths from the repository's root.
    file = os.path.relpath(finding.file or "", os.environ.get("GITHUB_WORKSPACE", "."))
    title = escaped(f"{finding.rule} ({finding.target})", ":,")
    place = f"file={escaped(file, ':,')},line={finding.line}"
    return f"::{_ANNOTATIONS[finding.severity]} {place},title={title}::{escaped(finding.message)}"


def _print_json(results: _Results, findings: list[Finding], total: Cost) -> None:
    report = {
        "findings": [finding.as_json() for finding in findings],
        **cost_json(total),
        "stacks": [{"file": str(path), **cost_json(cost)} for path, (_, cost) in results.items()],
        "scope": _SCOPE,
    }
    print(json.dumps(report, indent=2))


def _print_lines(
    results: _Results, skipped: list[Finding], total: Cost, show: Callable[[Finding], str]
) -> None:
    for path, (findings, cost) in results.items():
        print(*map(show, findings), *map(printable, _summary(path, findings, cost)), sep="\n")
    for finding in skipped:
        print(show(finding))
    if any(cost != _NO_COST for _, cost in results.values()):
        print(total.basis)
    print(_SCOPE)


def run(options: Namespace) -> int:
    """Check the named stack files, or else all of the project's, and return the exit status."""
    try:
        paths, skipped = (options.files, []) if options.files else _project_stacks()
        results = {path: check_file(path) for path in paths}
    except FileError as error:
        results, skipped = {error.file: ([file_finding(error)], _NO_COST)}, []
    findings = [*(finding for found, _ in results.values() for finding in found), *skipped]
    total = total_cost(cost for _, cost in results.values())
    if options.format == "json":
        _print_json(results, findings, total)
    else:
        _print_lines(results, skipped, total, _annotation if options.format == "github" else str)
    return int(fails(findings, strict=options.strict))
