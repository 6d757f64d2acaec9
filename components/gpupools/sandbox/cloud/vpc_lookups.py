"""Answers the provider functions about Alibaba Cloud's networks."""

from gpupools.core.base.properties import Properties
from gpupools.sandbox.cloud.account import Answerer, CloudAccount


def _switches(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if args.keys() != {"ids"}:
        return None
    found = [key for key in args["ids"] if key in cloud.records]
    return {"vswitches": [{"id": key, "cidrBlock": cloud.props(key).get("cidrBlock")} for key in found]}


LOOKUPS: dict[str, Answerer] = {
    "alicloud:vpc/getSwitches:getSwitches": _switches,
}
