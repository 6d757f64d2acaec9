"""Says why a preview failed, without quoting it.

An exception or a provider's error can hold any value that the program saw, and the comment is public to
everyone who reads the pull request. So only an exception's type and a resource's name are repeated.
"""

import re
from typing import Any

from gpupools.core.base.names import name_in
from gpupools.core.base.properties import at

_TRACEBACK = "Traceback (most recent call last):"
_PROTECTED = ("because it is protected", "marked for protection")


def text_of(diagnostic: Any) -> str:
    """Return a diagnostic's message, without its colours."""
    return re.sub(r"\x1b\[[0-9;]*m|<\{%[^%]*%\}>", "", str(at(diagnostic, "message", default="")))


def _exception_type(text: str) -> str | None:
    lines = text.rpartition(_TRACEBACK)[2].splitlines()[1:] if _TRACEBACK in text else []
    # The frames are indented further than the line that ends them.
    depth = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    last = next((line.strip() for line in lines if line[: max(depth, 1)].strip()), "")
    match = re.match(r"(?:\w{1,60}\.){0,9}([A-Z][A-Za-z]{0,60})(?::|$)", last)
    return match[1] if match else None


def cause_of(diagnostic: Any) -> str | None:
    """Describe one error of a preview in a clause, such as "the program raised KeyError".

    Return None if nothing in the error is safe to repeat in a public comment.
    """
    text, urn = text_of(diagnostic), str(at(diagnostic, "urn", default=""))
    if exception := _exception_type(text):
        return f"the program raised {exception}"
    if any(words in text for words in _PROTECTED):
        return (
            "it would delete or replace a protected resource, so undo the edit, "
            "or first set deletionProtection: false in an `up` of its own"
        )
    kind = urn.split("::")[2].rpartition(":")[2] if urn.count("::") >= 3 else "Stack"
    return None if kind == "Stack" else f"the {kind} {name_in(urn)} was refused"
