"""Validates cron schedules, as Kubernetes and KEDA both read them."""

import re

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_DAYS = "sun mon tue wed thu fri sat".split()
# Each field's name, least and greatest value, and the words that may stand for its values.
_FIELDS: tuple[tuple[str, int, int, list[str]], ...] = (
    ("minute", 0, 59, []),
    ("hour", 0, 23, []),
    ("day of the month", 1, 31, []),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 6, _DAYS),
)


def _is_span(text: str, least: int, most: int, names: list[str]) -> bool:
    """Return whether text is one valid item of a cron field, such as *, 5, mon-fri or 0-30/10.

    Values must be from `least` to `most`, and a range must not run backwards. `names` are the words that may
    stand for values, starting at `least`.
    """
    found = re.fullmatch(r"(?:[*?]|(\w{1,3})(?:-(\w{1,3}))?)(?:/0*[1-9][0-9]{0,3})?", text.lower(), re.ASCII)
    if not found:
        return False
    words = filter(None, found.groups())
    ends = []
    for word in words:
        if word not in names and not word.isdigit():
            return False
        ends.append(least + names.index(word) if word in names else int(word))
    return ends == sorted(ends) and all(least <= end <= most for end in ends)


def cron(value: str) -> str:
    """Validate a five-field cron schedule, and return it with single spaces between the fields.

    Raise a ValueError that names the bad field if the schedule is invalid.
    """
    fields = value.split()
    if len(fields) != len(_FIELDS):
        raise ValueError(f'{value[:80]!r} is not five cron fields, such as "30 8 * * 1-5".')
    for text, (name, least, most, names) in zip(fields, _FIELDS, strict=True):
        if not all(_is_span(span, least, most, names) for span in text.split(",")):
            raise ValueError(f"{text[:80]!r} is not a valid {name}. Use {least} to {most}, or *.")
    return " ".join(fields)
