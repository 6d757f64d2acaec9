"""Makes a protected destroy fail before it has deleted anything.

Pulumi looks at `protect` only when a resource's turn to be deleted comes, and a cluster's turn comes after
its workloads'. So `destroy --skip-preview` would delete those first. The stack therefore gets one empty
resource that is protected and depends on all the others, and so has the first turn. It stays when protection
is lifted, since the update that lifts it could not delete it.
"""

from collections.abc import Callable
from typing import Any, cast

import pulumi

from gpupools.runtime.component import components_of_stack
from gpupools.runtime.enforce import run_and_flush_refusal
from gpupools.runtime.program import once_per_stack, program_end
from gpupools.stack.notes import PROTECTION

# Pulumi's refusal quotes this name. Its own advice, `pulumi state unprotect`, leaves the cloud's flags on.
_NAME = "to-lift-it-set-deletionProtection-false-and-run-up"


class StackProtection:
    """Registers the `DeletionProtection` resource once the program has declared everything else."""

    def __init__(self) -> None:
        self._checks: list[Callable[[], None]] = []
        self._raw: list[pulumi.Resource] = []
        # Pulumi waits for every Output before it deletes anything, and fails the update with this one.
        pulumi.Output.from_input(cast(Any, self._register()))

    def turn_on(self, last_check: Callable[[], None]) -> None:
        """Protect the stack. `last_check` runs after the program's own code, and before any deletion."""
        if not self._checks:
            pulumi.runtime.register_stack_transformation(lambda args: self._raw.append(args.resource))
        self._checks.append(last_check)

    async def _register(self) -> None:
        await program_end()
        # A component that the rules refuse never gets a URN, and then nothing is registered here either.
        await pulumi.Output.all(*(component.urn for component in components_of_stack())).future()
        for check in self._checks:
            await run_and_flush_refusal(check)
        everything = [*components_of_stack(), *self._raw]
        opts = pulumi.ResourceOptions(protect=True, depends_on=everything) if self._checks else None
        pulumi.ComponentResource(PROTECTION, _NAME, {}, opts).register_outputs({})


@once_per_stack
def stack_protection() -> StackProtection:
    """Return the running program's protection, which is off until a cluster turns it on."""
    return StackProtection()
