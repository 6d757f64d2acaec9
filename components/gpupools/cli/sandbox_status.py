"""Formats the text of `gpupools sandbox status`."""

from collections.abc import Iterator

from tabulate import tabulate

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties

Status = dict[str, list[Properties]]

_TABLES = {
    "pools": {"name": "POOL", "nodes": "NODES", "minNodes": "MIN", "maxNodes": "MAX"},
    "nodes": {"name": "NODE", "pool": "POOL", "instanceType": "TYPE", "zone": "ZONE"},
    "pods": {"name": "POD", "workload": "WORKLOAD", "phase": "PHASE", "node": "NODE"},
}
_QUEUES = {
    "name": "QUEUE",
    "guaranteedGpus": "GUARANTEED GPUS",
    "usedGpus": "USED",
    "borrowedGpus": "BORROWED",
    "admitted": "ADMITTED",
    "waiting": "WAITING",
}


def _table(rows: list[Properties], columns: dict[str, str]) -> str:
    cells = [[row[key] for key in columns] for row in rows]
    return tabulate(cells, list(columns.values()), "plain", missingval="-")


def _blocks(status: Status, sold_out: list[str]) -> Iterator[str]:
    for name, columns in _TABLES.items():
        yield _table(status[name], columns) if status[name] else f"No {name}."
    if status["queues"]:
        yield _table(status["queues"], _QUEUES)
    if sold_out:
        yield f"Sold out, in a drill: {listing(sold_out)}."
    yield from (
        f"Queue {row['name']} admits nothing: {row['problem']}" for row in status["queues"] if row["problem"]
    )
    yield from (f"{row['kind']} {row['name']} lacks pods: {row['reason']}" for row in status["waiting"])
    yield from (f"{pod['workload']} is Pending: {pod['reason']}" for pod in status["pods"] if pod["reason"])


def render(status: Status, sold_out: list[str]) -> str:
    """Return the status as text: tables, and then each distinct reason why a pod or a queue is waiting.

    `sold_out` lists the zones and instance types that a drill has put out of stock.
    """
    return "\n\n".join(dict.fromkeys(_blocks(status, sold_out)))
