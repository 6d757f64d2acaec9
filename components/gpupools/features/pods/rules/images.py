"""Holds the rules about images that a node cannot pull."""

import re
from collections.abc import Collection, Iterator

from gpupools.core.base.field_path import Field
from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at
from gpupools.core.catalog.regions import is_mainland
from gpupools.core.clouds.pull_secrets import SWR_SECRET, is_in_swr
from gpupools.core.clouds.registry import CCE, PLATFORMS
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.rules.rule import Found, Reports, Unchecked, rule

# The grammar of an image's name, by the OCI distribution specification.
_HOST_PART = r"[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?"
_HOST = re.compile(rf"({_HOST_PART}(\.{_HOST_PART})*|\[[0-9a-fA-F:]+\])(:[0-9]+)?")
_PATH_PART = re.compile(r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[-.\w]{0,127}", re.ASCII)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
_LONGEST_PATH = 255

_DOCKER_HUB = "docker.io"
_ABROAD = (_DOCKER_HUB, "gcr.io", "ghcr.io", "quay.io", "nvcr.io", "registry.k8s.io", "pkg.dev")
_OFTEN_FAIL = "and such pulls often fail in mainland China."


def _split_host(image: str) -> tuple[str, str]:
    first, slash, rest = image.partition("/")
    is_host = slash and (first == "localhost" or re.search(r"[.:A-Z]", first))
    return (first, rest) if is_host else (_DOCKER_HUB, image)


def _malformation(image: str) -> str | None:
    """Return what is wrong with an image's name and how to fix it, or None if the name is valid.

    The message never quotes the name, which may contain a password.
    """
    if "://" in image:
        return "starts with a scheme. Remove it, up to the //"
    if re.search(r"\s", image):
        return "has a space or a line break. Remove it"
    if re.search(r"[${}<>]", image):
        return "has a placeholder, which nothing fills in. Write the value"
    name, has_digest, digest = image.partition("@")
    host, rest = _split_host(name)
    path, has_tag, tag = rest.partition(":")
    if has_digest and not _DIGEST.fullmatch(digest):
        return "has an @ with no whole digest after it. Write @sha256: and 64 hex digits, or remove it"
    if not _HOST.fullmatch(host) and not _PATH_PART.fullmatch(host):
        return "has a malformed registry. Write it as host[:port]/"
    if len(path) > _LONGEST_PATH or not all(map(_PATH_PART.fullmatch, path.split("/"))):
        return "has a malformed repository. Use lower-case letters and digits, joined by '/', '.', '_' or '-'"
    if has_tag and not _TAG.fullmatch(tag):
        return "has a malformed tag. Use up to 128 letters, digits, '_', '.' and '-', after one ':'"
    return None


def _images(facts: Facts) -> Iterator[tuple[Pod, str]]:
    for pod in facts.pods:
        spec = Field(pod.template)["spec"]
        for container in (*spec["containers"], *spec["initContainers"]):
            if image := container["image"].text:
                yield pod, image


@rule(
    "invalid-image",
    severity="error",
    scope="resource",
    why="The image's name is malformed, so the container never starts",
    fix="Write `registry/repository:tag`",
)
def invalid_image(facts: Facts) -> Reports:
    for pod, image in _images(facts):
        if fault := _malformation(image):
            yield Found(pod, f"the image's name {fault}.", "image")


def _accounts_with_pull_secrets(facts: Facts) -> set[tuple[str | None, str, str]]:
    """Return the (cluster, namespace, name) of each service account that the stack gives a pull Secret."""
    return {
        (obj.cluster, obj.namespace, str(at(obj.manifest, "metadata", "name")))
        for obj in facts.objects
        if obj.kind.removesuffix("Patch") == "ServiceAccount" and at(obj.manifest, "imagePullSecrets")
    }


@rule(
    "missing-pull-secret",
    why="On CCE, a pod that names no pull Secret cannot pull a private image from SWR",
    fix="Add `default-secret` to `imagePullSecrets`",
)
def missing_pull_secret(facts: Facts) -> Reports:
    for pod in dict.fromkeys(pod for pod, image in _images(facts) if is_in_swr(image)):
        account = str(at(pod.template, "spec", "serviceAccountName", default="default"))
        if (
            at(pod.template, "spec", "imagePullSecrets")
            or not any(pool.platform == CCE.name for pool in facts.pools_in(pod.cluster))
            or (pod.cluster, pod.namespace, account) in facts.once(_accounts_with_pull_secrets)
        ):
            continue
        fix = f"If the image is private, add {SWR_SECRET} to imagePullSecrets."
        if account == "default":
            yield Found(pod, f"pulls from SWR with no pull Secret. {fix}", "imagePullSecrets")
        else:
            yield Unchecked(
                pod, f"whether its service account has a pull Secret for SWR. {fix}", "imagePullSecrets"
            )


def _distant_registry(image: str, regions: Collection[str | None], pools: list[Pool]) -> str | None:
    """Return the name of an image's registry if pulls from it often fail in `regions`, and None otherwise.

    They do if it is a well-known registry outside China, such as ghcr.io, and all `regions` are in mainland
    China. Docker Hub is exempt if the platform of one of `pools` mirrors it.
    """
    host = _split_host(image)[0].lower().partition(":")[0]
    registry = next((name for name in _ABROAD if f".{host}".endswith(f".{name}")), None)
    is_mirrored = registry == _DOCKER_HUB and any(
        PLATFORMS[pool.platform].mirrors_docker_hub for pool in pools
    )
    if not (registry and regions and all(map(is_mainland, regions))) or is_mirrored:
        return None
    return "Docker Hub" if registry == _DOCKER_HUB else host


def _image_sources(values: Field) -> Iterator[str]:
    """Yield each image registry, and each repository that includes a host, in a Helm chart's values.

    Each comes in the form of the start of an image's name, such as "ghcr.io/" or "ghcr.io/kedacore/keda".
    """
    for entry in values.entries() if isinstance(values.value, dict) else ():
        if entry.key == "registry" and entry.text:
            yield f"{entry.text}/"
        elif entry.key == "repository" and "." in entry.text.partition("/")[0]:
            yield entry.text
        yield from _image_sources(entry)


def _distant_release(release: KubernetesObject, facts: Facts) -> Iterator[Found]:
    """Warn if a Helm release in mainland China pulls its chart or images from a registry outside China.

    `release` is one that gpupools installs, such as KEDA's or Kueue's.
    """
    root, cluster = Field(release.manifest), facts.cluster_of(release)
    regions, pools = {cluster.region if cluster else None}, facts.pools_in(release.cluster)
    addon, chart = root["name"].text, root["chart"].text
    sources = {
        "chart": [chart.removeprefix("oci://")] if chart.startswith("oci://") else [],
        "image": list(_image_sources(root["values"])),
    }
    found = {
        part: registry
        for part, images in sources.items()
        for image in images
        if (registry := _distant_registry(image, regions, pools))
    }
    if found:
        parts, come = " and ".join(found), "come" if len(found) > 1 else "comes"
        cause = f"{addon}'s {parts} {come} from {listing(dict.fromkeys(found.values()))}, {_OFTEN_FAIL}"
        fix = f"Copy the {parts} to a registry in your region, and name the copy under the cluster's {addon}."
        yield Found(("cluster", addon), f"{cause} {fix}")


@rule(
    "distant-registry",
    severity="warning",
    scope="stack",
    why="Pulls from Docker Hub and its like often fail in mainland China",
    fix="Copy the image to a registry in the region",
)
def distant_registry(facts: Facts) -> Reports:
    for pod, image in _images(facts):
        cluster, pools = facts.cluster_of(pod), facts.pools_in(pod.cluster)
        regions = {cluster.region} if cluster and cluster.region else {pool.region for pool in pools}
        if not _malformation(image) and (registry := _distant_registry(image, regions, pools)):
            yield Found(
                pod,
                f"the image comes from {registry}, {_OFTEN_FAIL} Copy it to a registry in your region.",
                "image",
            )
    for release in (obj for obj in facts.objects if obj.ours and obj.kind == "Release"):
        yield from _distant_release(release, facts)
