"""Zones, pools and workloads, as a Mermaid flowchart."""

import re

from gpupools.core.base.messages import listing
from gpupools.review.report import Report

# Past these a diagram is unreadable, and Mermaid refuses more than 500 edges.
_MOST_NODES, _MOST_EDGES = 60, 200


def _label(*lines: str) -> str:
    """Every character that Mermaid or Markdown could act on becomes an entity."""
    return "<br>".join(re.sub(r"[^A-Za-z0-9 .,_-]", lambda m: f"#{ord(m[0])};", line[:60]) for line in lines)


def diagram(report: Report) -> str | None:
    pools = report.after.pools
    zones = {zone: f"z{i}" for i, zone in enumerate(sorted({z for pool in pools for z in pool.zones if z}))}
    ids = {pool: f"p{index}" for index, pool in enumerate(pools)}
    nodes = [f'{key}(["{_label(zone)}"])' for zone, key in zones.items()]
    edges = []
    for pool in pools:
        unnamed = "CPU" if pool.cpu_only else "GPU"
        models = listing(dict.fromkeys(machine.gpu_model or unnamed for machine in pool.machines), 3)
        sizes = " to ".join(
            "unknown" if n is None else str(n) for n in dict.fromkeys((pool.min_nodes, pool.max_nodes))
        )
        nodes.append(f'{ids[pool]}["{_label(pool.name, f"{models}, {sizes} nodes")}"]')
        edges += [f"{ids[pool]} --- {zones[zone]}" for zone in pool.zones if zone]
    for index, (pod, fits) in enumerate(report.placed):
        nodes.append(f'w{index}("{_label(pod.name, pod.kind if fits else f"{pod.kind}, no pool")}")')
        edges += [f"w{index} {'-->' if fit.nodes else '-.->'} {ids[fit.pool]}" for fit in fits]
    if not nodes or len(nodes) > _MOST_NODES or len(edges) > _MOST_EDGES:
        return None
    return "\n  ".join(["flowchart LR", *nodes, *edges])
