"""Whether a vLLM or SGLang server can start on the GPUs that it gets."""

from typing import Literal

from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, Rule, Unchecked, rule
from gpupools.features.models.judging import verdicts
from gpupools.features.models.verdicts import Verdict

# An error's rule → the warning that stands in where the failure is only likely
_IF_UNSURE = {
    "model-too-large": "model-may-not-fit",
    **dict.fromkeys(
        ["too-many-shards", "indivisible-model", "unsupported-precision"], "server-may-not-start"
    ),
}


def _rule_of(verdict: Verdict) -> str:
    return (
        verdict.rule if verdict.certain or verdict.unchecked else _IF_UNSURE.get(verdict.rule, verdict.rule)
    )


def _server_rule(name: str, severity: Literal["error", "warning"], why: str, fix: str) -> Rule:
    @rule(name, severity=severity, why=why, fix=fix)
    def reports(facts: Facts) -> Reports:
        for pod, verdict in facts.once(verdicts):
            if _rule_of(verdict) == name:
                yield (Unchecked if verdict.unchecked else Found)(pod, verdict.message, verdict.key)

    return reports


MODEL_TOO_LARGE = _server_rule(
    "model-too-large",
    "error",
    "A model's weights and one full context exceed the GPU memory that its server can take",
    "More GPUs, a shorter context, a quantised build or another pool",
)
MODEL_MAY_NOT_FIT = _server_rule(
    "model-may-not-fit",
    "warning",
    "A model leaves little GPU memory spare, or is too large for some of its nodes",
    "As for `model-too-large`",
)
TOO_MANY_SHARDS = _server_rule(
    "too-many-shards",
    "error",
    "A model server's parallel sizes multiply to more GPUs than its container has",
    "Ask for more GPUs, or lower the sizes",
)
UNUSED_GPUS = _server_rule(
    "unused-gpus",
    "warning",
    "A model server uses fewer GPUs than its container has",
    "Raise the tensor-parallel size, or ask for fewer",
)
INDIVISIBLE_MODEL = _server_rule(
    "indivisible-model",
    "error",
    "The tensor-parallel size does not divide a model's heads, or its FP8 blocks",
    "Use a size that does",
)
UNSUPPORTED_PRECISION = _server_rule(
    "unsupported-precision",
    "error",
    "The GPU lacks the dtype or quantisation, or is too old for the server",
    "Change `--dtype`, the build or the pool",
)
SERVER_MAY_NOT_START = _server_rule(
    "server-may-not-start",
    "warning",
    "Shards, heads or precision fail on only some of a server's nodes, releases or branches",
    "As the message says",
)
CONTEXT_TOO_LONG = _server_rule(
    "context-too-long",
    "warning",
    "vLLM is asked for a longer context than the model has",
    "Shorten it, or scale the model's positions",
)
WRONG_PORT = _server_rule(
    "wrong-port",
    "warning",
    "A model server listens on a port or address that its probes miss",
    "Make `port` and `--port` agree",
)
