"""Draws a stack's zones, pools and workloads as a Mermaid flowchart."""

import re

from gpupools.core.base.messages import listing
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.matching import pool_fits

# Past these a diagram is unreadable, and Mermaid refuses more than 500 edges.
_MOST_NODES, _MOST_EDGES = 60, 200


def _label(*lines: str) -> str:
    """Return the text of a flowchart box, with the characters special to Mermaid or Markdown escaped."""
    return "<br>".join(re.sub(r"[^A-Za-z0-9 .,_-]", lambda m: f"#{ord(m[0])};", line[:60]) for line in lines)


def _pool_label(pool: Pool) -> str:
    unnamed = "CPU" if pool.cpu_only else "GPU"
    models = listing(dict.fromkeys(machine.gpu_model or unnamed for machine in pool.machines), 3)
    sizes = (
        "unknown" if size is None else str(size) for size in dict.fromkeys((pool.min_nodes, pool.max_nodes))
    )
    return _label(pool.name, f"{models}, {' to '.join(sizes)} nodes")


def diagram(facts: Facts) -> str | None:
    """Return the Mermaid source of the stack's flowchart, or None if it would be empty or too large.

    An arrow leads from each workload to each pool that it may run on. It is dotted if the fit is uncertain.
    """
    zones = sorted({zone for pool in facts.pools for zone in pool.zones if zone})
    zone_ids = {zone: f"z{index}" for index, zone in enumerate(zones)}
    pool_ids = {pool: f"p{index}" for index, pool in enumerate(facts.pools)}
    nodes = [f'{key}(["{_label(zone)}"])' for zone, key in zone_ids.items()]
    edges = []
    for pool in facts.pools:
        nodes.append(f'{pool_ids[pool]}["{_pool_label(pool)}"]')
        edges += [f"{pool_ids[pool]} --- {zone_ids[zone]}" for zone in pool.zones if zone]
    for index, (pod, fits) in enumerate(pool_fits(facts)):
        nodes.append(f'w{index}("{_label(pod.name, pod.kind if fits else f"{pod.kind}, no pool")}")')
        edges += [f"w{index} {'-->' if fit.nodes else '-.->'} {pool_ids[fit.pool]}" for fit in fits]
    if not nodes or len(nodes) > _MOST_NODES or len(edges) > _MOST_EDGES:
        return None
    return "\n  ".join(["flowchart LR", *nodes, *edges])
