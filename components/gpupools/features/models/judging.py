"""Every verdict on every model server of a stack."""

from collections.abc import Iterator
from dataclasses import replace

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import UNKNOWN
from gpupools.core.base.redaction import masked
from gpupools.core.catalog.language_models import LanguageModel, LanguageModels
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.matching import PoolFit, placements
from gpupools.core.specs.pool import POOL_LABEL
from gpupools.features.models.gpu_cards import card_of
from gpupools.features.models.memory import Seat, Trial
from gpupools.features.models.precision import lacks
from gpupools.features.models.servers import MODEL_ANNOTATION, Server, servers_of
from gpupools.features.models.sizing import budget
from gpupools.features.models.verdicts import (
    Verdict,
    port_verdicts,
    shape_verdicts,
    shard_verdicts,
    unchecked,
)

_TOO_LARGE = "model-too-large"


def _model_of(server: Server, models: LanguageModels) -> tuple[LanguageModel | None, bool]:
    """The model, and whether only the name that clients call it by says so."""
    source, served = (server.flags.values.get(key, "") for key in ("model", "served_name"))
    is_folder = source.startswith(("/", ".")) or source.count("/") != 1
    declared = server.declared_model
    if model := models.served(source, declared) or (models.find(declared or "") if is_folder else None):
        return model, False
    return models.find(served) if is_folder and source else None, True


def _unknown_model(server: Server, models: LanguageModels) -> Verdict:
    name = server.declared_model or server.flags.values["model"]
    key = "model" if server.is_derived else "args"
    if name == UNKNOWN:
        return unchecked(
            _TOO_LARGE,
            f"{server.title}'s model is not known yet. Name it in the pod annotation {MODEL_ANNOTATION}.",
            key,
        )
    near = models.nearest(name)
    like = f"`like: {near}`, if it is like that" if near else "`like`, with a model that it knows"
    why = (
        f"the catalog does not know the model {masked(name[:200])}. "
        f"Under gpupools:models, give its shape, or {like}."
    )
    return unchecked(_TOO_LARGE, why, key)


def _seats(server: Server, fits: list[PoolFit]) -> tuple[list[Seat], list[str]]:
    """The GPUs that the pod may get, and the pools where those are unknown."""
    seats, unknown = [], []
    for fit in fits:
        cards = [card_of(node.machine) for node, verdict in fit.options if not verdict.misses]
        if None in cards or "instanceTypes" in fit.pool.unknown:
            unknown.append(fit.pool.name)
        for card in dict.fromkeys(filter(None, cards)):
            most = max(machine.gpu_count or 0 for machine in fit.pool.machines if card_of(machine) == card)
            # Whether a pod can take more than its share depends on the pool's isolation.
            least = min(card.least_gib, server.shared_gib or card.least_gib)
            seats.append(Seat(fit.pool.name, replace(card, least_gib=least), most))
    return seats, unknown


def _precision_verdicts(
    server: Server, model: LanguageModel | None, seats: list[Seat], is_whole: bool
) -> Iterator[Verdict]:
    found = [(seat, lacks(model, seat.card, server.launch)) for seat in seats]
    if refused := [(seat, lack) for seat, each in found for lack in each]:
        seat, lack = max(refused, key=lambda pair: pair[1].certain)
        certain = is_whole and all(any(lack.certain for lack in each) for _, each in found)
        yield Verdict("unsupported-precision", f"in {seat.pool}, {lack.reason}. {lack.fix}.", certain=certain)
    elif unsure := [seat.card.name for seat in seats if seat.card.capability is None]:
        why = f"the compute capability of the {listing(dict.fromkeys(unsure))} is not in the catalog."
        if server.launch.dtype == "bfloat16" or server.launch.quantization or (model and model.quantization):
            yield unchecked("unsupported-precision", why)


def _memory_verdicts(trials: list[Trial], is_whole: bool, is_alias: bool) -> Iterator[Verdict]:
    worst = min(trials, key=lambda trial: (not trial.sums.impossible, trial.sums.spare - trial.sums.margin))
    if worst.sums.comfortable and not worst.sums.impossible:
        return
    server, model = worst.server, worst.model
    # A quantised build is often served under the name of its original.
    least = replace(model, quantization="4bit", weight_bytes=None) if is_alias else model
    certain = is_whole and all(budget(least, trial.seat.card, server.launch).impossible for trial in trials)
    basis = " This takes the model from --served-model-name." if is_alias else ""
    key = "model" if server.is_derived else "args"
    yield Verdict(_TOO_LARGE, f"{worst.arithmetic}{basis} {worst.fix}", key, certain)


def _verdicts(server: Server, fits: list[PoolFit], is_alone: bool, facts: Facts) -> Iterator[Verdict]:
    flags, models = server.flags, facts.catalog.language_models
    if flags.is_partial:
        why = (
            "the server's flags are not all in the pod's command line, so its model, GPUs and "
            "port were not judged."
        )
        yield unchecked(_TOO_LARGE, why)
        return
    yield from shard_verdicts(server, is_alone)
    yield from port_verdicts(server) if is_alone else ()
    model, is_alias = _model_of(server, models)
    yield from shape_verdicts(server, model) if model else ()
    seats, unknown = _seats(server, fits)
    cluster = facts.cluster_of(server.pod)
    is_serverless = any(key.startswith("alibabacloud.com/") for key, _ in server.pod.needs.labels)
    is_open = cluster is None or cluster.attached or is_serverless
    terms = server.pod.needs.terms
    is_pinned = terms is not None and all(any(need.key == POOL_LABEL for need in term) for term in terms)
    is_whole = not unknown and (is_pinned or not (cluster and cluster.attached))
    by_flags_alone = is_alias or bool(flags.unread)
    yield from _precision_verdicts(server, None if by_flags_alone else model, seats, is_whole)
    if "model" not in flags.values:
        return  # The server's own default is a toy.
    if model is None:
        yield _unknown_model(server, models)
    elif flags.unread:
        yield unchecked(_TOO_LARGE, f"the value of {listing(flags.unread)} cannot be read.")
    elif flags.unmodelled:
        yield unchecked(
            _TOO_LARGE, f"{listing(flags.unmodelled)} changes the memory that {model.name} needs."
        )
    else:
        if seats:
            yield from _memory_verdicts(
                [Trial(server, model, seat, facts) for seat in seats], is_whole, is_alias
            )
        if unknown:
            why = (
                f"the GPU memory in {listing(unknown)} is not known. Give gpuMemoryGib under "
                "gpupools:instanceTypes."
            )
            yield unchecked(_TOO_LARGE, why, "pool")
        elif is_open and not seats:
            yield unchecked(
                _TOO_LARGE, f"the GPUs that {model.name} would run on are not in this stack.", "pool"
            )


def verdicts(facts: Facts) -> list[tuple[Pod, Verdict]]:
    found = []
    for pod, fits in placements(facts):
        servers = servers_of(pod)
        for server in servers:
            is_alone = sum(other.container is server.container for other in servers) == 1
            for verdict in _verdicts(server, fits, is_alone, facts):
                found.append((pod, verdict if server.is_sure else verdict._replace(certain=False)))
    return list(dict.fromkeys(found))
