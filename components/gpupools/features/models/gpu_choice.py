"""Chooses how many GPUs a model gets, and of which kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from gpupools.core.catalog.language_models import LanguageModel
from gpupools.core.catalog.machines import Machine
from gpupools.features.models.gpu_cards import Card, card_of
from gpupools.features.models.precision import incompatibilities
from gpupools.features.models.sizing import GPU_COUNTS, ServerSettings, estimate_memory, heads_divide, holds


class ChosenGpus(NamedTuple):
    """Holds a tensor-parallel size, and the instance types that can run the model with it."""

    tensor: int
    machines: list[Machine]  # Those that can run it. Where none can, the rules say why.


def with_dtype(model: LanguageModel, card: Card, settings: ServerSettings) -> ServerSettings:
    """Return `settings` with the dtype set to float16 if vLLM needs that on this GPU, or else unchanged.

    Before 0.9, vLLM exits when it loads a bfloat16 model on a GPU without bfloat16. Later releases fall back
    to float16 by themselves.
    """
    must_halve = settings.server == "vllm" and settings.before(0, 9) and (card.capability or 8) < 8
    if must_halve and model.dtype == "bfloat16" and not (settings.dtype or model.refuses_float16):
        return replace(settings, dtype="float16")
    return settings


def _may_start(model: LanguageModel, card: Card, settings: ServerSettings) -> bool:
    return heads_divide(model, settings.tensor) and not estimate_memory(model, card, settings).cannot_fit


def _machines_that_run(
    model: LanguageModel,
    machines: list[Machine],
    settings: ServerSettings,
    fits: Callable[[LanguageModel, Card, ServerSettings], bool],
) -> list[Machine]:
    """Return the instance types among `machines` that can run the model with `settings`.

    Such a type has enough GPUs for the parallel sizes, its GPU passes the memory test `fits`, and the server
    is not certain to refuse that GPU.
    """
    able = []
    for machine in machines:
        card = card_of(machine)
        if card is None or (machine.gpu_count or 0) < settings.tensor * settings.pipeline * settings.data:
            continue
        on_card = with_dtype(model, card, settings)
        is_refused = any(each.certain for each in incompatibilities(model, card, on_card))
        if fits(model, card, on_card) and not is_refused:
            able.append(machine)
    return able


def choose_gpus(
    model: LanguageModel, machines: list[Machine], settings: ServerSettings, tensor: int | None
) -> ChosenGpus:
    """Choose a tensor-parallel size for a model, and return it with the instance types that can run it.

    The size is the smallest that holds the model with a safe margin on some machine. Failing that, it is the
    largest on which the server might start. If it can start on none, the largest size that fits on one node
    is returned anyway, so that the rules can say how much is lacking. If the author set a size, it is passed
    as `tensor`, and only the machines are chosen.
    """
    most = max((machine.gpu_count or 0 for machine in machines), default=0)
    possible = [n for n in GPU_COUNTS if n * settings.pipeline * settings.data <= most]
    sizes = [tensor] if tensor else [size for size in possible if heads_divide(model, size)]
    for fits, ordered_sizes in ((holds, sizes), (_may_start, sizes[::-1])):
        for size in ordered_sizes:
            if able := _machines_that_run(model, machines, replace(settings, tensor=size), fits):
                return ChosenGpus(size, able)
    return ChosenGpus(max(sizes, default=1), [])


def gpu_models_to_select(chosen: list[Machine], machines: list[Machine]) -> tuple[str, ...]:
    """Return the `gpuModels` that restrict a pod to the GPUs of `chosen`, a subset of `machines`.

    The result is empty if `machines` have no other kind of GPU, as no restriction is needed then.
    """

    def cards(listed: list[Machine]) -> set[tuple[str | None, float | None]]:
        return {(machine.gpu_model, machine.gpu_memory_gib) for machine in listed}

    wanted, others = cards(chosen), cards(machines) - cards(chosen)
    if not others:
        return ()
    ambiguous = {name for name, _ in others}
    return tuple(sorted(f"{name}-{gib:g}GB" if name in ambiguous else name for name, gib in wanted if name))
