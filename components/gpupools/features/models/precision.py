"""The number formats that a GPU, or a server's release, cannot run."""

from collections.abc import Iterator
from typing import NamedTuple

from gpupools.core.catalog.language_models import LanguageModel
from gpupools.features.models.gpu_cards import Card
from gpupools.features.models.sizing import SERVERS, Launch

_LEAST_CAPABILITY = {"vllm": 7.0, "sglang": 7.5}
_VLLM_METHODS = {"awq": 7.5, "fp8": 7.5, "mxfp4": 8.0}


class Lack(NamedTuple):
    reason: str
    fix: str
    certain: bool = True


def _vllm_lacks(model: LanguageModel | None, capability: float, has: str, launch: Launch) -> Iterator[Lack]:
    method = (model and model.quantization) or launch.quantization or ""
    other_build = "Use a GPTQ or an unquantised build, or a pool of newer GPUs"
    for name, least in _VLLM_METHODS.items():
        if name in method and capability < least:
            yield Lack(f"{name.upper()} weights need compute capability {least}, and {has}", other_build)
    if "fp8" in method and capability == 7.5 and not launch.since(0, 19, 1):
        reason = f"FP8 weights need compute capability 8.0 in older releases of vLLM, and {has}"
        yield Lack(reason, "Use vLLM 0.19.1 or later, or a pool of newer GPUs", launch.before(0, 11, 1))
    if capability >= 8:
        return
    half = "float32" if model and model.refuses_float16 else "half"
    fix = f"Pass --dtype {half}, or use a pool of newer GPUs"
    if launch.dtype == "bfloat16":
        yield Lack(f"--dtype bfloat16 needs compute capability 8.0, and {has}", fix)
    elif not launch.dtype and model and model.dtype == "bfloat16" and launch.before(0, 9):
        reason = f"{model.name} is bfloat16, which needs compute capability 8.0, and {has}"
        # Older releases chose float16 for Gemma 2 themselves.
        yield Lack(f"{reason}. vLLM falls back to float16 only from 0.9.0", fix, not model.refuses_float16)


def lacks(model: LanguageModel | None, card: Card, launch: Launch) -> list[Lack]:
    """Why the server would refuse this card. Nothing is known of a card without a capability."""
    found = []
    is_vllm = launch.server == "vllm"
    if is_vllm and model and model.refuses_float16 and launch.dtype == "float16" and not launch.before(0, 9):
        reason = f"vLLM refuses float16 for {model.name}, by release 0.11.0"
        found.append(Lack(reason, "Remove --dtype", launch.since(0, 11)))
    if card.capability is None:
        return found
    has, least = f"the {card.name} has {card.capability}", _LEAST_CAPABILITY[launch.server]
    if card.capability < least:
        reason = f"{SERVERS[launch.server]} needs compute capability {least}, and {has}"
        # People build vLLM for older cards themselves, under tags of their own.
        return [Lack(reason, "Use a pool of newer GPUs", not is_vllm or launch.version is not None)]
    return [*found, *_vllm_lacks(model, card.capability, has, launch)] if is_vllm else found
