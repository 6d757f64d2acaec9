"""Names that Kubernetes takes."""

from gpupools.core.base.names import digest, slug


def object_name(name: str) -> str:
    """From any name of Pulumi's or of a pool. Two that differ stay different."""
    return name if slug(name) == name else f"{slug(name)}-{digest(name)}".lstrip("-")
