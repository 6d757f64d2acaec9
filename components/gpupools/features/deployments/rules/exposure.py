"""These rules judge the ports that Services open to the internet."""

from collections import defaultdict
from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, known
from gpupools.core.clouds.exposure import reach_of
from gpupools.core.facts.exposure import EVERYONE, allowed_ranges, is_anyone, ports_of, selected
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.rules.rule import Found, Reports, Unchecked, rule
from gpupools.features.models.server_containers import servers_of

# Why a Service cannot be judged, by what `reach_of` says of it.
_DOUBTS = {
    "unknown": "nothing here shows whether the load balancer for {ports} is public.",
    "listed": (
        "{ports} is public behind a list whose entries are not shown. An empty ACL admits everyone, "
        "and so does a security group with no rule that denies."
    ),
}


def _public_services(facts: Facts) -> Iterator[tuple[KubernetesObject, list[Pod]]]:
    """Yield each Service that may be public, with the GPU pods that it leads to."""
    pods: dict[tuple[str | None, str], list[Pod]] = defaultdict(list)
    for pod in facts.pods:
        pods[pod.cluster, pod.namespace].append(pod)
    for service in facts.objects:
        is_service = service.kind in ("Service", "ServicePatch")
        if is_service and reach_of(service.manifest) not in ("private", "limited"):
            selector = at(service.manifest, "spec", "selector")
            yield service, selected(pods[service.cluster, service.namespace], selector)


def _ports(service: KubernetesObject) -> str:
    ports = ports_of(service.manifest)
    return f"port {listing(ports)}" if ports and known(ports) else "a port"


def _fix(service: KubernetesObject) -> str:
    """Return a sentence of advice on how to restrict a Service that is open to the internet.

    The advice differs for a raw resource, a Service on CCE, and any other that `expose` made.
    """
    if not service.ours:
        return "Use an internal load balancer, or give it a list of the addresses that may connect."
    if "kubernetes.io/elb.class" in at(service.manifest, "metadata", "annotations", default={}):
        return "Use expose: internal, or limit the listener in the ELB console and waive this."
    if wide := [each for each in allowed_ranges(service.manifest) if is_anyone(each) and each != EVERYONE]:
        return f"{listing(wide)} in expose.allowFrom is too wide to be one client's. Narrow it."
    example = "expose: {type: public, allowFrom: [203.0.113.0/24]}"
    return f"List your clients' ranges, as in {example}, or use expose: internal."


@rule(
    "public-model-server",
    severity="error",
    why="Anyone on the internet can reach a model server, and vLLM's key does not guard all of its paths",
    fix="Set `expose.allowFrom`, or use `expose: internal`",
)
def public_model_server(facts: Facts) -> Reports:
    for service, pods in _public_services(facts):
        if any(map(servers_of, pods)) and reach_of(service.manifest) == "open":
            cause = (
                f"anyone on the internet can reach this model server, on {_ports(service)}. A key is not "
                "enough: vLLM answers /invocations without it, and both vLLM and SGLang show their metrics."
            )
            yield Found(service, f"{cause} {_fix(service)}", "expose")


@rule(
    "public-exposure",
    why="A port is open to the internet, or a change opens a port or a bucket",
    fix="Set `expose.allowFrom`, or use `expose: internal`",
)
def public_exposure(facts: Facts) -> Reports:
    for service, pods in _public_services(facts):
        if (reach := reach_of(service.manifest)) != "open":
            yield Unchecked(service, _DOUBTS[reach].format(ports=_ports(service)), "expose")
        elif not any(map(servers_of, pods)):
            hits = f", which hits {listing(dict.fromkeys(pod.name for pod in pods))}" if pods else ""
            yield Found(service, f"opens {_ports(service)} to the internet{hits}. {_fix(service)}", "expose")
