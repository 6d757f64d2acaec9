"""How many GPUs a model gets, and of which kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from gpupools.core.catalog.language_models import LanguageModel
from gpupools.core.catalog.machines import Machine
from gpupools.features.models.gpu_cards import Card, card_of
from gpupools.features.models.precision import lacks
from gpupools.features.models.sizing import GPU_COUNTS, Launch, budget, heads_divide, holds


class Size(NamedTuple):
    tensor: int
    machines: list[Machine]  # Those that can run it. Where none can, the rules say why.


def with_dtype(model: LanguageModel, card: Card, launch: Launch) -> Launch:
    """Before 0.9, vLLM exits on a card without bfloat16, where later releases fall back."""
    must_halve = launch.server == "vllm" and launch.before(0, 9) and (card.capability or 8) < 8
    if must_halve and model.dtype == "bfloat16" and not (launch.dtype or model.refuses_float16):
        return replace(launch, dtype="float16")
    return launch


def _may_start(model: LanguageModel, card: Card, launch: Launch) -> bool:
    return heads_divide(model, launch.tensor) and not budget(model, card, launch).impossible


def size_of(model: LanguageModel, machines: list[Machine], launch: Launch, tensor: int | None) -> Size:
    """The fewest shards that hold it well, or failing that the most. `tensor` is the author's own count."""
    copies = launch.pipeline * launch.data

    def able(shards: int, test: Callable[[LanguageModel, Card, Launch], bool]) -> list[Machine]:
        def runs(card: Card) -> bool:
            tried = with_dtype(model, card, replace(launch, tensor=shards))
            return test(model, card, tried) and not any(lack.certain for lack in lacks(model, card, tried))

        roomy = (machine for machine in machines if (machine.gpu_count or 0) >= shards * copies)
        return [machine for machine in roomy if (card := card_of(machine)) and runs(card)]

    most = max((machine.gpu_count or 0 for machine in machines), default=0)
    counts = [tensor] if tensor else [n for n in GPU_COUNTS if n * copies <= most and heads_divide(model, n)]
    trials = [*((n, holds) for n in counts), *((n, _may_start) for n in reversed(counts))]
    sizes = (Size(shards, able(shards, test)) for shards, test in trials)
    return next((size for size in sizes if size.machines), Size(max(counts, default=1), []))


def models_among(chosen: list[Machine], machines: list[Machine]) -> tuple[str, ...]:
    """`gpuModels` that keep a pod on the chosen machines' cards. Nothing where there are no others."""

    def cards(listed: list[Machine]) -> set[tuple[str | None, float | None]]:
        return {(machine.gpu_model, machine.gpu_memory_gib) for machine in listed}

    wanted, others = cards(chosen), cards(machines) - cards(chosen)
    if not others:
        return ()
    ambiguous = {name for name, _ in others}
    return tuple(sorted(f"{name}-{gib:g}GB" if name in ambiguous else name for name, gib in wanted if name))
