"""Findings, with the file and line that they are about."""

from dataclasses import replace
from pathlib import Path

from gpupools.core.rules.findings import Finding, ordered
from gpupools.core.stackfile.files import FileError, StackFile


def _shown(path: Path) -> str:
    """From the working folder, where the file lies within it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def file_finding(error: FileError) -> Finding:
    return Finding(
        "invalid-config", "error", "cluster", error.message, file=_shown(error.file), line=error.line
    )


def located(findings: list[Finding], file: StackFile) -> list[Finding]:
    """With their file and line, and with the file's own faults."""
    places = [file.locate(finding.path) for finding in findings]
    return ordered(
        [
            *map(file_finding, file.faults),
            *(
                replace(f, file=_shown(path), line=line)
                for f, (path, line) in zip(findings, places, strict=True)
            ),
        ]
    )
