"""Tells what follows from a region's name."""


def is_mainland(region: str | None) -> bool:
    """Return whether a region is in mainland China.

    The mainland has its own prices, and cannot count on hosts abroad.
    """
    return (region or "").startswith("cn-") and region != "cn-hongkong"
