"""gpupools adopt"""

import json
import sys
import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml

from gpupools.cli.errors import UsageError
from gpupools.core.base.messages import listing, printable
from gpupools.core.base.properties import at, items_at
from gpupools.core.base.wire import decoded
from gpupools.core.clouds.ack.edits import CLUSTER_TYPE
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE
from gpupools.stack.adoption.keys import kind_of
from gpupools.stack.adoption.stack_file import AdoptionFile, Entry
from gpupools.stack.notes import TOKEN

_HOW = "Make it with: pulumi stack export > state.json"


def _entry(resource: Any) -> Entry:
    urn = at(resource, "urn")
    if not isinstance(urn, str) or urn.count("::") < 3:
        raise ValueError("a resource has no URN")
    # Even from an export with --show-secrets.
    inputs, outputs = (decoded(resource.get(key) or {}, secrets=False) for key in ("inputs", "outputs"))
    if not (isinstance(inputs, dict) and isinstance(outputs, dict)):
        inputs, outputs = {}, {}
    kind, key, parent, provider = (
        str(resource.get(key) or "") for key in ("type", "id", "parent", "provider")
    )
    options = {option: True for option in ("protect", "retainOnDelete") if resource.get(option) is True}
    return Entry(urn, kind, key, inputs, outputs, parent, provider, options)


def _read(path: str) -> list[Entry]:
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        state = json.loads(content, parse_constant=lambda _: None)
        if not isinstance(state, dict) or "deployment" not in state:
            raise ValueError("it has no deployment")
        # What the stack only reads, or is about to delete, is not its to hand over.
        owned = (
            r
            for r in items_at(state, "deployment", "resources")
            if not (at(r, "external") or at(r, "delete"))
        )
        return [entry for entry in map(_entry, owned) if entry.type != "pulumi:pulumi:Stack"]
    except (ValueError, RecursionError) as error:
        cause = "it is not JSON" if isinstance(error, json.JSONDecodeError | UnicodeError) else error
        raise UsageError(f"{path} is not a stack's exported state: {cause}. {_HOW}") from None


def _choose(entries: list[Entry], wanted: str | None) -> Entry:
    clusters = [entry for entry in entries if entry.type in BY_CLUSTER_TYPE]
    if wanted and not (clusters := [e for e in clusters if wanted in (e.name, e.urn, e.id)]):
        raise UsageError(f"the state has no cluster {wanted}. Leave out --cluster to see those that it has.")
    raw = [entry for entry in clusters if TOKEN not in entry.urn]
    usable = [entry for entry in raw if entry.type == CLUSTER_TYPE and kind_of(entry.props)]
    if len(usable) > 1:
        names = [entry.name for entry in usable]
        choices = names if len(set(names)) == len(names) else [entry.id for entry in usable]
        raise UsageError(f"a stack file holds one cluster. Choose with --cluster: {listing(choices, 100)}.")
    if usable:
        return usable[0]
    if raw:
        raise UsageError(
            f"only ACK clusters can be adopted, and {raw[0]} is not one. Attach with existingId."
        )
    raise UsageError(
        "gpupools manages this cluster already." if clusters else "the state has no ACK cluster to adopt."
    )


class _Dumper(yaml.SafeDumper):
    """Quotes whatever the engine, whose YAML is newer, could read as a number."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "'" if data[:1].isdigit() and "/" not in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def run(options: Namespace) -> int:
    entries = _read(options.state)
    cluster = _choose(entries, options.cluster)
    file = AdoptionFile(entries, cluster, options.by_id)
    notes = [
        "Merge this into the stack's file, and keep its other keys and its encryption lines.",
        *file.notes,
    ]
    for note in map(printable, notes):
        print(textwrap.fill(note, 110, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False))
    print(
        yaml.dump(
            {"config": file.config}, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110
        ),
        end="",
    )
    return 0
