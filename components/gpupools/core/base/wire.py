"""Decodes values as the Pulumi engine sends them to a provider or a mock, or writes them in a plan."""

from typing import Any

from gpupools.core.base.properties import UNKNOWN

# A provider is sent one marker for each type of unknown value.
UNKNOWN_MARKERS = (
    UNKNOWN,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
)
# The key that marks a map as a secret, an asset or a resource reference.
SIGNATURE = "4dabf18193072939515e22adb298388d"
MAX_DEPTH = 100

_HIDDEN_IN_PLANS = "[secret]"


class TooDeepError(ValueError):
    """Raised for a value that is nested more than MAX_DEPTH levels deep."""


def decoded(value: Any, *, secrets: bool, depth: int = 0) -> Any:
    """Convert a value from the Pulumi engine's wire format to plain data.

    Whole floats become ints, null entries of maps are dropped, and every marker of an unknown value becomes
    UNKNOWN. With `secrets=True` a secret is unwrapped. Otherwise it becomes UNKNOWN, so that no later code
    can show it.
    """
    if depth > MAX_DEPTH:
        raise TooDeepError(f"is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        if SIGNATURE in value:
            return decoded(value.get("value"), secrets=True, depth=depth + 1) if secrets else UNKNOWN
        return {
            key: decoded(item, secrets=secrets, depth=depth + 1)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [decoded(item, secrets=secrets, depth=depth + 1) for item in value]
    # The engine turns every number into a float.
    if isinstance(value, float) and value.is_integer():
        return int(value)
    is_hidden = value == _HIDDEN_IN_PLANS and not secrets
    return UNKNOWN if is_hidden or value in UNKNOWN_MARKERS else value
