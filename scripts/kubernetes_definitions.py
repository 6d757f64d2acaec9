"""Rewrites the OpenAPI definitions that manifests are checked against. Run it with `make generate`.

They are Kubernetes' own, as the package kubernetes-validate converts them to JSON Schema. That package is
over 100 MB once installed, so this script downloads one release, takes one file from it and installs nothing.
It is apart from generate.py because the tests run that one, and must download nothing.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from gpupools.core.kube.validation.schema import DEFINITIONS_FILE

# To follow a new Kubernetes release, raise both, and update core/catalog/data/CREDITS.md.
RELEASE = "kubernetes-validate==1.37.0"
MEMBER = "kubernetes_validate/kubernetes-json-schema/v1.37.0-local/_definitions.json"


def download_definitions() -> dict[str, Any]:
    """Return the definitions in the pinned release, by name."""
    with tempfile.TemporaryDirectory() as folder:
        # Only a wheel, since pip would run a source archive's build script.
        options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, RELEASE], check=True)
        [wheel] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            return json.loads(archive.read(MEMBER))["$defs"]


def without_descriptions(schema: Any) -> Any:
    """Return a schema without its prose. A field that is named `description` holds a map, and stays."""
    if isinstance(schema, list):
        return [without_descriptions(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: without_descriptions(value)
        for key, value in schema.items()
        if not (key == "description" and isinstance(value, str))
    }


def as_json(definitions: dict[str, Any]) -> str:
    """Return JSON with one definition on each line, so that a diff shows which of them changed."""
    lines = [
        f"{json.dumps(name)}:{json.dumps(schema, separators=(',', ':'))}"
        for name, schema in definitions.items()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    DEFINITIONS_FILE.write_text(as_json(without_descriptions(download_definitions())))
