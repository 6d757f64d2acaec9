"""Finds the vLLM and SGLang servers that a pod's containers start."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from gpupools.core.base.messages import count
from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at, to_int
from gpupools.core.facts.pod import Pod
from gpupools.core.kube.well_known import GPU, GPU_MEMORY, PPU
from gpupools.features.models.flags import Flags, read_flags
from gpupools.features.models.shell import commands_of, env_of
from gpupools.features.models.sizing import SERVERS, ServerSettings, Version

# On a pod: the model that its server loads, where the command line shows only a folder.
MODEL_ANNOTATION = "gpupools/model"

_MODULES = {
    "vllm.entrypoints.openai.api_server": "vllm",
    "vllm.entrypoints.api_server": "vllm",
    "sglang.launch_server": "sglang",
}
_RUNS_NO_SERVER = (
    "sleep",
    "tail",
    "ray",
    "echo",
    "printf",
    "vllm",
    "sglang",
    "huggingface-cli",
    "hf",
    "modelscope",
)
# An image of any name is taken for vLLM if it is given a model and one of these settings.
_VLLM_ONLY = {"context", "memory_fraction", "tensor", "served_name"}


@dataclass(frozen=True, eq=False)
class Server:
    """Describes one vLLM or SGLang process in a container."""

    pod: Pod
    container: Properties
    flags: Flags
    commands: list[list[str]]  # All that the container runs.
    is_sure: bool = True  # False where it may not run, or may be some other program.

    @property
    def title(self) -> str:
        """Return the server's name as messages spell it."""
        return SERVERS[self.flags.server]

    @cached_property
    def settings(self) -> ServerSettings:
        """Return its settings. The image's tag gives the release, unless the script installs the server."""
        installs = any("install" in words and self.flags.server in " ".join(words) for words in self.commands)
        return self.flags.settings(None if installs else _version(self.flags.server, _image(self.container)))

    @property
    def declared_model(self) -> str | None:
        """Return the model that the pod's annotation names, if it names one."""
        name = at(self.pod.template, "metadata", "annotations", MODEL_ANNOTATION)
        return name if isinstance(name, str) and name != UNKNOWN else None

    @property
    def is_derived(self) -> bool:
        """Return whether `model:` wrote its command line, so that advice can name config keys."""
        return self.pod.ours and self.declared_model is not None

    @property
    def script(self) -> str:
        """Return all of the container's commands as one text."""
        return " ".join(word for words in self.commands for word in words)

    def config_key(self, derived_from: str) -> str:
        """Return the key that a finding points at: this one if `model:` wrote the flags, or else `args`."""
        return derived_from if self.is_derived else "args"

    def how_to_request(self, gpus: int) -> str:
        """Return the advice to give the container this many GPUs, in terms of config or of a manifest."""
        return f"set gpus: {gpus}" if self.pod.ours else f"ask for {count(gpus, 'GPU')}"

    @property
    def gpus(self) -> int | None:
        """Return how many GPUs its container has, or None if that is unknown. A shared GPU counts as one."""
        if amount := _requested(self.container, GPU) or _requested(self.container, PPU):
            return to_int(amount) if re.fullmatch(r"[0-9]{1,6}", str(amount)) else None
        spread = at(self.pod.template, "metadata", "labels", "aliyun.com/gpu-count")
        return None if spread else 1

    @property
    def shared_gib(self) -> int | None:
        """Return the GiB of a shared GPU that its container asks for, if it asks for any."""
        amount = str(_requested(self.container, GPU_MEMORY))
        return int(amount) if re.fullmatch(r"[0-9]{1,6}", amount) else None

    @property
    def may_use_other_pods(self) -> bool:
        """Return whether its shards may run in other pods, in a number that the flags do not give."""
        values = self.flags.values
        return (
            values.get("backend") in ("ray", "external_launcher", UNKNOWN)
            or "ray" in values
            or "RAY_ADDRESS" in env_of(self.container)
            or bool(re.search(r"\bray (start|job)|multi-node|ray[-_]init|RAY_ADDRESS", self.script))
        )

    @property
    def shards(self) -> int | None:
        """Return how many GPUs it uses in this pod, or None if a parallel size cannot be read."""
        flags = self.flags
        data = 1 if flags.values.keys() & {"attention_data", "data_rank"} else flags.count("data")
        nodes = flags.count("nodes")
        if "local_data" in flags.values:
            data = flags.count("local_data")
        tensor, pipeline, context = map(flags.count, ("tensor", "pipeline", "context_parallel"))
        if not (tensor and pipeline and context and data and nodes):
            return None
        return (tensor * pipeline * context * data + nodes - 1) // nodes  # Rounded up.


def _requested(container: Properties, resource: str) -> object:
    """Return a container's limit for a resource, or else its request. Zero counts as none."""
    amount = at(container, "resources", "limits", resource) or at(
        container, "resources", "requests", resource
    )
    return None if amount in (0, "0") else amount


def _image(container: Properties) -> str:
    """Return the last part of a container's image name, with its tag and without its digest."""
    return str(container.get("image") or "").lower().partition("@")[0].rpartition("/")[2]


def _version(server: str, image: str) -> Version | None:
    """Return the release in an image's tag, if it is surely the server's and not someone's own version."""
    release = r"v?([01])\.(\d{1,3})\.(\d{1,3})"
    found = re.match(rf"{server}(?:-openai)?:{release}", image) or re.search(
        rf":.*{server}-?{release}", image
    )
    version = (int(found[1]), int(found[2]), int(found[3])) if found else None
    return version if version and version >= (0, 3) else None


def _server_flags_in(words: list[str]) -> Flags | None:
    """Return the flags of the server that a command starts, or None if it starts none."""
    if words and words[0] in ("echo", "printf"):
        return None
    for index, word in enumerate(words):
        program, rest = PurePosixPath(word).name, words[index + 1 :]
        if server := _MODULES.get(word.removeprefix("-m")):
            return read_flags(server, rest)
        if program in SERVERS and rest[:1] == ["serve"]:
            return read_flags(program, rest[1:])
    return None


def _servers_in(pod: Pod, container: Properties) -> Iterator[Server]:
    """Yield the servers that a container starts.

    The best evidence is a command that names a server. Next come arguments for the image's own entry point.
    Last, an image or an annotation that suggests a server gives one whose flags are unknown.
    """
    commands, image = commands_of(container), _image(container)
    if starts := list(filter(None, map(_server_flags_in, commands))):
        has_branches = any(word in ("if", "case") for words in commands for word in words[:1])
        is_sure = len(starts) == 1 or not has_branches
        yield from (Server(pod, container, flags, commands, is_sure) for flags in starts)
        return
    named = next((server for server in SERVERS if server in image), None)
    arguments = commands[0] if len(commands) == 1 and not container.get("command") else None
    if arguments is not None:
        flags = read_flags(named or "vllm", arguments[1:] if arguments[:1] == ["serve"] else arguments)
        has_flags_only = bool(arguments) and arguments[0].startswith("-")
        if "vllm-openai" in image or (named and has_flags_only and "model" in flags.values):
            flags.is_partial |= arguments == [UNKNOWN]
            yield Server(pod, container, flags, commands)
            return
        if has_flags_only and "model" in flags.values and flags.values.keys() & _VLLM_ONLY:
            yield Server(pod, container, flags, commands, is_sure=False)
            return
    programs = [PurePosixPath(word).name for words in commands for word in words[:1]]
    named = named or ("vllm" if at(pod.template, "metadata", "annotations", MODEL_ANNOTATION) else None)
    runs_no_server = bool(programs) and set(programs) <= set(_RUNS_NO_SERVER)
    if named and "Job" not in pod.kind and not runs_no_server:
        yield Server(pod, container, Flags(named, is_partial=True), commands)


def servers_of(pod: Pod) -> list[Server]:
    """Return the servers in a pod's GPU containers. Any other runs a CPU build, which is not judged."""
    return [
        server
        for container in items_at(pod.template, "spec", "containers")
        if isinstance(container, dict) and any(_requested(container, name) for name in (GPU, GPU_MEMORY, PPU))
        for server in _servers_in(pod, container)
        if server.flags.values.get("device") != "cpu"
    ]
