"""Writes a report as one pull-request comment."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from gpupools.core.base.messages import count, listing, printable
from gpupools.core.rules.findings import Finding, fails, tally
from gpupools.features.cost.estimate import money, monthly, stack_cost
from gpupools.review.changes import Change
from gpupools.review.costs import PoolFigures, cost_lines, summed
from gpupools.review.diagram import diagram
from gpupools.review.report import Report

# GitHub takes 65,536 characters.
MOST_BYTES = 60_000


def _escaped(value: object, most: int = 1200) -> str:
    """Escape a value so that GitHub shows it literally, and cut it to `most` characters.

    Nothing in the result becomes markup, HTML, a link, a mention, an issue number or an emoji.
    """
    shown = printable(str(value))
    shown = shown if len(shown) <= most else f"{shown[:most]}…"
    shown = shown.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    shown = re.sub(r"[\\`*_\[\]|~$!]", r"\\\g<0>", shown)
    # A zero-width space parts what GitHub would turn into a link even when it is escaped.
    return re.sub(r"(@|#(?=\d)|:(?=//|[\w+\\-]+:)|www(?=\.))", r"\1&#8203;", shown)


def _name(value: str) -> str:
    return _escaped(value, 100).strip() or "unnamed"


def _section(title: str, rows: Sequence[str], most: int, head: Sequence[str] = ()) -> list[str]:
    if not rows:
        return []
    more = [f"\n…and {len(rows) - most} more. `gpupools review --format json` has them all."]
    return [f"\n### {title}\n", *head, *rows[:most], *(more if len(rows) > most else [])]


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _head(*cells: str) -> list[str]:
    return [_row(*cells), "|---" * len(cells) + "|"]


def _finding(finding: Finding) -> str:
    place = f" ({_name(finding.file)}, line {finding.line})" if finding.file else ""
    about = f"`{finding.rule}` on {_name(finding.target)}{place}"
    return f"- **{finding.severity}** {about}: {_escaped(finding.message)}"


def _change_row(change: Change) -> str:
    kind = change.type.rpartition(":")[2] if change.kind in ("other", "network") else change.kind
    action = f"**{change.action}**" if change.operation in ("replace", "delete") else change.action
    lists = (_escaped(listing(items, 5), 400) for items in (change.causes, change.hits, change.values))
    return _row(action, f"{_name(kind)} {_name(change.name)}", *lists)


def _changes(report: Report, most: int) -> Iterator[str]:
    order = ("delete", "replace", "update", "import", "create")
    shown = [
        change
        for change in report.changes
        if change.operation != "create" or change.kind not in ("other", "network")
    ]
    shown.sort(key=lambda change: (order.index(change.operation), change.kind, change.name))
    head = _head("", "What", "Because of", "Hits", "Values")
    yield from _section("Changes", [*map(_change_row, shown)], most, head)
    if rest := len(report.changes) - len(shown):
        yield f"\nAlso creates {count(rest, 'network or supporting resource')}."
    notes = [f"- About {_name(target)}: {_escaped(note)}" for target, note in report.notes]
    yield from _section("Good to know", notes, most)


def _cost_cell(old: float | None, new: float | None, show: Callable[[float | None], str] = money) -> str:
    if old == new or show(old) == show(new):
        return show(new)
    if old is None or new is None:
        return f"{show(old)} → **{show(new)}**"
    return f"{show(old)} → **{show(new)}** ({'+' if new > old else '-'}{show(abs(new - old))})"


def _rounded(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:,.0f}"


def _costs(report: Report, most: int) -> list[str]:
    lines = cost_lines(report.stacks)
    if not lines:
        return []

    def row(name: str, old: PoolFigures, new: PoolFigures) -> str:
        return _row(name, _cost_cell(old.gpus, new.gpus, _rounded), *map(_cost_cell, old[1:], new[1:]))

    before, after = summed(line.before for line in lines), summed(line.after for line in lines)
    months = [
        _cost_cell(monthly(a), monthly(b), _rounded) for a, b in zip(before[1:], after[1:], strict=True)
    ]
    head = [
        *_head("Pool", "GPUs at most", "Idle cost", "Worst-case cost", "Steady cost"),
        row("**Total**", before, after),
        _row("Total per month", "", *months),
    ]
    rows = [row(_name(line.name), line.before, line.after) for line in lines]
    old = stack_cost(report.before)
    new = stack_cost(report.after) if report.after.own_pools else old
    was = f" Before: {old.fixed_summary}" if old.fixed and old.fixed != new.fixed else ""
    return [
        *_section("GPUs and cost", rows, most, head),
        f"\n{_escaped(f'{new.basis} {new.fixed_summary}{was}'.strip())}",
    ]


def _heading(report: Report, *, strict: bool) -> list[str]:
    if not report.is_complete:
        outcome = "not reviewed, the plan is incomplete"
    elif fails(report.findings, strict=strict):
        outcome = "blocked"
    elif any(finding.severity != "waived" for finding in report.findings):
        outcome = "passes, with findings"
    else:
        outcome = "passes"
    actions = Counter(change.action for change in report.changes)
    summary = ", ".join(f"{n} to {action}" for action, n in sorted(actions.items())) or "no changes"
    stack = f" of {_name(report.stack)}" if report.stack else ""
    return [
        f"## gpupools review{stack}: {outcome}\n",
        f"{tally(report.findings).capitalize()}{f'; {summary}' if report.is_complete else ''}.",
    ]


def _comment(report: Report, most: int, *, strict: bool) -> str:
    """Return the comment, with at most `most` rows in each section."""
    lines = _heading(report, strict=strict)
    lines += _section("Findings", [_finding(f) for f in report.findings if f.severity != "waived"], most)
    if any("waive " in finding.message for finding in report.findings if finding.severity != "waived"):
        lines.append(
            "\nTo waive one, add `{rule: RULE, target: NAME, reason: WHY}` to `gpupools:policy`'s `waivers`."
        )
    stranded = [f"- The workload {_name(name)} had a pool, and would have none." for name in report.stranded]
    lines += _section("Stranded by this change", stranded, most)
    lines += _costs(report, most) if report.is_complete else []
    lines += _changes(report, most)
    lines += _section("Waivers", [_finding(f) for f in report.findings if f.severity == "waived"], most)
    if report.is_complete and most > 5 and (chart := diagram(report.after)):
        lines += ["\n### Placement\n", "```mermaid", chart, "```"]
    return "\n".join(lines) + "\n"


def render(report: Report, *, strict: bool = False) -> str:
    """Return the report as a Markdown comment, with its lists shortened to fit GitHub's size limit."""
    for most in (100, 40, 15, 5, 1):
        comment = _comment(report, most, strict=strict)
        if len(comment.encode()) <= MOST_BYTES:
            break
    return comment
