"""Holds the rule that the CUDA in an image's tag suits the GPU and its driver."""

import re
from typing import NamedTuple

from gpupools.core.catalog.gpu_models import (
    NEWEST_CUDA_MAJOR,
    OLDEST_CUDA,
    OLDEST_DRIVER,
)
from gpupools.core.clouds.registry import PLATFORMS
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Reports, rule
from gpupools.core.scheduling.matching import PoolFit, pool_fits, reaches

# As in cuda12.4, cuda:13, cuda-12-4 and cuda128; then as in cu128 and cu13.
_SPELLINGS = (
    re.compile(r"cuda[-:_]?v?(1\d|[89])(?:(?:\.|[-_](?=\d(?![\d.a-z]))|)(\d))?(?!\d)"),
    re.compile(r"[-_.:+]cu(1\d)\.?(\d)?(?!\d)"),
)


class _Cuda(NamedTuple):
    major: int
    minor: int | None

    def __str__(self) -> str:
        return str(self.major) if self.minor is None else f"{self.major}.{self.minor}"

    def is_before(self, major: int, minor: int) -> bool:
        """Return whether this CUDA version is surely older than `major`.`minor`.

        A version with no minor, such as 12, could be any 12.x, so it is older only than a later major.
        """
        return (self.major, minor if self.minor is None else self.minor) < (major, minor)


def _cuda_of(image: str) -> _Cuda | None:
    name = image.lower().partition("@")[0].rpartition("/")[2]
    match = next(filter(None, (spelling.search(name) for spelling in _SPELLINGS)), None)
    return _Cuda(int(match[1]), int(match[2]) if match[2] else None) if match else None


def _gpu_mismatch(cuda: _Cuda, fit: PoolFit) -> str | None:
    for model in dict.fromkeys(node.machine.gpu_model or "" for node in fit.nodes):
        if cuda.major > NEWEST_CUDA_MAJOR.get(model, cuda.major):
            return f"too new for the {model} in {fit.pool.name}. Use a CUDA {NEWEST_CUDA_MAJOR[model]} image"
        if (oldest := OLDEST_CUDA.get(model)) and cuda.is_before(*oldest):
            return f"too old for the {model} in {fit.pool.name}. Use CUDA {_Cuda(*oldest)} or later"
    return None


def _driver_mismatch(cuda: _Cuda, fit: PoolFit, cluster_driver: str | None) -> str | None:
    pool, needed = fit.pool, OLDEST_DRIVER.get(cuda.major, 0)
    if driver := pool.driver or cluster_driver:
        major = re.match(r"(\d{3})(\.|$)", driver)
        is_old = major and int(major[1]) < needed
        return f"too new for driver {driver} in {pool.name}. Use driver {needed} or later" if is_old else None
    if "labels" in pool.unknown or not fit.nodes:
        return None
    default = PLATFORMS[pool.platform].default_driver(pool, fit.nodes)
    if default is None or default >= needed:
        return None
    older = f"use a CUDA {cuda.major - 1} image"
    if pool.intelligent:
        fix = f"Auto Mode picks the driver, so {older}"
    else:
        fix = f"Pin the pool's driver at {needed} or later (driverVersion), or {older}"
    return f"too new for {pool.platform.upper()}'s default driver, {default}, in {pool.name}. {fix}"


@rule(
    "cuda-mismatch",
    severity="warning",
    scope="stack",
    why="The CUDA in the image's tag does not suit the GPU, or its driver, pinned or default",
    fix="Change the image, or set `driverVersion`",
)
def cuda_mismatch(facts: Facts) -> Reports:
    mismatches: dict[object, str | None] = {}  # Many pods have the same CUDA and the same nodes.
    for pod, fits in pool_fits(facts):
        cluster = facts.cluster_of(pod)
        driver = cluster.driver if cluster else None
        for cuda in filter(None, map(_cuda_of, pod.images)):
            if (case := (cuda, pod.cluster, reaches(facts)[pod])) not in mismatches:
                found = (_gpu_mismatch(cuda, fit) or _driver_mismatch(cuda, fit, driver) for fit in fits)
                mismatches[case] = next(filter(None, found), None)
            if mismatch := mismatches[case]:
                yield Found(pod, f"the image's CUDA {cuda} is {mismatch}.", "image")
