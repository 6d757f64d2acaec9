"""Reads `gpupools:models`, where users describe the language models that the catalog lacks."""

from collections.abc import Mapping
from typing import Any

from gpupools.core.base.messages import did_you_mean, listing
from gpupools.core.base.names import camel
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.language_models import LanguageModels
from gpupools.core.specs.language_model import LanguageModelSpec
from gpupools.core.specs.parsing import Problem, parse

_REQUIRED = ("parameters", "layers", "attention_heads", "max_context")


def _read_shape(entry: Any) -> tuple[Properties, list[Problem]]:
    """Parse one entry of `gpupools:models`, and return its `LanguageModel` fields and its problems.

    Fields that follow from other keys are filled in, such as `head_dim` from `hiddenSize`. If there is any
    problem, the fields are empty.
    """
    parsed = parse(LanguageModelSpec, entry)
    if parsed.problems or not parsed.spec:
        return {}, parsed.problems
    shape = parsed.spec.model_dump(exclude_none=True)
    hidden_size = shape.pop("hidden_size", None)
    if hidden_size and "attention_heads" in shape:
        shape.setdefault("head_dim", max(1, hidden_size // shape["attention_heads"]))
    if "sliding_window" in shape and "layers" in shape:
        shape.setdefault("sliding_layers", shape["layers"])
    if "like" in shape:
        return shape, []
    missing = [camel(key) for key in _REQUIRED if key not in shape]
    if not (hidden_size or shape.keys() & {"head_dim", "kv_lora_rank"}):
        missing.append("headDim")
    if missing:
        return {}, [Problem((), f"lacks {listing(missing)}. Give its whole shape, or `like`: a known model.")]
    return {"kv_heads": shape["attention_heads"], **shape}, []


def read_models(
    raw: Mapping[str, Any], earlier: Mapping[str, Properties]
) -> tuple[dict[str, Properties], list[Problem]]:
    """Parse `gpupools:models`, and return each model's `LanguageModel` fields by name, and the problems.

    `earlier` holds models that were read before. They are in the result too, unless `raw` redefines them.
    """
    shapes, problems, faulty = dict(earlier), [], set()
    for name, entry in raw.items():
        shape, wrong = _read_shape(entry)
        problems += [Problem((name, *path), message) for path, message in wrong]
        if wrong:
            faulty.add(name)
        else:
            shapes[name] = shape
    models = LanguageModels(shapes)
    for name in (name for name in raw if name not in faulty):
        like, model = shapes[name].get("like"), models.find(name)
        if model is None and like not in faulty:
            near = LanguageModels().nearest(str(like))
            advice = did_you_mean(near, otherwise="Name one that it has, or give the whole shape.")
            problems.append(Problem((name, "like"), f"the catalog has no {like}. {advice}"))
        elif model and model.sliding_layers > model.layers:
            problems.append(Problem((name, "slidingLayers"), f"must be at most its {model.layers} layers."))
            del shapes[name]
    return shapes, problems
