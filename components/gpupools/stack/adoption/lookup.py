"""Finds the existing cluster and pools that `adopt` names, and compares them with their specs.

They are looked for in the stack's state, and then in the cloud account.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gpupools.core.base.messages import did_you_mean, listing, nearest
from gpupools.core.base.names import name_in
from gpupools.core.base.properties import Properties, known
from gpupools.core.clouds.ack.edits import CLUSTER_TYPE
from gpupools.core.clouds.ack.limits import POOL_TYPE
from gpupools.core.clouds.ack.takeover import Takeover
from gpupools.core.rules.findings import Finding, invalid
from gpupools.core.rules.rule import Found, Subject, Unchecked
from gpupools.core.specs.adoption import AdoptSpec
from gpupools.core.specs.parsing import problem
from gpupools.features.pools.declaration import with_types_on_sale
from gpupools.features.pools.rules.adoption import ADOPTION_INCOMPLETE, ADOPTION_MISMATCH
from gpupools.stack.adoption.cluster import compare_cluster, lacks_rrsa
from gpupools.stack.adoption.keys import is_fixed_size
from gpupools.stack.adoption.pool import compare_pool
from gpupools.stack.environment import Environment
from gpupools.stack.notes import TOKEN

CLUSTER = ""  # The cluster's key in `Environment.takeovers`. No pool can have this name.
ById = Mapping[str, Properties]


class NotFoundError(Exception):
    """Raised when `adopt` names nothing that can be adopted. Its text says what to do."""


class Candidate(NamedTuple):
    """Holds a cluster or a pool of the stack's state, which `adopt` may name."""

    urn: str
    id: str | None
    outputs: Properties


@dataclass(frozen=True)
class Sources:
    """Holds where to look for existing resources: the stack's state, and two look-ups in the cloud account.

    `state` is None, and a look-up returns None, if nothing answers, as under mocks.
    """

    state: Mapping[str, Properties] | None  # URN → its type and outputs.
    clusters: Callable[[str | None], ById | None]  # All of them, with the details of the one with this id.
    pools: Callable[[str], ById | None]  # Of one cluster.

    def stored(self, resource_type: str) -> list[Candidate]:
        """Return the state's resources of one type."""
        key = "nodePoolId" if resource_type == POOL_TYPE else "id"
        return [
            Candidate(urn, entry["outputs"].get(key), entry["outputs"])
            for urn, entry in (self.state or {}).items()
            if entry["type"] == resource_type
        ]


def _is_ours(stored: Candidate, name: str) -> bool:
    """Return whether a resource in the state is called `name`, and is the child of a gpupools component."""
    parents = stored.urn.split("::")[2].split("$")[:-1]
    return name_in(stored.urn) == name and bool(parents) and parents[-1].startswith(TOKEN)


def _suggestion(wanted: str, choices: list[str]) -> str:
    return did_you_mean(nearest(wanted, choices), otherwise=f"It has {listing(choices) or 'none'}.")


def _by_resource(wanted: str, noun: str, ours: Candidate | None, others: list[Candidate]) -> Candidate:
    """Return the resource among `others` whose Pulumi name or URN is `wanted`, or raise NotFoundError.

    Once adopted, a resource has moved under a gpupools component and has a new URN. `ours` is that resource,
    if the state has it, and is returned when nothing matches. `noun` is "pool" or "cluster", for messages.
    """
    named = [stored for stored in others if wanted in (stored.urn, name_in(stored.urn))]
    if len(named) > 1:
        raise NotFoundError(f"several have that name. Write one of: {listing(s.urn for s in named)}.")
    if found := next(iter(named), ours):
        return found
    choices = _suggestion(wanted, [name_in(stored.urn) for stored in others])
    raise NotFoundError(f"this stack has no {noun} {wanted}. {choices} For one outside the stack, give id.")


def _find(
    resource_type: str, adopt: AdoptSpec, name: str, sources: Sources, in_account: Callable[[], ById | None]
) -> Takeover:
    """Find the existing cluster or pool that `adopt` names, and return a `Takeover` with its properties.

    The stack's state is searched first, and then the cloud account, by calling `in_account`. `name` is the
    Pulumi name that gpupools gives the resource, under which the state has it once it is adopted.
    """
    noun = "pool" if resource_type == POOL_TYPE else "cluster"
    stored = sources.stored(resource_type)
    ours = next((each for each in stored if _is_ours(each, name)), None)
    others = [each for each in stored if each is not ours]
    # Pulumi shows a pool's id as cluster:pool, and the console as pool alone.
    wanted_id = adopt.id and adopt.id.rpartition(":")[2]
    if adopt.resource is None:
        found = next((each for each in (ours, *others) if each and each.id == wanted_id), None)
    elif sources.state is None:
        return Takeover(resource_type, {})
    else:
        found = _by_resource(adopt.resource, noun, ours, others)
    if ours and found is not ours:
        instead = f"Write id: {ours.id}" if ours.id else "Undo the edit"
        raise NotFoundError(
            f"it would replace the {noun} that is here already. {instead}, or use another name."
        )
    if found:
        entry = (sources.state or {})[found.urn]
        return Takeover(
            resource_type,
            found.outputs,
            found.id,
            alias=None if found is ours else found.urn,
            was_protected=entry.get("protect") is True,
            was_retained=entry.get("retainOnDelete") is True,
        )
    existing = in_account()
    if existing is not None and wanted_id not in existing:
        where = "the cluster" if noun == "pool" else "this account and region"
        raise NotFoundError(
            f"there is no {noun} {wanted_id} in {where}. {_suggestion(str(wanted_id), list(existing))}"
        )
    return Takeover(resource_type, (existing or {}).get(str(wanted_id), {}), wanted_id, is_import=True)


def _findings(takeover: Takeover, subject: Subject) -> Iterator[Finding]:
    if not takeover.live:
        yield ADOPTION_MISMATCH.finding(Unchecked(subject, "nothing said what is there to adopt.", "adopt"))
    for path, message in takeover.unchecked:
        yield ADOPTION_MISMATCH.finding(Unchecked(subject, message, ".".join(map(str, path))))
    for rule, problems in (
        (ADOPTION_MISMATCH, takeover.mismatches),
        (ADOPTION_INCOMPLETE, takeover.omissions),
    ):
        for path, message in problems:
            yield rule.finding(Found(subject, message, ".".join(map(str, path))))


def _uses_rrsa(environment: Environment) -> bool:
    mounts = (storage.spec.oss for storage in environment.storage.values() if storage)
    roles = (workload.spec.ram_role is not None for workload in environment.workloads)
    return any(mounts) or any(roles)


def _adopt_cluster(environment: Environment, adopt: AdoptSpec, sources: Sources) -> Takeover:
    assert environment.context
    cluster = _find(CLUSTER_TYPE, adopt, environment.context.key, sources, lambda: sources.clusters(adopt.id))
    if cluster.alias and (existing := sources.clusters(None)) is not None:
        name = cluster.live.get("name")
        cluster.id = cluster.id or next((key for key in existing if existing[key]["name"] == name), None)
        if cluster.id not in existing:
            raise NotFoundError(f"{name} is not in this account and region. Set alicloud:region to its own.")
    if cluster.live:
        compare_cluster(cluster, environment.context.spec)
    if lacks_rrsa(cluster) and _uses_rrsa(environment):
        cluster.refuse("overrides", "OSS mounts and RAM roles need RRSA, which is off", {"enableRrsa": True})
    return cluster


def _cluster_id(environment: Environment, sources: Sources) -> str | None:
    """Return the id of the existing cluster that adopted pools must be in, or None if it is unknown."""
    assert environment.context
    if CLUSTER in environment.takeovers:
        return environment.takeovers[CLUSTER].id
    if (existing_id := environment.context.spec.existing_id) is not None:
        if not isinstance(existing_id, str):
            raise NotFoundError("needs the cluster's existingId as plain text, and not as an Output.")
        return existing_id
    ids = [each.id for each in sources.stored(CLUSTER_TYPE) if _is_ours(each, environment.context.key)]
    if not ids and sources.state is not None:
        raise NotFoundError("a pool cannot move to a new cluster. Give the cluster `adopt` or existingId.")
    return next(iter(ids), None)


def _adopt_pool(environment: Environment, name: str, resource_name: str, sources: Sources) -> Takeover:
    spec, cluster_id = environment.pools[name].spec, _cluster_id(environment, sources)
    assert spec.adopt and environment.context
    pool = _find(
        POOL_TYPE,
        spec.adopt,
        resource_name,
        sources,
        lambda: sources.pools(cluster_id) if cluster_id else None,
    )
    for its_cluster in (pool.live.get("clusterId"), (spec.adopt.id or "").rpartition(":")[0]):
        if its_cluster and known(its_cluster) and cluster_id and its_cluster != cluster_id:
            raise NotFoundError(
                f"that pool is in the cluster {its_cluster}, and this one is {cluster_id}. Remove it here."
            )
    duplicates = (key for key, other in environment.takeovers.items() if pool.id and other.id == pool.id)
    if duplicate := next(duplicates, None):
        raise NotFoundError(f"the pool {duplicate} adopts the same one. Remove one of them.")
    if pool.is_import and cluster_id:
        pool.live = {**pool.live, "clusterId": cluster_id} if pool.live else {}
    if pool.live:
        context = with_types_on_sale(environment.context, environment.pools[name].kept_types)
        compare_pool(pool, name, spec, context)
    return pool


def _scaler_findings(
    environment: Environment, sources: Sources, names: Mapping[str, str]
) -> Iterator[Finding]:
    """Yield a finding if a new autoscaling pool is added to an adopted cluster that may have no autoscaler.

    gpupools sets up the autoscaler of an adopted cluster only if the config has the key `autoscaler`, and
    without one the new pool would never grow.
    """
    assert environment.context
    spec, cluster = environment.context.spec, environment.takeovers.get(CLUSTER)
    declared = [environment.pools[name] for name in names]
    new = [pool for pool in declared if pool.facts.scales and not pool.spec.adopt]
    if not (new and cluster and cluster.id) or spec.kind != "ack" or "autoscaler" in spec.given():
        return
    ours = {
        stored.id for stored in sources.stored(POOL_TYPE) if any(_is_ours(stored, n) for n in names.values())
    }
    adopted = {takeover.id for takeover in environment.takeovers.values()}
    older = [
        pool for key, pool in (sources.pools(cluster.id) or {}).items() if key in adopted or key not in ours
    ]
    if all(map(is_fixed_size, older)):
        message = "no other pool scales, so the cluster may have no autoscaler. Give it `autoscaler: {}`."
        yield ADOPTION_INCOMPLETE.finding(Found(new[0].facts, message))


def adopt(
    environment: Environment, sources: Sources, pools: Mapping[str, str], *, with_cluster: bool
) -> Iterator[Finding]:
    """Look up each cluster or pool that has `adopt`, compare it with its spec, and yield the findings.

    What is found is kept in `environment.takeovers`. `pools` maps the name of each pool to look at to its
    Pulumi name, and `with_cluster` says whether to look at the cluster too.
    """
    assert environment.context
    if with_cluster and (wanted := environment.context.spec.adopt):
        try:
            environment.takeovers[CLUSTER] = cluster = _adopt_cluster(environment, wanted, sources)
        except NotFoundError as error:
            yield invalid(problem("adopt", str(error)), ("cluster",))
            return
        yield from _findings(cluster, ("cluster",))
    for name in (name for name in pools if environment.pools[name].spec.adopt):
        try:
            environment.takeovers[name] = pool = _adopt_pool(environment, name, pools[name], sources)
        except NotFoundError as error:
            yield invalid(problem("adopt", str(error)), ("pools", name))
        else:
            yield from _findings(pool, environment.pools[name].facts)
    yield from _scaler_findings(environment, sources, pools)
