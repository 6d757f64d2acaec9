"""Programs under Pulumi's mocks, whose cloud resources go to the sandbox's stand-in: `up` with no engine."""

import json
import re
import threading
from contextlib import contextmanager

from gpupools import GpuEnvironment
from gpupools.sandbox.cloud.account import CloudAccount
from gpupools.sandbox.cloud.lookups import look_up
from gpupools.sandbox.cloud.provider import CloudProvider
from gpupools.sandbox.state import SandboxState
from support import Cloud, update


def _as_sent(inputs):
    """Return the inputs with whole numbers as integers, since mocks deliver them as floats."""
    return json.loads(
        json.dumps(inputs), parse_float=lambda text: int(float(text)) if text.endswith(".0") else float(text)
    )


class Account(Cloud):
    """Mocks that keep one stack's cloud resources in the stand-in, from one `up` to the next."""

    def __init__(self, state, project):
        super().__init__()
        self.provider, self.lock = CloudProvider(CloudAccount(state), project), threading.Lock()
        self.stack, self.seen, self.changes = {}, set(), {}

    def new_resource(self, args):
        """Create or update a cloud resource as the engine would. Leave the others to the plain mocks."""
        if not args.typ.startswith(("alicloud:", "huaweicloud:")):
            return super().new_resource(args)
        urn = f"urn:pulumi:test::test::{args.typ}::{args.name}"
        with self.lock:
            self.seen.add(urn)
            key, old, state = self.stack.get(urn, (None, {}, {}))
            inputs, failures = self.provider.check(urn, old, _as_sent(args.inputs), "seed")
            assert not failures
            if key is None:
                key, state = self.provider.create(urn, inputs)
            elif changed := self.provider.diff(urn, state, old, inputs).changed:
                self.changes[args.name] = changed
                state = self.provider.update(key, inputs)
            self.stack[urn] = (key, inputs, state)
            return key, state

    def call(self, args):
        """Answer a look-up from the stand-in."""
        self.calls.append(args)
        return self.provider.invoke(args.token, args.args)

    def up(self, values, program=GpuEnvironment.from_config):
        """Run the program, and return the properties that changed in place, by resource name."""
        self.provider.config = {"region": values.get("alicloud:region") or values["huaweicloud:region"]}
        self.seen, self.changes = set(), {}
        self.run = update(program, values, self)
        assert self.run.resources, self.run.findings
        for urn in [urn for urn in reversed(self.stack) if urn not in self.seen]:
            key, _, state = self.stack.pop(urn)
            self.provider.delete(key, state)
        return self.changes

    def held(self, kind):
        """Return the outputs of the resources of a kind that the cloud holds, whatever Pulumi believes."""
        cloud = self.provider.cloud
        return [
            cloud.outputs(key) for key, record in cloud.records.items() if record["type"].endswith(f":{kind}")
        ]


@contextmanager
def account_in(folder):
    """Yield an empty account whose state is in this folder."""
    state = SandboxState(folder / "state")
    with state.lock:
        yield Account(state, folder)


class AskedAccount(Cloud):
    """Plain mocks for resources, whose look-ups about the account go to the stand-in.

    By a part of a look-up's token, `answers` replaces its result and `edits` changes it. Look-ups that match
    the pattern `denied` fail.
    """

    def __init__(self, state, project):
        super().__init__()
        self.cloud, self.project = CloudAccount(state), project
        self.answers, self.edits, self.denied, self.made = {}, {}, None, []

    def new_resource(self, args):
        self.made += [args.typ] if args.custom else []
        key, state = super().new_resource(args)
        return key, {"arn": f"arn-{args.name}", "roleId": "1", "location": "oss-cn-hangzhou", **state}

    def call(self, args):
        if args.token.startswith(("alicloud:cs/", "alicloud:cr/")) or re.search("Cce/|Iam/", args.token):
            return super().call(args)
        self.calls.append(args)
        if self.denied and re.search(self.denied, args.token):
            return {}, [("", "SDKError: Code: Forbidden.RAM Message: the key hunter2 may not do this")]
        result = look_up(self.cloud, "cn-hangzhou", self.project, args.token, args.args)
        result = next((answer for part, answer in self.answers.items() if part in args.token), result)
        return next(
            (edit(args.args, result) for part, edit in self.edits.items() if part in args.token), result
        )

    def lacks(self, *names):
        """Leave these roles out of the account's answer."""
        self.edits["getRoles"] = lambda _, result: {
            "roles": [r for r in result["roles"] if r["name"] not in names]
        }

    def quota(self, code, **fields):
        """Change what the account says of one quota."""
        self.edits["getQuotas"] = lambda _, result: {
            "quotas": [{**q, **fields} if q["quotaActionCode"] == code else q for q in result["quotas"]]
        }


@contextmanager
def asked_account(folder):
    """Yield an account that has every role, roomy quotas and all stock."""
    state = SandboxState(folder / "state")
    with state.lock:
        yield AskedAccount(state, folder)
