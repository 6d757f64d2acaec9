"""Adds lines to a .gitignore that the user already has."""

from pathlib import Path


def add_missing(file: Path, patterns: list[str]) -> str:
    """Append to a .gitignore the patterns that it lacks, and return a line that tells the user the outcome.

    The new lines use the file's existing line endings.
    """
    if file.is_symlink() or not file.is_file():
        return f"kept   {file}, which git does not read, as it is no plain file. Ignore {' '.join(patterns)}"
    content = file.read_bytes()
    # A later line would overrule the user's own exception, such as !plan.json.
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    decided = {line.rstrip().removeprefix("!").removesuffix("/") for line in lines}
    missing = [pattern for pattern in patterns if pattern.removesuffix("/") not in decided]
    if not missing:
        return f"kept   {file}"
    ending = b"\r\n" if b"\r\n" in content else b"\n"
    with file.open("ab") as end:
        if content and not content.endswith(b"\n"):
            end.write(ending)
        end.writelines(pattern.encode() + ending for pattern in missing)
    return f"added  {' '.join(missing)} to {file}"
