"""What no provider resource carries. A component registers it under `note`, as input and output.

Notes live in users' state, so a later release may add keys but must read these.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields

from gpupools.core.base.properties import UNKNOWN, Properties, compact, known, to_int
from gpupools.core.base.resource import Resource
from gpupools.core.catalog.quotes import Quotes
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.namespace import Namespace
from gpupools.core.specs.access import GrantSpec
from gpupools.features.pools.declaration import DeclaredPool
from gpupools.stack.settings import Settings

TOKEN = "gpupools:index:"
# Registered only in a preview that is refused, to carry its findings to the review.
REFUSAL = f"{TOKEN}Refusal"
# Holds a whole stack's deletion protection.
PROTECTION = f"{TOKEN}DeletionProtection"


def cluster_note(cluster: Cluster, settings: Settings, grants: Mapping[str, GrantSpec]) -> Properties:
    facts = compact(asdict(cluster))
    if cluster.overlays:
        facts["overlays"] = {name: "" if cidr == UNKNOWN else cidr for name, cidr in cluster.overlays.items()}
    names = {grant.principal: name for name, grant in grants.items() if isinstance(grant.principal, str)}
    return compact({"cluster": cluster.key, "facts": facts, "grants": names, **settings.as_sections()})


def shared_note(key: str, export: object, settings: Settings) -> Properties:
    return compact({"cluster": key, "export": export, **settings.as_sections()})


def pool_note(pool: DeclaredPool, quotes: Quotes) -> Properties:
    """Return a pool's note. It carries the cloud's live prices for its types to the review and the pack."""
    facts = pool.facts
    in_region = quotes.get(facts.region or "", {})
    prices = {
        machine.name: in_region[machine.name] for machine in facts.machines if machine.name in in_region
    }
    return compact(
        {
            "cluster": facts.cluster,
            "pool": pool.name,
            "system": facts.platform,
            "region": facts.region,
            "zones": list(facts.zones),
            "adopted": bool(pool.spec.adopt) or None,
            "ownTags": sorted(pool.spec.tags),
            "reservation": None if pool.platform.pool_type else pool.properties,
            "quotes": {facts.region: prices} if prices else None,
        }
    )


def namespace_note(namespace: Namespace) -> Properties:
    fields = {"namespace": namespace.name, "gpus": dict(namespace.gpus), "borrow": namespace.borrow}
    return compact({"cluster": namespace.cluster, **fields})


def read_namespace_note(note: Properties) -> Namespace:
    written = note.get("gpus")
    gpus = (
        {pool: to_int(amount) or 0 for pool, amount in written.items()} if isinstance(written, dict) else {}
    )
    return Namespace(str(note["namespace"]), note.get("cluster"), gpus, note.get("borrow") is not False)


def storage_note(name: str, cluster: str, namespaces: Iterable[str]) -> Properties:
    return compact({"cluster": cluster, "storage": name, "listed": sorted(namespaces)})


def workload_note(name: str, cluster: str) -> Properties:
    return {"cluster": cluster, "workload": name}


def note_of(resource: Resource | None) -> Properties:
    note = resource.props.get("note") if resource and resource.type.startswith(TOKEN) else None
    # Only an export comes from an Output, and so may be unknown or secret.
    is_readable = isinstance(note, dict) and all(
        known(value) for key, value in note.items() if key != "export"
    )
    return note if note and is_readable else {}


def read_cluster_note(note: Properties) -> Cluster:
    names = {field.name for field in fields(Cluster)}
    return Cluster(**{name: value for name, value in note["facts"].items() if name in names})
