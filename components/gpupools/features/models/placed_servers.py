"""Joins each model server of a stack to its model and to the GPUs that it may get, for the rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpupools.core.catalog.language_models import LanguageModel, LanguageModels
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Likely, Unchecked
from gpupools.core.scheduling.matching import PoolFit, pool_fits
from gpupools.core.specs.pool import POOL_LABEL
from gpupools.features.models.gpu_cards import Card, card_of
from gpupools.features.models.server_containers import Server, servers_of


@dataclass(frozen=True)
class PoolGpu:
    """Describes one kind of GPU in one pool."""

    pool: str
    card: Card
    most_per_node: float


@dataclass(frozen=True)
class PlacedServer:
    """Holds a model server, with the language model that it loads and the GPUs that its pod may get."""

    server: Server
    is_alone: bool  # Its container starts no other server.
    model: LanguageModel | None
    model_is_guessed: bool  # Only --served-model-name says which model it loads.
    gpus: list[PoolGpu]  # Those that its pod may get.
    pools_with_unknown_gpus: list[str]
    all_gpus_known: bool  # Its pod can get no GPU but `gpus`.

    def failure(self, message: str, key: str = "args", *, certain: bool = True) -> Found:
        """Return a `Found` saying that the server fails, which points at the config key `key`.

        It is the weaker `Likely` if `certain` is false, or if the container may not start this server at all.
        """
        report = Found if certain and self.server.is_sure else Likely
        return report(self.server.pod, message, key)

    def unchecked(self, reason: str, key: str = "args") -> Unchecked:
        """Return an `Unchecked` saying why the server could not be judged, which points at the key `key`."""
        return Unchecked(self.server.pod, reason, key)


def _model_of(server: Server, models: LanguageModels) -> tuple[LanguageModel | None, bool]:
    """Return the language model that a server loads (None if unknown), and whether that is a guess.

    It is a guess if neither the model argument nor the pod's annotation names a known model, so that only
    --served-model-name is left to go by.
    """
    source, declared = server.flags.values.get("model", ""), server.declared_model
    is_folder = source.startswith(("/", ".")) or source.count("/") != 1
    if model := models.served(source, declared):
        return model, False
    if is_folder and (model := models.find(declared or "")):
        return model, False
    served_name = server.flags.values.get("served_name", "")
    return (models.find(served_name) if is_folder and source else None), True


def _gpus_of(server: Server, fits: list[PoolFit]) -> tuple[list[PoolGpu], list[str]]:
    """Return the GPUs that a server's pod may get, and the names of its pools that have unknown GPUs."""
    gpus, unknown = [], []
    for fit in fits:
        cards = [card_of(node.machine) for node, node_fit in fit.options if not node_fit.misses]
        if None in cards or "instanceTypes" in fit.pool.unknown:
            unknown.append(fit.pool.name)
        for card in dict.fromkeys(filter(None, cards)):
            most = max(machine.gpu_count or 0 for machine in fit.pool.machines if card_of(machine) == card)
            # Whether a pod can take more than its share depends on the pool's isolation, so the share
            # lowers only the least that it gets.
            least = min(card.least_gib, server.shared_gib or card.least_gib)
            gpus.append(PoolGpu(fit.pool.name, replace(card, least_gib=least), most))
    return gpus, unknown


def _may_use_undeclared_pools(pod: Pod, facts: Facts) -> bool:
    """Return whether a pod may land on a pool that this stack does not declare.

    It may if it is on an attached cluster, and does not select a pool by the pool label.
    """
    cluster, terms = facts.cluster_of(pod), pod.needs.terms
    is_pinned = terms is not None and all(any(need.key == POOL_LABEL for need in term) for term in terms)
    return cluster is not None and cluster.attached and not is_pinned


def _place_all(facts: Facts) -> list[PlacedServer]:
    placed = []
    for pod, fits in pool_fits(facts):
        servers = servers_of(pod)
        for server in servers:
            model, is_guessed = _model_of(server, facts.catalog.language_models)
            gpus, unknown = _gpus_of(server, fits)
            placed.append(
                PlacedServer(
                    server,
                    is_alone=sum(other.container is server.container for other in servers) == 1,
                    model=model,
                    model_is_guessed=is_guessed,
                    gpus=gpus,
                    pools_with_unknown_gpus=unknown,
                    all_gpus_known=not unknown and not _may_use_undeclared_pools(pod, facts),
                )
            )
    return placed


def placed_servers(facts: Facts) -> list[PlacedServer]:
    """Return every model server of a stack."""
    return facts.once(_place_all)


def readable_servers(facts: Facts) -> Iterator[PlacedServer]:
    """Yield the model servers whose flags can all be read from the pod's command line.

    A server that uses --config, for example, is skipped. The rule `model-too-large` reports it as unchecked.
    """
    return (placed for placed in placed_servers(facts) if not placed.server.flags.is_partial)
