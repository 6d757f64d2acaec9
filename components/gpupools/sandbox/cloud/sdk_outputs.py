"""Finds the outputs that a provider's Python SDK declares.

It parses the SDK's source, since importing the SDK takes seconds.
"""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpupools.core.base.properties import Properties

_SCALARS = {"int": 0, "float": 0.0, "bool": False}


@cache
def _classes(path: Path) -> dict[str, ast.ClassDef]:
    body = ast.parse(path.read_bytes()).body if path.exists() else []
    return {node.name: node for node in body if isinstance(node, ast.ClassDef)}


@cache
def _source_of(token: str) -> Path | None:
    """Return the Python SDK's source file for a resource's or function's token, or None if not found."""
    package, module, name = token.split(":")
    spec = find_spec(f"pulumi_{package}")
    if spec is None or spec.origin is None:
        return None
    folder = Path(spec.origin).parent / module.partition("/")[0].lower().removeprefix("index")
    files = (file for file in folder.glob("*.py") if file.stem.replace("_", "") == name.lower())
    return next(files, None)


def _getters(declared: ast.ClassDef) -> dict[str, ast.expr]:
    """Return the type annotation of each output of an SDK class, by the provider's name for the output."""
    found = {}
    for method in (node for node in declared.body if isinstance(node, ast.FunctionDef)):
        for decorator in method.decorator_list:
            if method.returns and ast.unparse(decorator).startswith("pulumi.getter"):
                renamed = isinstance(decorator, ast.Call) and ast.literal_eval(decorator.keywords[0].value)
                found[renamed or method.name] = method.returns
    return found


def _placeholder(annotation: ast.expr, text: str, folder: Path, *, nested: bool) -> Any:
    """Return a dummy value of the type in `annotation`, or None for a resource's optional output.

    Strings get the value `text`. `folder` holds the SDK's outputs.py, and `nested` is true inside one of that
    file's classes.
    """
    if isinstance(annotation, ast.Subscript):
        outer = ast.unparse(annotation.value)
        if outer == "Mapping":
            return {}
        # A resource's optional outputs are inputs that were left out. Nested ones are all optional.
        if outer == "Optional" and not nested:
            return None
        inner = _placeholder(annotation.slice, text, folder, nested=nested)
        return [inner] if outer == "Sequence" else inner
    name = ast.unparse(annotation).strip("'").rpartition(".")[2]
    if isinstance(annotation, ast.Constant) and (declared := _classes(folder / "outputs.py").get(name)):
        return _placeholders(declared, text, folder, nested=True)
    return _SCALARS.get(name, text)


def _placeholders(declared: ast.ClassDef, prefix: str, folder: Path, *, nested: bool) -> Properties:
    values = {
        name: _placeholder(annotation, f"{prefix}-{name.lower()}", folder, nested=nested)
        for name, annotation in _getters(declared).items()
    }
    return {name: value for name, value in values.items() if value is not None}


def placeholder_outputs(resource_type: str, key: str) -> Properties:
    """Return a dummy value, by name, for each output that the SDK says this resource type always has.

    Dummy strings start with `key`, the resource's id. The result is empty if the SDK is not installed.
    """
    source = _source_of(resource_type)
    declared = _classes(source).get(resource_type.rpartition(":")[2]) if source else None
    return _placeholders(declared, key, source.parent, nested=False) if source and declared else {}


def result_fields(function: str) -> list[str]:
    """Return the field names of a provider function's result, or [] if its SDK is not installed."""
    source, name = _source_of(function), function.rpartition(":")[2]
    declared = _classes(source).get(f"{name[0].upper()}{name[1:]}Result") if source else None
    return list(_getters(declared)) if declared else []
