"""KEDA, which scales a cluster's Deployments."""

from typing import Annotated, Any

from gpupools.core.specs.base import Spec, Text, Word, field, matching
from gpupools.core.specs.locations import OneWordLocation, without_credentials
from gpupools.core.specs.namespace import NamespaceName


class PrometheusSpec(Spec):
    address: Annotated[
        Text,
        without_credentials("Remove it, and give username with passwordSecret, or tokenSecret."),
        matching(r"https?://\S+", "an http or https address"),
    ] = field("Its HTTP API, as pods reach it.", ...)
    username: Word | None = field("For basic authentication. On Managed Prometheus, an AccessKey's id.")
    password_secret: Word | None = field("The password's name under `gpupools:secrets`.")
    token_secret: Word | None = field("Instead, a bearer token's name under `gpupools:secrets`.")
    pod_monitor: bool = field("Have each server scraped through a PodMonitor.", True)


class KedaSpec(Spec):
    install: bool | None = field(
        "`true` installs it even unasked, for other stacks; `false` says that the cluster has it. "
        "Default: install it when a workload has `scale`."
    )
    chart: OneWordLocation | None = field(
        "The chart's address, or its name in `repository`. Default: ack-keda 2.21.0."
    )
    repository: OneWordLocation | None = field("The chart repository.")
    version: Word | None = field("The chart's version there.")
    image_registry: OneWordLocation | None = field(
        "The registry of its images. Default for ack-keda: the region's."
    )
    namespace: NamespaceName = field("Where it runs.", "kube-system")
    values: dict[str, Any] = field("The chart's values, merged in last.", {})
    prometheus: PrometheusSpec | None = field("Count requests there. Default: KEDA asks the pods themselves.")
