"""Tells from a region's name whether it is in mainland China."""


def is_mainland(region: str | None) -> bool:
    """Return whether a region is in mainland China.

    Mainland regions have their own prices, and cannot reliably reach hosts abroad, such as Hugging Face.
    """
    return (region or "").startswith("cn-") and region != "cn-hongkong"
