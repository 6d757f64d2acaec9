"""Implements `gpupools catalog`, which lists GPU instance types with their prices."""

import json
from argparse import Namespace

from tabulate import tabulate

from gpupools.cli.errors import UsageError
from gpupools.cli.fits import ModelQuery
from gpupools.core.base.messages import listing, suggest
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.gpu_models import is_among
from gpupools.core.catalog.machines import CURRENCY, Catalog, Machine, priced_regions

_COLUMNS = {
    "instanceType": "TYPE",
    "gpuModel": "GPU",
    "gpuCount": "GPUS",
    "gpuMemoryGib": "GIB/GPU",
    "vcpu": "VCPU",
    "memoryGib": "GIB",
    "hourlyPrice": f"{CURRENCY}/H",
    "autoMode": "AUTO MODE",
}
_FIT_COLUMNS = {"gpusNeeded": "GPUS NEEDED", "spareGib": "SPARE GIB/GPU"}
_CREDITS = {
    "alicloud": "Types: Spare Cores Navigator (CC BY-SA 4.0). Prices: CloudPilot AI (Apache-2.0).",
    "huaweicloud": "Types: Open Telekom Cloud documentation (Apache-2.0). Huawei's own range may differ.",
}


def _entry(machine: Machine, catalog: Catalog, region: str) -> Properties:
    """Return an instance type, with its price in `region`, as an entry of the JSON output."""
    price = catalog.price(machine, region)
    return {
        "instanceType": machine.name,
        "family": machine.family,
        "gpuModel": machine.gpu_model,
        "gpuCount": machine.gpu_count,
        "gpuMemoryGib": machine.gpu_memory_gib,
        "vcpu": machine.vcpu,
        "memoryGib": machine.memory_gib,
        "hourlyPrice": price and price.hourly,
        "currency": CURRENCY,
        "priceDate": price and price.as_of,
        "autoMode": machine.auto_mode,
        "note": machine.refusal or machine.note or None,
    }


def _cheapest_first(entry: Properties) -> tuple[bool, float, float]:
    """Return a sort key that orders instance types by price, and then by total GPU memory.

    Types that have no price come last.
    """
    price = entry["hourlyPrice"]
    return price is None, price or 0, entry["gpuCount"] * entry["gpuMemoryGib"]


def _table(entries: list[Properties], columns: dict[str, str]) -> str:
    shown = [{**entry, "autoMode": "yes" if entry["autoMode"] else "no"} for entry in entries]
    rows = [[*(entry[key] for key in columns), entry["note"] or ""] for entry in shown]
    formats = [".2f" if key == "hourlyPrice" else "g" for key in columns]
    return tabulate(rows, [*columns.values(), ""], "plain", floatfmt=formats, missingval="?")


def _validate(options: Namespace, catalog: Catalog) -> None:
    for model in options.model:
        if not is_among(model, catalog.models):
            raise UsageError(f"the catalog has no {model}. {suggest(model, catalog.models)}")
    if options.cloud == "alicloud" and options.region not in priced_regions():
        raise UsageError(
            f"there are no prices for {options.region}. {suggest(options.region, priced_regions())}"
        )
    if options.fits is None and (options.context is not None or options.server):
        raise UsageError("--context and --server need a model. Add --fits MODEL.")


def _passes_filters(machine: Machine, catalog: Catalog, options: Namespace) -> bool:
    price = catalog.price(machine, options.region)
    is_cheap_enough = options.max_price is None or (
        price is not None and 0 < price.hourly <= options.max_price
    )
    return (
        is_cheap_enough
        and (options.all or not machine.refusal)
        and (not options.model or machine.is_any(options.model))
        and (machine.gpu_memory_gib or 0) >= options.min_memory
        and options.count in (None, machine.gpu_count)
        and (machine.auto_mode or not options.auto_mode)
    )


def _entries(catalog: Catalog, options: Namespace, query: ModelQuery | None) -> list[Properties]:
    """Return an entry for each instance type that passes the filters, sorted by GPU model.

    With --fits, `query` is set. Only the types that hold its language model are then kept, cheapest first.
    """
    machines = [each for each in catalog.machines(options.cloud) if _passes_filters(each, catalog, options)]
    machines.sort(key=lambda machine: machine.gpu_model or "~")  # An unknown model sorts last.
    if query is None:
        return [_entry(machine, catalog, options.region) for machine in machines]
    entries = [
        _entry(machine, catalog, options.region) | fit
        for machine in machines
        if (fit := query.fit_on(machine))
    ]
    return sorted(entries, key=_cheapest_first)


def run(options: Namespace) -> int:
    """Print the instance types that pass the filters, and return the exit status."""
    catalog = Catalog()
    _validate(options, catalog)
    query = None if options.fits is None else ModelQuery.from_options(options)
    entries = _entries(catalog, options, query)
    if options.format == "json":
        print(json.dumps(entries, indent=2))
    elif not entries and query:
        print(f"No type holds {query}. Loosen a filter, shorten --context, or try a quantised build.")
    elif not entries:
        print("No type matches. Loosen a filter.")
    else:
        print(_table(entries, _COLUMNS | _FIT_COLUMNS if query else _COLUMNS))
        if query:
            print(f"\nFor one replica of {query}. An estimate, which no GPU has confirmed.")
        dates = sorted({entry["priceDate"] for entry in entries} - {None})
        prices = f"On-demand list prices in {options.region}, of {listing(dates)}. " if dates else ""
        print(f"\n{prices}? is unknown.\n{_CREDITS[options.cloud]}")
    return 0
