"""The running Pulumi program: state that lasts as long as it does, and a way to wait for its end."""

import asyncio
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pulumi

from gpupools.runtime.pulumi_compat import unfinished_step

T = TypeVar("T")

# How long the program may stand still before it is taken to be waiting for one of our resources.
_PATIENCE_SECONDS = 20.0
_POLL_SECONDS = 0.02


def once_per_stack(make: Callable[[], T]) -> Callable[[], T]:
    """Cache a function's result for each running program, since one process may run several."""
    results: WeakKeyDictionary[Any, T] = WeakKeyDictionary()

    @wraps(make)
    def cached() -> T:
        stack = pulumi.runtime.get_root_resource()
        if stack not in results:
            results[stack] = make()
        return results[stack]

    return cached


@once_per_stack
def _stalled_steps() -> list[object]:
    return []


async def program_end() -> None:
    """Wait until the program's own code has ended, and so has declared all that it will.

    Whatever depends on every declaration awaits this: the check of all components together, Kueue's quotas,
    the namespaces that may pull from a registry, and deletion protection. Merely being a coroutine is not
    enough, since a blocking look-up or an `await` runs the event loop in the middle of the program.

    A program that itself awaits one of those resources would deadlock, so this gives up once the program has
    made no progress for `_PATIENCE_SECONDS`. What is declared after that, or inside an `apply`, is reported
    by `Enforcer.late_checks`.
    """
    previous, since = None, 0.0
    while (step := unfinished_step()) is not None and step not in _stalled_steps():
        if step is not previous:
            previous, since = step, time.monotonic()
        elif time.monotonic() - since > _PATIENCE_SECONDS:
            _stalled_steps().append(step)
        await asyncio.sleep(_POLL_SECONDS)
