"""A pool spec, checked, and turned into provider properties and facts."""

import re
from dataclasses import dataclass, replace

from gpupools.core.base.merging import merge
from gpupools.core.base.names import camel, slug
from gpupools.core.base.properties import UNKNOWN, Properties, known, plain
from gpupools.core.clouds.nodes import cloud_name, zones_of
from gpupools.core.clouds.platform import ClusterContext, Platform, PoolContext
from gpupools.core.clouds.registry import pool_platform
from gpupools.core.clouds.unsupported_keys import override_problems, refused, with_real_causes
from gpupools.core.facts.pool import Pool
from gpupools.core.specs.parsing import PYTHON_ONLY, Parsed, Problem, problem
from gpupools.core.specs.pool import PoolSpec
from gpupools.features.pools.spare_gpus import SpareGpus

POOL_FILLER = {"maxNodes": 1}


@dataclass(frozen=True)
class DeclaredPool:
    name: str
    spec: PoolSpec
    platform: Platform
    properties: Properties
    facts: Pool

    @property
    def named_properties(self) -> Properties:
        """Its properties with its name in the cloud, and with UNKNOWN in place of each Output."""
        return _named(self.name, self.properties, self.platform)


def _named(name: str, properties: Properties, platform: Platform) -> Properties:
    named: Properties = plain(properties)
    if platform.pool_type:
        identity = platform.pool_identity(named)
        named.setdefault(platform.pool_name_key, cloud_name(name, identity) if known(identity) else UNKNOWN)
    return named


def with_overrides(properties: Properties, overrides: Properties) -> Properties:
    merged: Properties = merge(properties, {camel(key): value for key, value in overrides.items()})
    return merged


def declare_pool(name: str, spec: PoolSpec, context: ClusterContext) -> DeclaredPool:
    platform = pool_platform(spec, context)
    properties = with_overrides(platform.pool_properties(name, spec, context), spec.overrides)
    pool_context = PoolContext(
        name, context.key, context.region, context.catalog, tuple(zones_of(spec, context)), ours=True
    )
    facts = platform.read_pool(_named(name, properties, platform), pool_context)
    assert facts is not None
    ignored = (*platform.ignored_settings(spec, context), *facts.ignored)
    # Without overrides, the spec's own problems say the same in the user's words.
    refusals = facts.refusals if spec.overrides else ()
    return DeclaredPool(name, spec, platform, properties, replace(facts, ignored=ignored, refusals=refusals))


def read_pool(
    name: str, parsed: Parsed[PoolSpec], context: ClusterContext | None
) -> tuple[DeclaredPool | None, list[Problem]]:
    problems = []
    if not re.fullmatch(r"[A-Za-z0-9]([-_.A-Za-z0-9]{0,38}[A-Za-z0-9])?", name):
        fix = f"Did you mean {slug(name)}?" if slug(name) else "Rename it."
        problems.append(problem("", f"a pool's name takes 1 to 40 letters, digits, '-', '_' or '.'. {fix}"))
    spec = parsed.spec
    if spec is None or context is None:
        return None, parsed.problems + problems
    platform = pool_platform(spec, context)
    given = [key for key in spec.given() if key not in PYTHON_ONLY["PoolSpec"]]
    problems += refused(given, platform.pool_keys, f"by a pool on {platform.name.upper()}")
    problems += platform.pool_problems(name, spec, context)
    if platform.pool_type:
        problems += override_problems(platform.pool_type, spec.overrides)
    if any(problem.path[:1] == ("overrides",) for problem in problems):
        spec = spec.model_copy(update={"overrides": {}})
    pool = declare_pool(name, spec, context)
    if spec.spare_gpus and "spareGpus" in platform.pool_keys:
        problems += SpareGpus(pool.facts, spec.spare_gpus).problems()
    return pool, with_real_causes(parsed, problems)
