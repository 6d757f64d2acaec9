"""Names and recognises the placeholder pods that keep a pool's spare GPUs warm."""

import re

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod


def spare_name(pool: str) -> str:
    """Return the name of a pool's Deployment of placeholders, which is also that of their PriorityClass."""
    return f"gpupools-{pool}-spare"


def is_spare(pod: Pod) -> bool:
    """Return whether a pod is one of the placeholders that keep a pool's spare GPU nodes running.

    Any other pod can preempt a placeholder, so it costs money but never keeps a pod from running.
    """
    return bool(re.fullmatch(spare_name(".+"), str(at(pod.template, "spec", "priorityClassName"))))
