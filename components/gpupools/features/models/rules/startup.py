"""These rules judge whether a server's parallel sizes, precision and context suit its model and its GPUs.

`_check_shards`, `_check_division` and `_check_precision` can each find a failure that is only likely. Each
has an error rule, which reports what is certain or unchecked. The warning `server-may-not-start` reports the
likely failures of all three, so that a user can waive a doubt and still be stopped by an error.
"""

from collections.abc import Callable, Iterator

from gpupools.core.base.messages import count, listing
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Likely, Reports, rule
from gpupools.features.models.placed_servers import PlacedServer, readable_servers
from gpupools.features.models.precision import incompatibilities
from gpupools.features.models.server_containers import Server
from gpupools.features.models.shell import env_of
from gpupools.features.models.sizing import GPU_COUNTS, heads_divide, needs_expert_parallel


def _parallel_sizes(server: Server) -> list[str]:
    """Return the names of a server's parallel sizes that are above 1, such as ["tensor", "pipeline"]."""
    return [name for name in ("tensor", "pipeline", "data", "nodes") if (server.flags.count(name) or 1) > 1]


def _uses(server: Server, shards: int) -> str:
    """Return a clause that says how many GPUs a server uses, and which flags make it so."""
    flags = server.flags
    sizes = " and ".join(f"{flags.flag(name)} {flags.count(name)}" for name in _parallel_sizes(server))
    return f"{server.title} uses {count(shards, 'GPU')}" + (f" ({sizes})" if sizes else "")


def _how_to_use(server: Server, gpus: int) -> str:
    if _parallel_sizes(server) in ([], ["tensor"]):
        return f"pass {server.flags.flag('tensor')} {gpus}"
    return f"make the sizes multiply to {gpus}"


def _check_shards(placed: PlacedServer) -> Iterator[Found]:
    """Yield a failure if the server uses more GPUs than its container has."""
    server = placed.server
    shards, gpus = server.shards, server.gpus
    if shards is None or gpus is None:
        yield placed.unchecked(f"{server.title}'s shards or GPUs are not known yet.")
    elif shards > gpus and server.may_use_other_pods:
        yield placed.unchecked(
            f"{_uses(server, shards)}, and the container has {gpus}. The others would be in a Ray cluster, "
            "which is not read."
        )
    elif shards > gpus:
        yield placed.failure(
            f"{_uses(server, shards)}, but the container has {gpus}, so it cannot start. Either "
            f"{server.how_to_request(shards)}, or {_how_to_use(server, gpus)}."
        )


def _check_division(placed: PlacedServer) -> Iterator[Found]:
    """Yield a failure if the tensor-parallel size does not divide the model's heads or its FP8 blocks."""
    server, model = placed.server, placed.model
    if model is None:
        return
    settings, flags = server.settings, server.flags
    tensor_flag = f"{flags.flag('tensor')} {settings.tensor}"
    # With SGLang's data-parallel attention, each copy splits its heads over a part of the GPUs.
    copies = flags.count("data") if "attention_data" in flags.values else 1
    if copies and not heads_divide(model, max(1, settings.tensor // copies)):
        sizes = listing(size for size in GPU_COUNTS if heads_divide(model, size))
        message = (
            f"{model.name} has {model.attention_heads} attention heads and {model.kv_heads} key-value heads, "
            f"which {tensor_flag} does not divide. Use one of {sizes}, "
            f"and {flags.flag('pipeline')} for any further GPUs."
        )
        yield placed.failure(message, server.config_key("gpus"))
    elif needs_expert_parallel(model, settings.tensor) and not settings.expert_parallel:
        is_vllm = settings.server == "vllm"
        size = "" if is_vllm else f" {settings.tensor}"
        message = (
            f"{tensor_flag} cuts the experts of {model.name}, {model.expert_width} wide, into parts that are "
            f"not whole FP8 blocks of 128. Pass {flags.flag('expert_parallel')}{size}."
        )
        yield placed.failure(message, certain=is_vllm and settings.before(0, 10, 2))


def _check_precision(placed: PlacedServer) -> Iterator[Found]:
    """Yield a failure if the server's dtype, quantisation or release cannot run on a GPU that it may get.

    The failure is certain only if that is so on every GPU that the pod may get. Otherwise it is `Likely`.
    """
    settings = placed.server.settings
    # The catalog's precision may not be the one that is loaded. Then only the flags count.
    model = None if placed.model_is_guessed or placed.server.flags.unreadable else placed.model
    by_gpu = {gpu: incompatibilities(model, gpu.card, settings) for gpu in placed.gpus}
    refusals = [(gpu, refusal) for gpu in by_gpu for refusal in by_gpu[gpu]]
    if refusals:
        gpu, refusal = next(((gpu, each) for gpu, each in refusals if each.certain), refusals[0])
        refuses_all = all(any(each.certain for each in by_gpu[gpu]) for gpu in by_gpu)
        message = f"in {gpu.pool}, {refusal.reason}. {refusal.fix}."
        yield placed.failure(message, certain=placed.all_gpus_known and refuses_all)
        return
    unknown = dict.fromkeys(gpu.card.name for gpu in placed.gpus if gpu.card.capability is None)
    if unknown and (settings.dtype == "bfloat16" or settings.quantization or (model and model.quantization)):
        yield placed.unchecked(f"the compute capability of the {listing(unknown)} is not in the catalog.")


def _certain_or_unchecked(check: Callable[[PlacedServer], Iterator[Found]], facts: Facts) -> Iterator[Found]:
    for placed in readable_servers(facts):
        yield from (found for found in check(placed) if not isinstance(found, Likely))


@rule(
    "too-many-shards",
    severity="error",
    why="A model server's parallel sizes multiply to more GPUs than its container has",
    fix="Ask for more GPUs, or lower the sizes",
)
def too_many_shards(facts: Facts) -> Reports:
    return _certain_or_unchecked(_check_shards, facts)


@rule(
    "unused-gpus",
    why="A model server uses fewer GPUs than its container has",
    fix="Raise the tensor-parallel size, or ask for fewer",
)
def unused_gpus(facts: Facts) -> Reports:
    for placed in readable_servers(facts):
        server = placed.server
        shards, gpus = server.shards, server.gpus
        if shards and gpus and shards < gpus and placed.is_alone and not server.may_use_other_pods:
            message = (
                f"{_uses(server, shards)} of the container's {gpus}, and the rest stay idle. "
                f"Either {_how_to_use(server, gpus)}, or {server.how_to_request(shards)}."
            )
            yield Found(server.pod, message, "gpus")


@rule(
    "indivisible-model",
    severity="error",
    why="The tensor-parallel size does not divide a model's heads, or its FP8 blocks",
    fix="Use a size that does",
)
def indivisible_model(facts: Facts) -> Reports:
    return _certain_or_unchecked(_check_division, facts)


@rule(
    "unsupported-precision",
    severity="error",
    why="The GPU lacks the dtype or quantisation, or is too old for the server",
    fix="Change `--dtype`, the build or the pool",
)
def unsupported_precision(facts: Facts) -> Reports:
    return _certain_or_unchecked(_check_precision, facts)


@rule(
    "server-may-not-start",
    why="Shards, heads or precision fail on only some of a server's nodes, releases or branches",
    fix="As the message says",
)
def server_may_not_start(facts: Facts) -> Reports:
    for placed in readable_servers(facts):
        for check in (_check_shards, _check_division, _check_precision):
            yield from (found for found in check(placed) if isinstance(found, Likely))


def _allows_longer_context(server: Server) -> bool:
    """Return whether vLLM may accept a longer context than the model's maximum.

    It may if a flag overrides the model's config, or if VLLM_ALLOW_LONG_MAX_MODEL_LEN may be set.
    """
    texts = (server.script, *env_of(server.container))
    return "overrides" in server.flags.values or any("ALLOW_LONG" in text for text in texts)


@rule(
    "context-too-long",
    why="vLLM is asked for a longer context than the model has",
    fix="Shorten it, or scale the model's positions",
)
def context_too_long(facts: Facts) -> Reports:
    for placed in readable_servers(facts):
        server, model, context = placed.server, placed.model, placed.server.settings.context or 0
        if model is None or server.settings.server != "vllm":
            continue
        if context > model.max_context and not _allows_longer_context(server):
            message = (
                f"the context of {context} tokens is longer than the {model.max_context} of {model.name}, "
                "which vLLM refuses unless its config.json was changed. Shorten it, or scale it with "
                "--hf-overrides."
            )
            yield Found(server.pod, message, server.config_key("contextLength"))
