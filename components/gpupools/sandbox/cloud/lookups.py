"""Answers a program's look-ups (provider functions), from sandbox-answers.yaml or the simulated account."""

from pathlib import Path

from gpupools.core.base.messages import listing
from gpupools.core.base.names import camel
from gpupools.core.base.properties import Properties
from gpupools.core.stackfile.yaml_reader import YamlError, read_yaml
from gpupools.sandbox import SandboxError
from gpupools.sandbox.cloud import (
    ack_lookups,
    cce_lookups,
    ecs_lookups,
    oss_lookups,
    quotas,
    roles,
    vpc_lookups,
)
from gpupools.sandbox.cloud.account import CloudAccount
from gpupools.sandbox.cloud.sdk_outputs import result_fields

ANSWERS = "sandbox-answers.yaml"


_SERVICES = (ack_lookups, cce_lookups, ecs_lookups, oss_lookups, quotas, roles, vpc_lookups)
_BUILT_IN = {token: answerer for service in _SERVICES for token, answerer in service.LOOKUPS.items()}


def _supplied(path: Path, token: str, args: Properties) -> Properties | None:
    """Return the result that the user's file at `path` gives for the provider function `token`, or None.

    The file maps each token to one result, or to a list of results. The first result whose optional `when`
    matches `args` is used.
    """
    try:
        content = read_yaml(path.read_bytes()).value or {}
    except (OSError, YamlError) as error:
        raise SandboxError(f"{path} cannot be read: {error}") from None
    entry = content.get(token, []) if isinstance(content, dict) else None
    for answer in entry if isinstance(entry, list) else [entry]:
        if not isinstance(answer, dict) or not isinstance(when := answer.get("when", {}), dict):
            raise SandboxError(f"{path} must map {token} to the fields of its result, or to a list of such.")
        if all(args.get(camel(name)) == value for name, value in when.items()):
            return {**args, **{camel(name): value for name, value in answer.items() if name != "when"}}
    return None


def look_up(cloud: CloudAccount, region: str, project: Path, token: str, args: Properties) -> Properties:
    """Return the result of the provider function `token`, called with `args`.

    An answer in the project's sandbox-answers.yaml wins over the sandbox's built-in answer. If neither
    exists, raise a SandboxError that says how to supply an answer.
    """
    path = project / ANSWERS
    answer = _supplied(path, token, args) if path.exists() else None
    if answer is None and token in _BUILT_IN:
        answer = _BUILT_IN[token](cloud, region, args)
    if answer is None:
        fields = [name for name in result_fields(token) if name not in args]
        raise SandboxError(
            f"the sandbox has no stand-in for the look-up {token}. Supply its answer in {ANSWERS}, "
            f'beside Pulumi.yaml, as: "{token}": {{FIELD: VALUE}}'
            + (f". Its fields are {listing(fields, 30)}." if fields else "")
        )
    return answer
