"""The program that the engine runs as a plugin. The provider itself is served by the sandbox command."""

import json
import os
import signal
import socket
import sys


def main(address: str, *words: str) -> None:
    """Ask the sandbox command to serve a provider, print the provider's port, and wait to be ended.

    `address` is the command's Unix socket. `words` are the provider's name and the engine's arguments.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.socket(socket.AF_UNIX) as host:
        host.connect(address)
        host.sendall(f"{json.dumps([os.getcwd(), *words])}\n".encode())  # noqa: PTH109 (pathlib is slow to load)
        print(host.recv(16).decode(), flush=True)
        host.recv(1)  # Returns when the sandbox command ends.


if __name__ == "__main__":
    main(*sys.argv[1:])
