"""Serves a provider to each plugin process that the engine starts."""

import json
import shlex
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import grpc
from pulumi.runtime.proto import provider_pb2_grpc

from gpupools.sandbox import SandboxError, remark

# The limits are raised because an object that never became ready is sent whole in the error's metadata.
GRPC_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", 2**24),
    ("grpc.absolute_max_metadata_size", 2**24),
    ("grpc.enable_http_proxy", 0),
]


class PluginLaunch(NamedTuple):
    """The folder and arguments with which the engine started a plugin, and a folder for temporary files."""

    folder: str
    arguments: list[str]
    scratch: Path


class Servicer(Protocol):
    """A gRPC servicer of Pulumi's provider protocol."""

    def close(self) -> None:
        """Release what the provider holds, once the engine has ended the plugin."""


Factories = Mapping[str, Callable[[PluginLaunch], Servicer]]


def _serve(connection: socket.socket, factories: Factories, scratch: Path) -> None:
    """Run a provider's gRPC server for one plugin process (shim.py), until that process ends.

    The process names the provider that it wants over `connection`, and is sent the server's port.
    """
    with connection, suppress(OSError), connection.makefile() as lines:
        folder, name, *arguments = json.loads(lines.readline())
        try:
            provider: Any = factories[name](PluginLaunch(folder, arguments, scratch))
        except (SandboxError, OSError) as error:
            remark(str(error))
            return
        # Each call that waits for an object holds a thread.
        server = grpc.server(ThreadPoolExecutor(256), options=GRPC_OPTIONS)
        provider_pb2_grpc.add_ResourceProviderServicer_to_server(provider, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            connection.sendall(str(port).encode())
            connection.recv(1)  # Returns when the engine ends the plugin process.
        finally:
            server.stop(None)
            provider.close()


def _accept(listener: socket.socket, factories: Factories, scratch: Path) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(
                target=_serve, args=(listener.accept()[0], factories, scratch), daemon=True
            ).start()


@contextmanager
def plugin_folder(factories: Factories) -> Iterator[Path]:
    """Yield a temporary folder with a pulumi-resource-NAME script for each provider in `factories`.

    While the block lasts, each script that the engine runs gets a new provider, served from this process.
    """
    with (
        tempfile.TemporaryDirectory(prefix="gpupools-", ignore_cleanup_errors=True) as name,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        folder = Path(name)
        listener.bind(str(folder / "socket"))
        listener.listen()
        for provider in factories:
            command = [
                sys.executable,
                "-IS",
                str(Path(__file__).with_name("shim.py")),
                f"{folder}/socket",
                provider,
            ]
            script = folder / f"pulumi-resource-{provider}"
            script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            script.chmod(0o700)
        threading.Thread(target=_accept, args=(listener, factories, folder), daemon=True).start()
        yield folder
