"""Generates the TypedDicts of the components' arguments from the specs."""

from datetime import date
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from gpupools.core.base.names import camel, snake
from gpupools.core.specs.base import Spec, nested_specs
from gpupools.core.specs.field_types import Also
from gpupools.core.specs.pod import EnvValue, PodSpec
from gpupools.core.specs.shared import SharedClusterSpec
from gpupools.core.specs.workloads import WORKLOAD_SPECS, WorkloadEntry
from gpupools.core.stackfile.sections import SECTIONS

HEAD = '''"""The components' arguments. Generated from the specs by `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Literal, TypedDict

from pulumi import ComponentResource, Input

from gpupools.core.specs.base import Spec
'''
COMPONENTS = {
    "AccountSpec": "AckAccount",
    "PoolSpec": "GpuNodePool",
    "NamespaceSpec": "GpuNamespace",
    "StorageSpec": "GpuStorage",
    **{spec.__name__: f"Gpu{kind.title()}" for kind, spec in WORKLOAD_SPECS.items()},
}
# These fields take components, which the specs cannot name.
LINKS = {
    "cluster": "ComponentResource",
    "pool": "str | ComponentResource | Sequence[str | ComponentResource]",
}


def name_of(spec: type[Spec]) -> str:
    """Return the name of a spec's TypedDict."""
    return COMPONENTS.get(spec.__name__, spec.__name__.removesuffix("Spec")) + "Args"


def forms(annotation: Any, metadata: tuple[Any, ...] = ()) -> list[str]:
    """Return the members of the union that a field takes. `metadata` is that of its `Annotated` types."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return forms(inner[0], (*metadata, *inner[1:]))
    also = [item.kind.__name__ for item in metadata if isinstance(item, Also)]
    if origin in (Union, UnionType):
        return [*(form for member in inner if member is not NoneType for form in forms(member)), *also]
    if origin is Literal:
        return [f"Literal{list(inner)}", *also]
    if origin is tuple:
        return [*forms(inner[0]), f"Sequence[{union(inner[0])}]"]
    if origin is dict:
        return [f"Mapping[str, {union(inner[1])}]"]
    if annotation is Any:
        is_text = any(getattr(item, "json_schema_input_type", None) is str for item in metadata)
        return ["Input[str]", "float"] if is_text else ["Any"]
    if annotation is EnvValue:
        return [name_of(annotation), "Spec", "Input[str]", "float"]
    if issubclass(annotation, Spec):
        return [name_of(annotation), "Spec", *(kind.__name__ for kind in annotation.shorthands)]
    assert annotation in (str, int, float, bool, date), annotation
    return [annotation.__name__, *also]


def union(annotation: Any, metadata: tuple[Any, ...] = ()) -> str:
    """Return the type that a field takes, as source text."""
    return " | ".join(dict.fromkeys(forms(annotation, metadata)))


def typed_dict(name: str, fields: dict[str, str], base: str = "TypedDict") -> str:
    """Return the source of a TypedDict that has each field in snake_case and in camelCase."""
    spellings = {key: kind for field, kind in fields.items() for key in (snake(field), camel(field))}
    lines = [f"    {key}: {kind} | None\n" for key, kind in spellings.items()]
    return f"\n\nclass {name}({base}, total=False):\n{''.join(lines)}"


def fields_of(spec: type[Spec]) -> dict[str, str]:
    """Return the type of each of a spec's own keys. Those that every workload has are PodSpec's."""
    inherited = PodSpec.model_fields if spec in WORKLOAD_SPECS.values() else {}
    own = {name: field for name, field in spec.model_fields.items() if name not in inherited}
    types = {name: union(field.annotation, tuple(field.metadata)) for name, field in own.items()}
    links = {name: kind for name, kind in LINKS.items() if "Any" in types.get(name, "") or name == "pool"}
    return {name: links.get(name, kind) for name, kind in types.items()}


def argument_types() -> str:
    """Return the source of core/specs/arguments.py."""
    workloads = WORKLOAD_SPECS.values()
    roots = [section.spec for section in SECTIONS.values() if section.spec not in (None, WorkloadEntry)]
    text = HEAD
    for spec in nested_specs(*roots, PodSpec, *workloads, SharedClusterSpec):
        text += typed_dict(name_of(spec), fields_of(spec), "PodArgs" if spec in workloads else "TypedDict")
    sections = {name: union(section.spec or Any) for name, section in SECTIONS.items()}
    sections["workloads"] = " | ".join([*map(name_of, workloads), "Spec"])
    entries = {
        name: f"Mapping[str, {kind}]" if SECTIONS[name].by else kind for name, kind in sections.items()
    }
    aliases = "".join(f"{cloud}ClusterArgs = ClusterArgs\n" for cloud in ("Ack", "Acs", "Cce"))
    return f"{text}{typed_dict('GpuEnvironmentArgs', entries)}\n\n{aliases}"
