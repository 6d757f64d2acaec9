"""Translates between Pulumi's provider protocol and plain data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc, status_pb2

from gpupools.core.base.properties import Properties
from gpupools.core.base.wire import SIGNATURE, decoded
from gpupools.sandbox import SandboxError

Failure = tuple[str, str]  # Property, reason.
# The sandbox answers for whichever version the program's SDK asks for.
ANY_VERSION = plugin_pb2.PluginInfo(version="999.0.0")
_SECRET = "1b47061264138c4ac30d75fd1eb44270"


class UnreadyError(SandboxError):
    """Raised when a resource exists but did not become ready. It carries the state to record."""

    def __init__(self, message: str, key: str, state: Properties, inputs: Properties | None = None) -> None:
        super().__init__(message)
        detail = provider_pb2.ErrorResourceInitFailed(
            id=key, properties=struct_of(state), reasons=[message], inputs=inputs and struct_of(inputs)
        )
        self.status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message)
        self.status.details.add().Pack(detail)


@dataclass
class Difference:
    """The property paths that an update changes, and which of those changes force a replacement."""

    changed: list[str] = field(default_factory=list)
    replacing: list[str] = field(default_factory=list)
    delete_first: bool = False


def data_in(message: Any) -> Properties:
    """Return a protobuf Struct as plain data, with its secrets unwrapped."""
    return dict(decoded(MessageToDict(message), secrets=True))


def struct_of(data: Properties) -> Any:
    """Return plain data as a protobuf Struct."""
    message = Struct()
    message.update(data)
    return message


def as_secret(value: Any) -> Properties:
    """Return a value marked as a secret, in Pulumi's wire format."""
    return {SIGNATURE: _SECRET, "value": value}


def type_in(urn: str) -> str:
    """Return a resource's own type from its URN, without its parents' types."""
    return urn.split("::")[2].rpartition("$")[2]


def grpc_handler(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any, Any], Any]:
    """Turn a method into a gRPC handler, which reports a SandboxError as the call's failure."""

    @wraps(method)
    def call(self: Any, request: Any, context: Any) -> Any:
        try:
            return method(self, request)
        except SandboxError as error:
            if isinstance(error, UnreadyError):
                context.set_trailing_metadata([("grpc-status-details-bin", error.status.SerializeToString())])
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    return call


def diff_response(difference: Difference) -> Any:
    """Return a difference as a DiffResponse."""

    def top(paths: list[str]) -> list[str]:
        return sorted({path.partition(".")[0] for path in paths})

    response, change = provider_pb2.DiffResponse, provider_pb2.PropertyDiff
    return response(
        changes=response.DIFF_SOME if difference.changed else response.DIFF_NONE,
        diffs=top(difference.changed),
        replaces=top(difference.replacing),
        hasDetailedDiff=True,
        detailedDiff={
            path: change(kind=change.UPDATE_REPLACE if path in difference.replacing else change.UPDATE)
            for path in difference.changed
        },
        deleteBeforeReplace=difference.delete_first and bool(difference.replacing),
    )


class ProviderBase(provider_pb2_grpc.ResourceProviderServicer, ABC):
    """The base of every stand-in provider. It answers the calls that concern no resource, like Configure."""

    config: Properties

    @abstractmethod
    def identity(self, config: Properties) -> Properties:
        """Return the part of a provider's config whose change replaces every resource."""

    def close(self) -> None:
        """Release what the provider holds, once the engine has ended the plugin."""

    @grpc_handler
    def GetPluginInfo(self, request: Any) -> Any:
        """Report a version that satisfies any SDK."""
        return ANY_VERSION

    @grpc_handler
    def Cancel(self, request: Any) -> Any:
        """Accept a cancellation, with nothing to stop."""
        return Empty()

    @grpc_handler
    def CheckConfig(self, request: Any) -> Any:
        """Accept any config as it is."""
        return provider_pb2.CheckResponse(inputs=request.news)

    @grpc_handler
    def DiffConfig(self, request: Any) -> Any:
        """Diff two provider configs. The provider is replaced if the part that `identity` returns changes."""
        old, new = data_in(request.olds), data_in(request.news)
        changed = [key for key in {*old, *new} if old.get(key) != new.get(key) and not key.startswith("__")]
        before, after = self.identity(old), self.identity(new)
        return diff_response(
            Difference(changed, [key for key in changed if before.get(key) != after.get(key)])
        )

    @grpc_handler
    def Configure(self, request: Any) -> Any:
        """Keep the config, and tell the engine that previews are supported."""
        self.config = data_in(request.args)
        return provider_pb2.ConfigureResponse(supportsPreview=True)


class PlainDataProvider(ProviderBase):
    """A provider whose subclasses handle resources as plain data, and never see protobuf.

    It tells the engine that it does not accept secrets. So the engine sends secret inputs unwrapped, and
    itself marks the outputs of the same names as secret.
    """

    @abstractmethod
    def check(
        self, urn: str, old: Properties, new: Properties, seed: str
    ) -> tuple[Properties, list[Failure]]:
        """Return the inputs to use, and a (property, reason) pair for each invalid input.

        `old` and `new` are the previous and the proposed inputs. `seed` is a random suffix for generated
        names.
        """

    @abstractmethod
    def diff(self, urn: str, state: Properties, old: Properties, new: Properties) -> Difference:
        """Return what changes, given a resource's state and its old and new inputs."""

    @abstractmethod
    def create(self, urn: str, inputs: Properties) -> tuple[str, Properties]:
        """Create a resource, and return its id and state."""

    @abstractmethod
    def read(self, key: str, state: Properties, inputs: Properties) -> tuple[Properties, Properties] | None:
        """Return a resource's state and inputs as they are now, or None if it is gone."""

    @abstractmethod
    def update(self, key: str, inputs: Properties) -> Properties:
        """Update a resource, and return its state."""

    @abstractmethod
    def delete(self, key: str, state: Properties) -> None:
        """Delete a resource."""

    def invoke(self, token: str, args: Properties) -> Properties:
        """Return the result of a provider's function."""
        raise SandboxError(f"the sandbox has no stand-in for {token}")

    @grpc_handler
    def Check(self, request: Any) -> Any:
        """Handle the engine's Check call by passing its data to `check`."""
        seed = request.randomSeed.hex()[:7]
        inputs, failures = self.check(request.urn, data_in(request.olds), data_in(request.news), seed)
        reports = [provider_pb2.CheckFailure(property=path, reason=reason) for path, reason in failures]
        return provider_pb2.CheckResponse(inputs=struct_of(inputs), failures=reports)

    @grpc_handler
    def Diff(self, request: Any) -> Any:
        """Handle the engine's Diff call by passing its data to `diff`."""
        state, old, new = data_in(request.olds), data_in(request.old_inputs), data_in(request.news)
        return diff_response(self.diff(request.urn, state, old, new))

    @grpc_handler
    def Create(self, request: Any) -> Any:
        """Handle the engine's Create call with `create`. A preview only echoes the inputs."""
        if request.preview:
            return provider_pb2.CreateResponse(properties=request.properties)
        key, state = self.create(request.urn, data_in(request.properties))
        return provider_pb2.CreateResponse(id=key, properties=struct_of(state))

    @grpc_handler
    def Read(self, request: Any) -> Any:
        """Handle the engine's Read call by passing its data to `read`."""
        if (found := self.read(request.id, data_in(request.properties), data_in(request.inputs))) is None:
            return provider_pb2.ReadResponse()
        return provider_pb2.ReadResponse(
            id=request.id, properties=struct_of(found[0]), inputs=struct_of(found[1])
        )

    @grpc_handler
    def Update(self, request: Any) -> Any:
        """Handle the engine's Update call with `update`. A preview only merges the inputs into the state."""
        new = data_in(request.news)
        state = {**data_in(request.olds), **new} if request.preview else self.update(request.id, new)
        return provider_pb2.UpdateResponse(properties=struct_of(state))

    @grpc_handler
    def Delete(self, request: Any) -> Any:
        """Handle the engine's Delete call by passing its data to `delete`."""
        self.delete(request.id, data_in(request.properties))
        return Empty()

    @grpc_handler
    def Invoke(self, request: Any) -> Any:
        """Handle the engine's Invoke call by passing its data to `invoke`."""
        result: dict[str, Any] = {"return": struct_of(self.invoke(request.tok, data_in(request.args)))}
        return provider_pb2.InvokeResponse(**result)
