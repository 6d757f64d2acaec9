"""The keys of a Deployment."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typing_extensions import Unpack

from gpupools.core.base.names import normalize_key
from gpupools.core.specs.base import Count, Duration, Text, Word, field, matching, one_of
from gpupools.core.specs.pod import Path, PodSpec
from gpupools.core.specs.serving import ExposeSpec, ScaleSpec

if TYPE_CHECKING:
    from gpupools.core.specs import arguments

ModelName = Annotated[Text, matching(r"/?\w[-\w.]*(/\w[-\w.]*)*", "a model such as Qwen/Qwen2.5-7B-Instruct")]


class DeploymentSpec(PodSpec):
    """A workload that keeps running, such as a model server."""

    kind_name = "deployment"

    replicas: Count | None = field(
        "Deployment. Leave it out, or null, when an HPA scales it.", ge=0, le=100_000
    )
    port: Count | None = field("Deployment. Adds a Service and probes on this port.", ge=1, le=65535)
    service_type: Annotated[
        Literal["ClusterIP", "NodePort", "LoadBalancer"], one_of("ClusterIP", "NodePort", "LoadBalancer")
    ] = field("Deployment. The Service's type. For a load balancer on ACK or ACS, use `expose`.", "ClusterIP")
    health_path: Path | None = field("Deployment. Probe this HTTP path instead of the open port.")
    startup_timeout: Duration = field(
        "Deployment. Time allowed for loading the model. A large `model` gets more.", "20m"
    )
    surge: bool = field("Deployment. Start a new pod before stopping an old one. Needs a spare GPU.", False)
    disruption_budget: Count | None = field("Deployment. The most pods that a drain may take at once.", ge=0)
    rollout_timeout: Duration | None = field(
        "Deployment. How long `pulumi up` waits for it. Default: by its replicas, up to 2 hours."
    )

    model: ModelName | None = field("Deployment. Serve this model: derives GPUs, arguments, port and probes.")
    server: Annotated[Literal["vllm", "sglang"], one_of("vllm", "sglang")] = field(
        "Deployment. The model server. An image named for SGLang implies `sglang`.", "vllm"
    )
    context_length: Count | None = field(
        "Deployment. The longest request, in tokens. Default: the model's own.", ge=1, le=10**8
    )
    weights: Word | None = field("Deployment. The storage whose folder holds the model's files.")
    scale: ScaleSpec | None = field("Deployment. Scale by requests or by hours, in place of `replicas`.")
    expose: ExposeSpec | None = field("Deployment. A load balancer: `internal`, `public`, or a map.")
    spread: Annotated[Literal["zones", "nodes"], one_of("zones", "nodes")] | None = field(
        "Deployment. Keep replicas even across zones, or each on a node of its own."
    )

    @classmethod
    def expand(cls, given: Any) -> Any:
        """Take a workload that has a `model` and no `kind` for a Deployment."""
        given = super().expand(given)
        if not isinstance(given, Mapping):
            return given
        keys = {normalize_key(str(key)) for key, value in given.items() if value is not None}
        if "model" not in keys or "kind" in keys:
            return given
        return {
            **{key: value for key, value in given.items() if normalize_key(str(key)) != "kind"},
            "kind": "deployment",
        }

    if TYPE_CHECKING:

        def __init__(self, **fields: Unpack[arguments.GpuDeploymentArgs]) -> None: ...
