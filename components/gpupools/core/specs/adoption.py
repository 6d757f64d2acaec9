"""Defines how a component names the existing cluster or pool that it takes over."""

from pydantic import model_validator
from typing_extensions import Self

from gpupools.core.specs.base import Spec, field
from gpupools.core.specs.field_types import Text, Word


class AdoptSpec(Spec):
    """The existing resource to take over, and the Pulumi options that it gets."""

    resource: Text | None = field(
        "The Pulumi name or URN of the resource, if it is in this stack.", min_length=1
    )
    id: Word | None = field("The resource's id in the cloud account, in place of `resource`.")
    protect: bool | None = field(
        "Pulumi's `protect`. Default: true if it was before, or if `deletionProtection` is on."
    )
    retain_on_delete: bool | None = field("Pulumi's `retainOnDelete`. Default: as it was before.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.resource is None) == (self.id is None):
            raise ValueError("takes either resource, for one in this stack, or id, for one in the account.")
        return self


class PoolAdoptSpec(AdoptSpec):
    """The existing node pool to take over, and the Pulumi options that it gets."""

    label: bool | None = field(
        "Add the label `gpupools/pool` to its nodes. Default: true with `resource`, false with `id`."
    )

    @property
    def adds_label(self) -> bool:
        """Return whether the adopted pool's nodes get the label `gpupools/pool`.

        By default a pool that is adopted by id does not get it. Such a pool is imported, and older Pulumi
        engines import only a resource that needs no change.
        """
        return self.id is None if self.label is None else self.label
