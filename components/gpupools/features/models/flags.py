"""Reads the flags of vLLM and SGLang, in every spelling that their parsers take."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpupools.core.base.properties import UNKNOWN, number
from gpupools.features.models.sizing import ServerSettings, Version

DEFAULT_PORTS = {"vllm": 8000, "sglang": 30000}

# Each setting has a name here, and its flags. The first flag is the one that messages show.
_COMMON = {
    "model": "--model",
    "tensor": "--tensor-parallel-size --tp-size --tp -tp",
    "pipeline": "--pipeline-parallel-size --pp-size --pp -pp",
    "data": "--data-parallel-size --dp-size --dp -dp",
    "nodes": "--nnodes",
    "rank": "--node-rank",
    "dtype": "--dtype",
    "quantization": "--quantization -q",
    "cache_dtype": "--kv-cache-dtype",
    "offload": "--cpu-offload-gb",
    "load_format": "--load-format",
    "served_name": "--served-model-name",
    "host": "--host",
    "port": "--port",
    "config": "--config",
    "device": "--device",
}
_PER_SERVER = {
    "vllm": {
        "nodes": "--nnodes -n",
        "context": "--max-model-len",
        "memory_fraction": "--gpu-memory-utilization",
        "expert_parallel": "--enable-expert-parallel -ep",
        "local_data": "--data-parallel-size-local -dpl",
        "data_rank": "--data-parallel-rank -dpn --data-parallel-external-lb",
        "backend": "--distributed-executor-backend --data-parallel-backend -dpb",
        "ray": "--worker-use-ray",
        "headless": "--headless --uds",
        "overrides": "--hf-overrides --rope-scaling",
        "context_parallel": "--prefill-context-parallel-size -pcp",
    },
    "sglang": {
        "model": "--model-path --model",
        "context": "--context-length",
        "memory_fraction": "--mem-fraction-static",
        "expert_parallel": "--expert-parallel-size --ep-size --ep --enable-ep-moe --moe-a2a-backend",
        "attention_data": "--enable-dp-attention",
    },
}
# These shrink the weights or the cache, or size the cache, in ways that the sums do not follow.
_UNMODELLED = re.compile(
    r"--(offload-|kt-|torchao|modelopt|kv-cache-memory|num-gpu-blocks|decode-context|dcp|disable-sliding"
    r"|json-model-over|task$|runner$|convert$|mm-encoder-only)|-dcp"
)
# These take no value, so the word after one may be the model.
_SWITCH = re.compile(r"--(enable|disable|no|trust|enforce|skip|use|async)-|--headless|--worker-use-ray|-ep$")
_DTYPES = {"half": "float16", "float": "float32", "auto": None}
_UNQUANTISED = (None, "auto", "none", "float16", "bfloat16", "bf16")


def _spellings(server: str) -> dict[str, str]:
    """Map each flag of a server to the name of its setting."""
    return {
        flag: name for name, flags in {**_COMMON, **_PER_SERVER[server]}.items() for flag in flags.split()
    }


def _setting_name(flag: str, spellings: dict[str, str]) -> str | None:
    """Return the name of the setting that a flag sets, such as "tensor" for --tp, or None if it is unknown.

    As in argparse, an unambiguous prefix of a long flag counts as that flag.
    """
    if flag in spellings or not flag.startswith("--"):
        return spellings.get(flag)
    longer = sorted((known for known in spellings if known.startswith(flag)), key=len)
    is_unambiguous = bool(longer) and all(known.startswith(longer[0]) for known in longer)
    return spellings[longer[0]] if is_unambiguous and len(flag) > 4 else None


def _tokens(text: str) -> int | None:
    """Convert a context length such as "32k" to a number of tokens, or return None if it is unreadable.

    "auto" and "-1" give 0, which stands for the longest context that fits in memory.
    """
    if text in ("auto", "-1"):
        return 0
    if not (found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([kKmM]?)", text)):
        return None
    return int(float(found[1]) * {"": 1, "k": 1000, "K": 1024, "m": 1000**2, "M": 1024**2}[found[2]])


@dataclass
class Flags:
    """Holds the flags of one server's command line, as text."""

    server: str
    values: dict[str, str] = field(default_factory=dict)  # By setting name. Any may be UNKNOWN.
    unmodelled: list[str] = field(default_factory=list)  # Flags whose effect on memory is not computed.
    is_partial: bool = False  # There may be more flags than these.

    def count(self, name: str, default: int = 1) -> int | None:
        """Return a setting as a whole number, or None if it cannot be read."""
        text = self.values.get(name, str(default))
        return int(text) if re.fullmatch(r"[0-9]{1,6}", text) else None

    def _amount(self, name: str) -> float | None:
        amount = number(self.values.get(name, 0))
        return amount if amount is not None and math.isfinite(amount) and amount >= 0 else None

    def _word(self, name: str) -> str | None:
        return self.values[name].lower() if self.values.get(name, UNKNOWN) != UNKNOWN else None

    @property
    def unreadable(self) -> list[str]:
        """Return the flags that affect memory but have an unknown or invalid value, such as `--tp abc`."""
        bad = [name for name in ("tensor", "pipeline", "data") if not self.count(name)]
        bad += [name for name in ("memory_fraction", "offload") if self._amount(name) is None]
        bad += ["context"] if _tokens(self.values.get("context", "0")) is None else []
        words = ("dtype", "quantization", "cache_dtype", "load_format")
        bad += [name for name in words if self.values.get(name) == UNKNOWN]
        return [self.flag(name) for name in bad]

    def flag(self, name: str) -> str:
        """Return the documented flag for a setting, such as "--tensor-parallel-size" for "tensor"."""
        return {**_COMMON, **_PER_SERVER[self.server]}[name].split()[0]

    def settings(self, version: Version | None = None) -> ServerSettings:
        """Convert the flags to `ServerSettings`. A value that cannot be read gets the server's default."""
        dtype, cache_dtype, quantization = map(self._word, ("dtype", "cache_dtype", "quantization"))
        if quantization in _UNQUANTISED:
            loader = self._word("load_format")
            quantization = loader if loader in ("bitsandbytes", "gguf") else None
        return ServerSettings(
            server=self.server,
            version=version,
            tensor=self.count("tensor") or 1,
            pipeline=self.count("pipeline") or 1,
            data=1 if "attention_data" in self.values else self.count("data") or 1,
            context=_tokens(self.values.get("context", "")),
            memory_fraction=min(self._amount("memory_fraction") or 0, 1) or None,
            dtype=_DTYPES.get(dtype or "", dtype),
            quantization=quantization,
            cache_dtype=None if cache_dtype in _UNQUANTISED else cache_dtype,
            offload_gib=self._amount("offload") or 0,
            expert_parallel="expert_parallel" in self.values,
        )


def _is_flag(word: str) -> bool:
    return bool(re.match(r"--?[A-Za-z]", word))


def read_flags(server: str, arguments: Iterable[str]) -> Flags:
    """Parse a server's arguments, such as the words after `vllm serve`. A repeated flag's last value wins."""
    flags, spellings, words = Flags(server), _spellings(server), list(arguments)[::-1]
    positional = []
    while words:
        word = words.pop()
        if not _is_flag(word):
            positional.append(UNKNOWN if UNKNOWN in word else word)
            continue
        flag, equals, value = word.partition("=")
        if UNKNOWN in flag or " " in flag:
            flags.is_partial = True
        flag = flag.replace("_", "-").partition(".")[0]
        if not equals and words and not _is_flag(words[-1]) and not _SWITCH.match(flag):
            value = words.pop()
        if name := _setting_name(flag, spellings):
            flags.values[name] = UNKNOWN if UNKNOWN in value else value
        is_plain = (flag, value) in (("--task", "generate"), ("--runner", "generate"))
        if (_UNMODELLED.match(flag) and not is_plain) or (name == "overrides" and "layer" in value):
            flags.unmodelled.append(flag)
        while name == "served_name" and words and not _is_flag(words[-1]) and UNKNOWN not in words[-1]:
            words.pop()
    if positional and "model" not in flags.values:
        flags.values["model"] = positional.pop(0)
    flags.is_partial |= UNKNOWN in positional or "config" in flags.values
    return flags
