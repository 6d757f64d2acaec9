"""Collects the spec of each kind of workload. Every file in this folder defines one subclass of `PodSpec`."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Annotated, Any, Literal

from pydantic import create_model

from gpupools.core.specs.base import field
from gpupools.core.specs.field_types import one_of
from gpupools.core.specs.pod import PodSpec


def _specs() -> Iterator[type[PodSpec]]:
    for file in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{file.name}")
        classes = (value for value in vars(module).values() if isinstance(value, type))
        yield from (cls for cls in classes if cls.__module__ == module.__name__ and issubclass(cls, PodSpec))


WORKLOAD_SPECS = {spec.kind_name: spec for spec in _specs()}

_KIND: Any = Annotated[Literal[tuple(WORKLOAD_SPECS)], one_of(*WORKLOAD_SPECS)]
# An entry of `gpupools:workloads` whose kind is not known yet. It has the keys of every kind, for merging
# defaults, for the config reference and for the editors' schema.
WorkloadEntry: type[PodSpec] = create_model(
    "WorkloadEntry",
    __base__=tuple(WORKLOAD_SPECS.values()),
    kind=(_KIND | None, field("The kind of workload. Required, unless `sample` or `model` gives it.")),
)
