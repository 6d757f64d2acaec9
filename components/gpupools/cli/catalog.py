"""gpupools catalog"""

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
    """Without a price, less GPU memory is taken to cost less."""
    price = entry["hourlyPrice"]
    return price is None, price or 0, entry["gpuCount"] * entry["gpuMemoryGib"]


def _table(entries: list[Properties], columns: dict[str, str]) -> str:
    shown = [{**entry, "autoMode": "yes" if entry["autoMode"] else "no"} for entry in entries]
    rows = [[*(entry[key] for key in columns), entry["note"] or ""] for entry in shown]
    formats = [".2f" if key == "hourlyPrice" else "g" for key in columns]
    return tabulate(rows, [*columns.values(), ""], "plain", floatfmt=formats, missingval="?")


def run(options: Namespace) -> int:
    catalog = Catalog()
    for wanted in options.model:
        if not is_among(wanted, catalog.models):
            raise UsageError(f"the catalog has no {wanted}. {suggest(wanted, catalog.models)}")
    if options.cloud == "alicloud" and options.region not in priced_regions():
        raise UsageError(
            f"there are no prices for {options.region}. {suggest(options.region, priced_regions())}"
        )
    if options.fits is None and (options.context is not None or options.server):
        raise UsageError("--context and --server need a model. Add --fits MODEL.")
    served = None if options.fits is None else ModelQuery.from_options(options)
    entries = [
        _entry(machine, catalog, options.region) | fit
        for machine in sorted(catalog.machines(options.cloud), key=lambda machine: machine.gpu_model or "~")
        if (options.all or not machine.refusal)
        and (not options.model or machine.is_any(options.model))
        and (machine.gpu_memory_gib or 0) >= options.min_memory
        and options.count in (None, machine.gpu_count)
        and (machine.auto_mode or not options.auto_mode)
        and (fit := served.fit_on(machine) if served else {}) is not None
    ]
    if served:
        entries.sort(key=_cheapest_first)
    if options.max_price is not None:
        entries = [
            entry for entry in entries if entry["hourlyPrice"] and entry["hourlyPrice"] <= options.max_price
        ]
    if options.format == "json":
        print(json.dumps(entries, indent=2))
    elif not entries:
        print(
            f"No type holds {served}. Loosen a filter, shorten --context, or try a quantised build."
            if served
            else "No type matches. Loosen a filter."
        )
    else:
        print(_table(entries, _COLUMNS | _FIT_COLUMNS if served else _COLUMNS))
        if served:
            print(f"\nFor one replica of {served}. An estimate, which no GPU has confirmed.")
        dates = sorted({entry["priceDate"] for entry in entries} - {None})
        prices = f"On-demand list prices in {options.region}, of {listing(dates)}. " if dates else ""
        print(f"\n{prices}? is unknown.\n{_CREDITS[options.cloud]}")
    return 0
