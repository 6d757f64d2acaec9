"""What `model` derives. Whatever the author wrote wins."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from gpupools.core.base.properties import plain
from gpupools.core.catalog.language_models import LanguageModel
from gpupools.core.catalog.machines import Catalog, Machine
from gpupools.core.catalog.regions import is_mainland
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.clouds.registry import cluster_platform
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.well_known import GPU
from gpupools.core.scheduling.placement import allows
from gpupools.core.specs.deployment import DeploymentSpec
from gpupools.core.specs.parsing import Problem, problem
from gpupools.core.specs.pod import EnvValue, VolumeSpec
from gpupools.features.models.flags import Flags
from gpupools.features.models.gpu_cards import card_of
from gpupools.features.models.gpu_choice import Size, models_among, size_of, with_dtype
from gpupools.features.models.servers import Server, servers_of
from gpupools.features.models.sizing import GIB, needs_expert_parallel
from gpupools.features.pods.reading import read_template

_COMMANDS = {"vllm": ("vllm", "serve"), "sglang": ("python3", "-m", "sglang.launch_server")}
_PORTS = {"vllm": 8000, "sglang": 30000}
_MODELSCOPE = {"vllm": "VLLM_USE_MODELSCOPE", "sglang": "SGLANG_USE_MODELSCOPE"}
# A download shares the NAT gateway's 200 Mbit/s. The rate of a mount is a cautious guess.
_SECONDS_PER_GIB = {"download": 45, "mount": 15}


def _is_open(command: tuple[Any, ...]) -> bool:
    """Whether a command only names the server, and leaves its arguments to us."""
    return str(command[-1]).endswith(("serve", ".api_server", ".launch_server"))


def _as_written(spec: DeploymentSpec, command: tuple[Any, ...]) -> Server:
    """The server as the author's own words start it."""
    env = [
        {"name": name, "value": value.value} for name, value in spec.env.items() if value.value is not None
    ]
    words = {"image": spec.image, "command": command, "args": spec.args, "env": env}
    container = plain({**words, "resources": {"limits": {GPU: "1"}}})
    pod = read_template("", None, {"spec": {"containers": [container]}})
    return next(iter(servers_of(pod)), Server(pod, container, Flags(spec.server, is_partial=True), []))


def _machines(spec: DeploymentSpec, pools: list[Pool], context: ClusterContext) -> list[Machine]:
    machines = [
        node.machine for pool in pools for node in pool.nodes if node.allocatable.get(pool.gpu_resource)
    ]
    allowed = [machine for machine in machines if allows(spec, machine)]
    if allowed or not (context.spec.attached and spec.gpu_models):
        return allowed
    listed = context.catalog.usable(cluster_platform(context.spec.kind).cloud, auto_mode=False)
    return [machine for machine in listed if allows(spec, machine)]


def _own_tensor(spec: DeploymentSpec, server: Server, is_open: bool) -> int | None:
    """None where the author leaves the count to us."""
    launch = server.launch
    if "tensor" in server.flags.values or spec.gpu_memory_gib or not (is_open or server.flags.is_partial):
        return launch.tensor
    return max(1, spec.gpus // (launch.pipeline * launch.data)) if "gpus" in spec.given() else None


def _source(spec: DeploymentSpec) -> str:
    """The model's id, or the folder that has its files."""
    model = spec.model or ""
    return f"/models/{PurePosixPath(model).name}" if spec.weights and not model.startswith("/") else model


def _arguments(
    spec: DeploymentSpec, command: tuple[Any, ...], flags: Flags, wanted: dict[str, object]
) -> list[str]:
    words = []
    if "model" not in flags.values:
        is_positional = flags.server == "vllm" and command[-1] == "serve"
        words += [_source(spec)] if is_positional else [flags.flag("model"), _source(spec)]
    for name, value in wanted.items():
        if value and name not in flags.values:
            words += [flags.flag(name)] if value is True else [flags.flag(name), str(value)]
    counts_requests = spec.scale and spec.scale.requests_per_replica
    if flags.server == "sglang" and counts_requests and "--enable-metrics" not in spec.args:
        words.append("--enable-metrics")
    return words


def _settings(
    spec: DeploymentSpec, server: Server, model: LanguageModel | None, size: Size
) -> dict[str, object]:
    """By the flags' meanings."""
    is_vllm, cards = server.flags.server == "vllm", filter(None, map(card_of, size.machines))
    halves = model and any(with_dtype(model, card, server.launch) != server.launch for card in cards)
    splits_experts = model and needs_expert_parallel(model, size.tensor)
    return {
        "served_name": spec.model,
        "tensor": size.tensor,
        "context": spec.context_length,
        "dtype": "half" if halves else None,
        "expert_parallel": (True if is_vllm else size.tensor) if splits_experts else None,
        "host": "0.0.0.0",
        "port": spec.port or _PORTS[server.flags.server],
    }


def _loading(spec: DeploymentSpec, server: str, context: ClusterContext) -> dict[str, Any]:
    """The keys that bring the weights."""
    source = _source(spec)
    keys: dict[str, Any] = {}
    downloads = not source.startswith("/")
    if spec.weights:
        mount = VolumeSpec.model_construct(claim=spec.weights, mount_path=source, read_only=True)
        keys["volumes"] = (*spec.volumes, mount)
    if downloads and is_mainland(context.region) and "HF_ENDPOINT" not in spec.env:
        keys["env"] = {_MODELSCOPE[server]: EnvValue.model_construct(value="true"), **spec.env}
    return keys


def with_time_to_load(spec: DeploymentSpec, catalog: Catalog) -> DeploymentSpec:
    model = catalog.language_models.find(spec.model) if spec.model else None
    if model is None or "startupTimeout" in spec.given():
        return spec
    gib = (model.weight_bytes or 2 * model.parameters) / GIB
    seconds = gib * _SECONDS_PER_GIB["mount" if _source(spec).startswith("/") else "download"]
    return spec.model_copy(update={"startup_timeout": f"{max(20, 10 + round(seconds / 60))}m"})


def _clashes(spec: DeploymentSpec, is_open: bool) -> Iterator[Problem]:
    if spec.gpus == 0:
        yield problem("gpus", "is 0, but model sets a server up for GPUs. Remove one.")
    if spec.context_length and not is_open:
        yield problem("contextLength", "cannot reach the server through this command. Pass it there instead.")
    if spec.weights and any(volume.mount_path == _source(spec) for volume in spec.volumes):
        yield problem("weights", f"is mounted at {_source(spec)}, which a volume has too. Move that.")


def serving(
    spec: DeploymentSpec, pools: list[Pool], context: ClusterContext
) -> tuple[DeploymentSpec, list[Problem]]:
    """The spec, with all that its `model` leaves unsaid."""
    image = str(plain(spec.image)).rpartition("/")[2]
    if "server" not in spec.given() and "sglang" in image and "vllm" not in image:
        spec = spec.model_copy(update={"server": "sglang"})
    command = spec.command or _COMMANDS[spec.server]
    server, is_open = _as_written(spec, command), _is_open(command)
    flags, machines, problems = server.flags, _machines(spec, pools, context), list(_clashes(spec, is_open))
    launch = (
        server.launch if "context" in flags.values else replace(server.launch, context=spec.context_length)
    )
    known = context.catalog.language_models
    model = known.served(flags.values.get("model", ""), spec.model) or known.find(spec.model or "")
    tensor = _own_tensor(spec, server, is_open)
    size = size_of(model, machines, launch, tensor) if model else Size(tensor or 1, [])
    if model and not tensor and not any(map(card_of, machines)) and (machines or context.spec.attached):
        fix = "Add gpus, or name gpuModels whose memory is on record."
        problems.append(problem("gpus", f"cannot be derived, as no pool says how large its GPUs are. {fix}"))

    keys = _loading(spec, flags.server, context)
    keys["server"], keys["health_path"] = flags.server, spec.health_path or "/health"
    keys["port"] = spec.port or flags.count("port", 0) or _PORTS[flags.server]
    if is_open:
        derived = _arguments(spec, command, flags, _settings(spec, server, model, size))
        keys["command"], keys["args"] = command, (*derived, *spec.args)
    if not ({"gpus", "gpuMemoryGib"} & set(spec.given())):
        keys["gpus"] = size.tensor * launch.pipeline * launch.data
    if size.machines and spec.placement == "derived" and (narrowed := models_among(size.machines, machines)):
        keys["gpu_models"] = narrowed
    return with_time_to_load(spec, context.catalog).model_copy(update=keys), problems
