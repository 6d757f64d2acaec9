"""KEDA, installed once on a cluster."""

from typing import Any

import pulumi

from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.kube.names import object_name
from gpupools.core.specs.keda import PrometheusSpec
from gpupools.features.deployments.keda import release
from gpupools.features.deployments.scaled_object import CREDENTIALS, KEDA_VERSION
from gpupools.runtime import config
from gpupools.runtime.component import Component, keywords


class Keda(Component):
    # What a ScaledObject waits for. It also goes first, as only a running KEDA lets it be deleted.
    ready: list[pulumi.Resource]

    def __init__(
        self,
        cluster: Component,
        context: ClusterContext,
        provider: pulumi.ProviderResource,
        after: list[pulumi.Resource],
    ) -> None:
        self._register("Keda", cluster.resource_name, {}, cluster.child())
        keda, self._provider, self.ready = context.spec.keda, provider, list(after)
        if keda.install is not False:
            from pulumi_kubernetes.helm.v3 import Release

            self.ready.append(Release(self.resource_name, **keywords(release(context)), opts=self._options()))
        if keda.prometheus and (keda.prometheus.password_secret or keda.prometheus.token_secret):
            self.ready.append(self._credentials(keda.prometheus, keda.namespace))
        self._finish()

    def _options(self) -> pulumi.ResourceOptions:
        return self.child(provider=self._provider, depends_on=list(self.ready))

    def _credentials(self, prometheus: PrometheusSpec, namespace: str) -> pulumi.Resource:
        """In KEDA's own namespace, so that no workload's namespace holds a copy."""
        from pulumi_kubernetes.apiextensions import CustomResource
        from pulumi_kubernetes.core.v1 import Secret

        values: dict[str, Any]
        if prometheus.password_secret:
            values = {"username": prometheus.username, "password": config.secret(prometheus.password_secret)}
        else:
            values = {"bearerToken": config.secret(prometheus.token_secret or "")}
        secret = Secret(
            object_name(f"{self.resource_name}-prometheus"),
            metadata={"namespace": namespace},
            string_data=pulumi.Output.secret(values),
            opts=self._options(),
        )
        references = [{"parameter": key, "name": secret.metadata.name, "key": key} for key in values]
        return CustomResource(
            self.resource_name,
            api_version=KEDA_VERSION,
            kind="ClusterTriggerAuthentication",
            metadata={"name": CREDENTIALS},
            spec={"secretTargetRef": references},
            opts=self._options(),
        )
