"""What a region's name says."""


def is_mainland(region: str | None) -> bool:
    """China's mainland has its own prices, and cannot count on hosts abroad."""
    return (region or "").startswith("cn-") and region != "cn-hongkong"
