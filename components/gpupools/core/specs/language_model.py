"""Defines an entry of `gpupools:models`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from gpupools.core.specs.base import Spec, field
from gpupools.core.specs.field_types import Count, Word, lowered, one_of

_MOST = 10**14


def _size(description: str) -> Any:
    return field(description, gt=0, le=_MOST)


class LanguageModelSpec(Spec):
    """The shape of a language model that the catalog lacks, mostly from its config.json."""

    like: Word | None = field(
        "A known model of the same shape. The other keys then override that model's values."
    )
    parameters: Count | None = _size(
        "The number of parameters, all experts included. Required without `like`."
    )
    layers: Count | None = _size("`num_hidden_layers` in its config.json. Required without `like`.")
    attention_heads: Count | None = _size("`num_attention_heads`. Required without `like`.")
    kv_heads: Count | None = _size("`num_key_value_heads`. Default: `attentionHeads`.")
    head_dim: Count | None = _size("`head_dim`. Default: `hiddenSize` / `attentionHeads`.")
    hidden_size: Count | None = _size("`hidden_size`. Needed only in place of `headDim`.")
    max_context: Count | None = _size("`max_position_embeddings`. Required without `like`.")
    weight_bytes: Count | None = _size(
        "The checkpoint's size in bytes. Default: a low estimate from `parameters`."
    )
    dtype: (
        Annotated[Literal["bfloat16", "float16", "float32"], one_of("bfloat16", "float16", "float32")] | None
    ) = field("`torch_dtype` in its config.json.")
    quantization: Annotated[Word, AfterValidator(lowered)] | None = field(
        "How the weights are quantized, such as `fp8`, `awq-4bit`, `gptq-8bit` or `mxfp4`."
    )
    kv_lora_rank: Count | None = _size("`kv_lora_rank`, for latent attention.")
    qk_rope_head_dim: Count | None = _size("`qk_rope_head_dim`, for latent attention.")
    sliding_window: Count | None = _size("`sliding_window`, in tokens.")
    sliding_layers: Count | None = _size("How many layers use that window. Default: all.")
    expert_width: Count | None = _size("`moe_intermediate_size`, for a mixture of experts.")
