"""How much of a GPU a model server needs. The sums can prove "cannot fit", and never "fits"."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpupools.core.catalog.language_models import LanguageModel
from gpupools.features.models.gpu_cards import Card

GIB = 2**30
GPU_COUNTS = (1, 2, 4, 8, 16)
SERVERS = {"vllm": "vLLM", "sglang": "SGLang"}
Version = tuple[int, int, int]

# Deliberately low, since an error must be certain.
_BYTES_PER_PARAMETER = {4: 0.55, 8: 1.0, 16: 2.0}
# What the estimate above leaves out: a quantised build keeps its embeddings at 16 bits.
_EMBEDDINGS_GIB = 1.5
_SGLANG_SHARES = {1: 0.88, 2: 0.87, 4: 0.85, 8: 0.81}
_SGLANG_LEAST_RESERVE_GIB = 3.5
_FP8_BLOCK = 128


@dataclass(frozen=True)
class Launch:
    """The settings of a server that bear on memory. None is the server's default."""

    server: str = "vllm"
    version: Version | None = None  # None may be any release.
    tensor: int = 1
    pipeline: int = 1
    data: int = 1
    context: int | None = None  # 0 is whatever fits.
    share: float | None = None
    dtype: str | None = None
    quantization: str | None = None
    cache_dtype: str | None = None
    offload_gib: float = 0
    expert_parallel: bool = False

    def before(self, *version: int) -> bool:
        return self.version is not None and self.version < version

    def since(self, *version: int) -> bool:
        return self.version is not None and self.version >= version


class Budget(NamedTuple):
    """Of one GPU, in GiB."""

    weights: float
    cache: float  # For one request of `context` tokens.
    context: int
    most: float  # That the server can take, in the kindest release and on the kindest card.
    likely: float  # That it takes.
    margin: float  # What activations and CUDA graphs usually need besides.

    @property
    def impossible(self) -> bool:
        return self.weights + self.cache > self.most

    @property
    def spare(self) -> float:
        return self.likely - self.weights - self.cache

    @property
    def comfortable(self) -> bool:
        return self.spare >= self.margin


def bits_of(quantization: str | None) -> int:
    """A method that does not name its width is taken at its smallest."""
    if not quantization:
        return 16
    return 8 if re.search(r"fp8|int8|8bit|w8", quantization) and "w4" not in quantization else 4


def _is_float32(model: LanguageModel, card: Card, launch: Launch) -> bool:
    if launch.dtype:
        return launch.dtype == "float32"
    lacks_bfloat16 = (card.capability or 8) < 8
    return launch.server == "vllm" and model.refuses_float16 and lacks_bfloat16 and launch.since(0, 11)


def _weight_bytes(model: LanguageModel, launch: Launch, float32: bool) -> float:
    if launch.quantization and not model.quantization:
        return model.parameters * _BYTES_PER_PARAMETER[bits_of(launch.quantization)]
    stored = model.weight_bytes or model.parameters * _BYTES_PER_PARAMETER[bits_of(model.quantization)]
    if model.quantization:
        return stored
    # Under `auto`, a checkpoint of 32 bits is loaded at 16.
    halved = min(stored, model.parameters * 2) if model.dtype == "float32" else stored
    return halved * 2 if float32 else halved


def _cache_bytes(model: LanguageModel, launch: Launch, context: int, float32: bool) -> float:
    if model.kv_lora_rank:
        elements: float = model.kv_lora_rank + model.qk_rope_head_dim
    else:
        elements = 2 * max(1, model.kv_heads / launch.tensor) * (model.head_dim or 0)
    size = bits_of(launch.cache_dtype) / 8 if launch.cache_dtype else 4 if float32 else 2
    sliding = model.sliding_layers
    tokens = (model.layers - sliding) * context + sliding * min(context, model.sliding_window)
    return tokens * elements * size / launch.pipeline


def _shares(card: Card, launch: Launch) -> tuple[float, float]:
    """Of the card's memory: the most that the server may take, and what it likely takes."""
    if launch.share:
        return launch.share, launch.share
    if launch.server == "sglang":
        usual = _SGLANG_SHARES.get(launch.tensor, 0.79)
        most = max(_SGLANG_SHARES[1], 1 - _SGLANG_LEAST_RESERVE_GIB / card.most_gib)
        return most, usual
    if launch.before(0, 20):
        return 0.9, 0.9
    if launch.before(0, 34):
        return 0.92, 0.92
    return 1, 0.92 if launch.version else 0.9


def budget(model: LanguageModel, card: Card, launch: Launch) -> Budget:
    float32 = _is_float32(model, card, launch)
    # Data parallelism copies a dense model, but may spread experts.
    shards = launch.tensor * launch.pipeline * (launch.data if model.expert_width else 1)
    weights = max(0, _weight_bytes(model, launch, float32) / GIB / shards - launch.offload_gib)
    context = model.max_context if launch.context is None else launch.context
    most, likely = _shares(card, launch)
    if launch.server == "sglang":
        # It caps requests at whatever cache is left, and its share excludes activations.
        context, margin = 0, 1.0
    else:
        # Larger cards get larger batches by default.
        margin = 6.0 if card.most_gib > 60 else 3.0
    if (model.quantization or launch.quantization) and not (model.quantization and model.weight_bytes):
        margin += _EMBEDDINGS_GIB / shards
    cache = _cache_bytes(model, launch, context, float32) / GIB
    return Budget(weights, cache, context, most * card.most_gib, likely * card.least_gib, margin)


def heads_divide(model: LanguageModel, tensor: int) -> bool:
    shared = model.kv_heads % tensor == 0 or tensor % model.kv_heads == 0
    return model.attention_heads % tensor == 0 and (shared or bool(model.kv_lora_rank))


def needs_expert_parallel(model: LanguageModel, tensor: int) -> bool:
    """Whether this many shards would cut through the blocks of its FP8 experts."""
    return model.quantization == "fp8" and bool((model.expert_width or 0) % (tensor * _FP8_BLOCK))


def holds(model: LanguageModel, card: Card, launch: Launch) -> bool:
    """With a comfortable margin, and with room for a full context even where SGLang would start without."""
    sums = budget(model, card, launch)
    if launch.server == "sglang":
        sums = sums._replace(cache=budget(model, card, replace(launch, server="vllm")).cache)
    return heads_divide(model, launch.tensor) and sums.comfortable


def gpus_needed(model: LanguageModel, card: Card, launch: Launch, most: float = 8) -> int | None:
    """The fewest tensor shards, of at most `most`, that hold the model."""
    counts = (gpus for gpus in GPU_COUNTS if gpus <= most)
    return next((gpus for gpus in counts if holds(model, card, replace(launch, tensor=gpus))), None)


def longest_context(model: LanguageModel, card: Card, launch: Launch) -> int | None:
    """The longest round context, below the one asked for, that the same GPUs hold."""
    asked = launch.context or model.max_context
    lengths = (2**power for power in range(20, 10, -1) if 2**power < asked and 2**power <= model.max_context)
    return next((length for length in lengths if holds(model, card, replace(launch, context=length))), None)
