"""The vLLM and SGLang servers that a pod starts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at, to_int
from gpupools.core.facts.pod import Pod
from gpupools.core.kube.well_known import GPU, GPU_MEMORY, PPU
from gpupools.features.models.flags import Flags, read_flags
from gpupools.features.models.shell import commands_of, env_of
from gpupools.features.models.sizing import SERVERS, Launch, Version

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
_VLLM_ONLY = {"context", "share", "tensor", "served_name"}


@dataclass(frozen=True, eq=False)
class Server:
    pod: Pod
    container: Properties
    flags: Flags
    commands: list[list[str]]  # All that the container runs.
    is_sure: bool = True  # False where it may not run, or may be some other program.

    @property
    def title(self) -> str:
        return SERVERS[self.flags.server]

    @cached_property
    def launch(self) -> Launch:
        installs = any("install" in words and self.flags.server in " ".join(words) for words in self.commands)
        return self.flags.launch(None if installs else _version(self.flags.server, _image(self.container)))

    @property
    def declared_model(self) -> str | None:
        name = at(self.pod.template, "metadata", "annotations", MODEL_ANNOTATION)
        return name if isinstance(name, str) and name != UNKNOWN else None

    @property
    def is_derived(self) -> bool:
        """Whether `model:` wrote its command line, so that advice can name config keys."""
        return self.pod.ours and self.declared_model is not None

    @property
    def gpus(self) -> int | None:
        """Whole GPUs, or one that it shares."""
        if amount := _asked(self.container, GPU) or _asked(self.container, PPU):
            return to_int(amount) if re.fullmatch(r"[0-9]{1,6}", str(amount)) else None
        spread = at(self.pod.template, "metadata", "labels", "aliyun.com/gpu-count")
        return None if spread else 1

    @property
    def shared_gib(self) -> int | None:
        amount = str(_asked(self.container, GPU_MEMORY))
        return int(amount) if re.fullmatch(r"[0-9]{1,6}", amount) else None

    @property
    def may_join_others(self) -> bool:
        """Whether its shards may run in other pods, in a number that the flags do not give."""
        values, script = self.flags.values, " ".join(word for words in self.commands for word in words)
        return (
            values.get("backend") in ("ray", "external_launcher", UNKNOWN)
            or "ray" in values
            or "RAY_ADDRESS" in env_of(self.container)
            or bool(re.search(r"\bray (start|job)|multi-node|ray[-_]init|RAY_ADDRESS", script))
        )

    @property
    def shards(self) -> int | None:
        """How many GPUs of this pod it uses."""
        flags = self.flags
        data = 1 if flags.values.keys() & {"attention_data", "data_rank"} else flags.count("data")
        nodes = flags.count("nodes")
        if "local_data" in flags.values:
            data = flags.count("local_data")
        tensor, pipeline, context = map(flags.count, ("tensor", "pipeline", "context_parallel"))
        if not (tensor and pipeline and context and data and nodes):
            return None
        return -(-tensor * pipeline * context * data // nodes)


def _asked(container: Properties, resource: str) -> object:
    amount = at(container, "resources", "limits", resource) or at(
        container, "resources", "requests", resource
    )
    return None if amount in (0, "0") else amount


def _image(container: Properties) -> str:
    return str(container.get("image") or "").lower().partition("@")[0].rpartition("/")[2]


def _version(server: str, image: str) -> Version | None:
    """Only from a tag that is surely the server's release, and not the version of someone's own image."""
    release = r"v?([01])\.(\d{1,3})\.(\d{1,3})"
    found = re.match(rf"{server}(?:-openai)?:{release}", image) or re.search(
        rf":.*{server}-?{release}", image
    )
    version = (int(found[1]), int(found[2]), int(found[3])) if found else None
    return version if version and version >= (0, 3) else None


def _start_in(words: list[str]) -> Flags | None:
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
    commands, image = commands_of(container), _image(container)
    if starts := list(filter(None, map(_start_in, commands))):
        has_branches = any(word in ("if", "case") for words in commands for word in words[:1])
        yield from (
            Server(pod, container, flags, commands, len(starts) == 1 or not has_branches) for flags in starts
        )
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
    if named and "Job" not in pod.kind and not (programs and set(programs) <= set(_RUNS_NO_SERVER)):
        yield Server(pod, container, Flags(named, is_partial=True), commands)


def servers_of(pod: Pod) -> list[Server]:
    """A container without a GPU runs some other build of the server, which is not judged."""
    return [
        server
        for container in items_at(pod.template, "spec", "containers")
        if isinstance(container, dict) and any(_asked(container, name) for name in (GPU, GPU_MEMORY, PPU))
        for server in _servers_in(pod, container)
        if server.flags.values.get("device") != "cpu"
    ]
