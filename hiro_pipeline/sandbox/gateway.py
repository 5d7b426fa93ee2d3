"""The way out of a sandbox that has no network, to the listed hosts and no others.

A script inside opens ports on the sandbox's own loopback and hands them over. We accept on them out here,
and connect to the real host. A port that cannot be opened inside is reached through a proxy.
"""

import ipaddress
import json
import os
import re
import selectors
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

Host = tuple[str, int]

_PROXY = ("127.0.2.1", 3128)
_FIRST_NAMED = ipaddress.ip_address("127.0.1.1")
_LOWEST_OPEN_PORT = 1024
_CONNECT_SECONDS, _GLANCE_SECONDS, _CHUNK_BYTES = 15, 0.1, 65_536
_HANDOVER = """
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as door:
    door.connect(sys.argv[1])
    ports = [
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
        for address, port in json.loads(sys.argv[2])
    ]
    socket.send_fds(door, [b"."], [port.fileno() for port in ports])
os.execvp("env", ["env", *sys.argv[3:]])
"""


@dataclass(frozen=True)
class Gateway:
    hosts: Sequence[Host]

    def hosts_file(self) -> str:
        names = {(address, host) for (address, _), (host, _) in self._direct.items() if not _address(host)}
        return "".join(
            f"{address} {name}\n" for address, name in sorted({("127.0.0.1", "localhost"), *names})
        )

    def prefix(self, python: str, door: Path) -> list[str]:
        """The words to put before the command inside, where the folder with the door is seen as `door`."""
        direct = {"localhost", "127.0.0.1", "::1"} - {host for host, _ in self.hosts}
        direct |= {host for host, _ in self._direct.values()} - {h for h, _ in self._proxied}
        proxy = "http://{}:{}".format(*_PROXY)
        variables = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ",".join(sorted(direct))}
        settings = [f"{case(name)}={value}" for name, value in variables.items() for case in (str, str.upper)]
        ports = json.dumps([_PROXY, *self._direct])
        return [python, "-IS", "-c", _HANDOVER, str(door / "door"), ports, *settings]

    @contextmanager
    def serving(self, folder: Path) -> Iterator[None]:
        closed = threading.Event()
        with socket.socket(socket.AF_UNIX) as door:
            # By way of a descriptor, since a socket's path has room for only about a hundred bytes.
            descriptor = os.open(folder, os.O_PATH)
            door.bind(f"/proc/self/fd/{descriptor}/door")
            os.close(descriptor)
            door.listen()
            (thread := threading.Thread(target=self._accept, args=(door, closed), daemon=True)).start()
            try:
                yield
            finally:
                closed.set()
                thread.join()

    @cached_property
    def _direct(self) -> dict[Host, Host]:
        """By the address inside, the hosts that need no proxy. Each name gets a loopback address."""
        names = sorted({host for host, _ in self.hosts if not _address(host)})
        inside = {name: str(_FIRST_NAMED + number) for number, name in enumerate(names)}
        inside["localhost"] = "127.0.0.1"
        return {
            (inside.get(host, host), port): (host, port)
            for host, port in self.hosts
            if port >= _LOWEST_OPEN_PORT and ((address := _address(host)) is None or address.is_loopback)
        }

    @property
    def _proxied(self) -> set[Host]:
        return set(self.hosts) - set(self._direct.values())

    def _accept(self, door: socket.socket, closed: threading.Event) -> None:
        handlers: list[Callable[[socket.socket], None]] = [self._proxy]
        handlers += [partial(_relay, host=host) for host in self._direct.values()]
        with selectors.DefaultSelector() as selector, ExitStack() as stack:
            selector.register(door, selectors.EVENT_READ)
            while not closed.is_set():
                for key, _ in selector.select(_GLANCE_SECONDS):
                    if key.data:
                        port, handler = key.data
                        threading.Thread(target=handler, args=(port.accept()[0],), daemon=True).start()
                        continue
                    # The door opens once, before any untrusted code has run.
                    selector.unregister(door)
                    with door.accept()[0] as visit:
                        descriptors = socket.recv_fds(visit, 1, len(handlers))[1]
                    for descriptor, handler in zip(descriptors, handlers, strict=False):
                        port = stack.enter_context(socket.socket(fileno=descriptor))
                        selector.register(port, selectors.EVENT_READ, (port, handler))

    def _proxy(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):
            received = b""
            while b"\r\n\r\n" not in received and len(received) < _CHUNK_BYTES:
                if not (chunk := client.recv(_CHUNK_BYTES)):
                    return
                received += chunk
            head, _, body = received.partition(b"\r\n\r\n")
            request, *headers = head.decode("latin-1").split("\r\n")
            method, target, version = request.split()
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            if (host := (url.hostname or "", url.port or 80)) not in self.hosts:
                client.sendall(
                    b"HTTP/1.1 403 The policy does not list this host\r\nContent-Length: 0\r\n\r\n"
                )
            elif method == "CONNECT":
                _relay(client, host, to_client=b"HTTP/1.1 200 OK\r\n\r\n", to_host=body)
            else:
                # A connection that stayed open would carry the next request, for any host, to this one.
                kept = [line for line in headers if not re.match("(?i)(proxy-)?connection:", line)]
                path = url._replace(scheme="", netloc="").geturl() or "/"
                lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
                _relay(client, host, to_host="\r\n".join(lines).encode("latin-1") + body)


def _relay(client: socket.socket, host: Host, *, to_client: bytes = b"", to_host: bytes = b"") -> None:
    with client, suppress(OSError), socket.create_connection(host, _CONNECT_SECONDS) as server:
        server.settimeout(None)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (answers := threading.Thread(target=_copy, args=(server, client, to_client), daemon=True)).start()
        _copy(client, server, to_host)
        answers.join()


def _copy(source: socket.socket, sink: socket.socket, first: bytes) -> None:
    with suppress(OSError):
        sink.sendall(first)
        while chunk := source.recv(_CHUNK_BYTES):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None
