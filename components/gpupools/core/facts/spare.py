"""The placeholders that keep a pool's spare GPUs warm."""

import re

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod


def spare_name(pool: str) -> str:
    """Of the placeholders' Deployment, and of their priority class."""
    return f"gpupools-{pool}-spare"


def is_spare(pod: Pod) -> bool:
    """Any other pod preempts these, so they cost money but are nobody's rival."""
    return bool(re.fullmatch(spare_name(".+"), str(at(pod.template, "spec", "priorityClassName"))))
