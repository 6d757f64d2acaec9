"""`Component`, the base class of every gpupools component."""

from typing import Any, ClassVar

import pulumi

from gpupools.core.base.properties import Properties
from gpupools.runtime.program import once_per_stack
from gpupools.stack.notes import TOKEN


@once_per_stack
def components_of_stack() -> list["Component"]:
    """Return the list to which each of this library's components adds itself."""
    return []


class Component(pulumi.ComponentResource):
    """The base class of every gpupools component.

    A subclass's constructor checks its arguments, calls this constructor, registers its children, and ends
    with `_finish`.

    `note` is the data that the review and the policy pack need and no provider resource holds: see
    `stack/notes.py`. `checked` is an Output that resolves once the whole program has passed the rules. The
    component's registration waits for it, and children wait for their parent, so nothing is made before then.
    """

    type_name: ClassVar[str]  # The last part of its type token, which is in users' state.
    resource_name: str

    def __init__(
        self,
        resource_name: str,
        note: Properties,
        opts: pulumi.ResourceOptions | None,
        checked: pulumi.Output[None] | None = None,
    ) -> None:
        inputs = {"note": note if checked is None else checked.apply(lambda _: note)}
        super().__init__(TOKEN + self.type_name, resource_name, inputs, opts)
        self.resource_name, self._note = resource_name, note
        components_of_stack().append(self)

    def _finish(self, **outputs: Any) -> None:
        self.register_outputs({"note": self._note, **outputs})

    def child(self, **options: Any) -> pulumi.ResourceOptions:
        """Return resource options with this component as the parent, and `options` added.

        The options that the component itself was given are not passed on, since its aliases do not fit a
        child.
        """
        return pulumi.ResourceOptions(parent=self, **options)
