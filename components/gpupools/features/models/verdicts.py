"""What a server's flags come to, whatever its GPU: shards, heads, context and port."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gpupools.core.base.messages import count, listing
from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at
from gpupools.core.catalog.language_models import LanguageModel
from gpupools.features.models.servers import Server
from gpupools.features.models.shell import env_of
from gpupools.features.models.sizing import GPU_COUNTS, heads_divide, needs_expert_parallel

_DEFAULT_PORTS = {"vllm": 8000, "sglang": 30000}
_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


class Verdict(NamedTuple):
    rule: str
    message: str
    key: str = "args"
    certain: bool = True
    unchecked: bool = False


def unchecked(rule: str, why: str, key: str = "args") -> Verdict:
    return Verdict(rule, why, key, unchecked=True)


def _gpus_key(server: Server, gpus: int) -> str:
    return f"set gpus: {gpus}" if server.pod.ours else f"ask for {count(gpus, 'GPU')}"


def shard_verdicts(server: Server, is_alone: bool) -> Iterator[Verdict]:
    """`is_alone` where no other server shares its container."""
    shards, gpus, flags = server.shards, server.gpus, server.flags
    if shards is None or gpus is None:
        yield unchecked("too-many-shards", f"{server.title}'s shards or GPUs are not known yet.")
        return
    names = [name for name in ("tensor", "pipeline", "data", "nodes") if (flags.count(name) or 1) > 1]
    given = " and ".join(f"{flags.flag(name)} {flags.count(name)}" for name in names)
    uses = f"{server.title} uses {count(shards, 'GPU')}" + (f" ({given})" if given else "")
    only_tensor = names in ([], ["tensor"])
    match = f"pass {flags.flag('tensor')} {gpus}" if only_tensor else f"make the sizes multiply to {gpus}"
    if shards > gpus and server.may_join_others:
        why = (
            f"{uses}, and the container has {gpus}. The others would be in a Ray cluster, which is not read."
        )
        yield unchecked("too-many-shards", why)
    elif shards > gpus:
        message = (
            f"{uses}, but the container has {gpus}, so it cannot start. Either "
            f"{_gpus_key(server, shards)}, or {match}."
        )
        yield Verdict("too-many-shards", message)
    elif shards < gpus and is_alone and not server.may_join_others:
        message = (
            f"{uses} of the container's {gpus}, and the rest stay idle. Either {match}, or "
            f"{_gpus_key(server, shards)}."
        )
        yield Verdict("unused-gpus", message, "gpus")


def shape_verdicts(server: Server, model: LanguageModel) -> Iterator[Verdict]:
    launch, flags = server.launch, server.flags
    tensor, flag = launch.tensor, flags.flag("tensor")
    # With SGLang's data-parallel attention, each copy splits its heads over a part of the GPUs.
    copies = flags.count("data") if "attention_data" in flags.values else 1
    if copies and not heads_divide(model, max(1, tensor // copies)):
        sizes = listing(size for size in GPU_COUNTS if heads_divide(model, size))
        message = (
            f"{model.name} has {model.attention_heads} attention heads and {model.kv_heads} key-value heads, "
            f"which {flag} {tensor} does not divide. Use one of {sizes}, "
            f"and {flags.flag('pipeline')} for any further GPUs."
        )
        yield Verdict("indivisible-model", message, "gpus" if server.is_derived else "args")
    elif needs_expert_parallel(model, tensor) and not launch.expert_parallel:
        size = "" if launch.server == "vllm" else f" {tensor}"
        message = (
            f"{flag} {tensor} cuts the experts of {model.name}, {model.expert_width} wide, into "
            "parts that are "
            f"not whole FP8 blocks of 128. Pass {flags.flag('expert_parallel')}{size}."
        )
        yield Verdict(
            "indivisible-model", message, certain=launch.server == "vllm" and launch.before(0, 10, 2)
        )
    script = " ".join(word for words in server.commands for word in words)
    is_allowed = "overrides" in flags.values or "ALLOW_LONG" in " ".join([script, *env_of(server.container)])
    if launch.server == "vllm" and (launch.context or 0) > model.max_context and not is_allowed:
        message = (
            f"the context of {launch.context} tokens is longer than the {model.max_context} of {model.name}, "
            "which vLLM refuses unless its config.json was changed. Shorten it, or scale it with "
            "--hf-overrides."
        )
        yield Verdict("context-too-long", message, "contextLength" if server.is_derived else "args")


def _ports_of(container: Any) -> dict[str, str]:
    """By name and by number."""
    ports = [(at(port, "name"), str(at(port, "containerPort"))) for port in items_at(container, "ports")]
    return {str(key): number for name, number in ports for key in (name, number) if key}


def _probed(container: Properties) -> list[str]:
    checks = (at(container, probe, kind, "port") for probe in _PROBES for kind in ("httpGet", "tcpSocket"))
    return [_ports_of(container).get(str(port), str(port)) for port in checks if port]


def port_verdicts(server: Server) -> Iterator[Verdict]:
    flags, container = server.flags, server.container
    if "headless" in flags.values or flags.values.get("rank", "0") != "0":
        return
    spec = at(server.pod.template, "spec")
    others = [
        other
        for key in ("containers", "initContainers")
        for other in items_at(spec, key)
        if other != container
    ]
    # A proxy beside the server may be what answers.
    proxied = {port for other in others for port in _ports_of(other).values()}
    probed = [port for port in _probed(container) if port not in proxied]
    declared = list(_ports_of(container).values())
    port = flags.count("port", _DEFAULT_PORTS[flags.server])
    if not (probed or declared):
        return
    if port is None or UNKNOWN in (probed or declared):
        yield unchecked("wrong-port", f"{server.title}'s port, or its probes', is not known yet.", "port")
        return
    listens = f"{server.title} listens on port {port}" + ("" if "port" in flags.values else " by default")
    if missed := [other for other in probed if other != str(port)]:
        message = f"{listens}, but the probes ask {missed[0]}, so the pod never becomes ready."
    elif not probed and not proxied and str(port) not in declared:
        missed, message = declared, f"{listens}, but the container declares {declared[0]}."
    if missed:
        change = f"set port: {port}" if server.pod.ours else f"use {port} there"
        yield Verdict("wrong-port", f"{message} Either pass --port {missed[0]}, or {change}.", "port")
    host = flags.values.get("host", "127.0.0.1" if flags.server == "sglang" else "")
    if probed and host in ("127.0.0.1", "localhost", "::1"):
        message = (
            f"{server.title} listens only on {host}, where no probe or Service reaches it. Pass "
            "--host 0.0.0.0."
        )
        yield Verdict("wrong-port", message)
