"""Which existing cluster or pool a component takes over."""

from pydantic import model_validator
from typing_extensions import Self

from gpupools.core.specs.base import Spec, Text, Word, field


class AdoptSpec(Spec):
    resource: Text | None = field("The name, or URN, of a resource in this stack.", min_length=1)
    id: Word | None = field("The id of one in the account.")
    protect: bool | None = field(
        "Pulumi's `protect`. Default: on if it was on before, or under deletion protection."
    )
    retain_on_delete: bool | None = field("Pulumi's `retainOnDelete`. Default: as it was before.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.resource is None) == (self.id is None):
            raise ValueError("takes either resource, for one in this stack, or id, for one in the account.")
        return self


class PoolAdoptSpec(AdoptSpec):
    label: bool | None = field("Add the label `gpupools/pool` to its nodes. Default: only with `resource`.")

    @property
    def adds_label(self) -> bool:
        """Older engines import only what needs no change."""
        return self.id is None if self.label is None else self.label
