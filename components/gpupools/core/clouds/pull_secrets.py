"""Tells which images need the pull Secret that CCE keeps in every namespace, for Huawei's registry SWR."""

import re
from collections.abc import Iterator
from typing import Any

SWR_SECRET = "default-secret"

_SWR = re.compile(r"swr\.[^./]+\.(myhuaweicloud\.(com|cn|eu)|otc\.t-systems\.com)(:\d+)?/", re.IGNORECASE)


def is_in_swr(image: str) -> bool:
    """Return whether an image's registry is the shared edition of SWR, in any region."""
    return bool(_SWR.match(image))


def images_in(manifest: Any) -> Iterator[str]:
    """Yield the text of every `image` field in a manifest or a part of one, at any depth."""
    if isinstance(manifest, dict):
        if isinstance(manifest.get("image"), str):
            yield manifest["image"]
        manifest = list(manifest.values())
    for part in manifest if isinstance(manifest, list) else ():
        yield from images_in(part)
