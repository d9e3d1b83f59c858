"""How rank 0 of a job connects to its parent, the process that launched the job.

The two exchange pickles, so each first proves that it knows a secret, which only the job's
environment holds. The secret itself is never sent: a wrong address may lead to a stranger.
"""

import contextlib
import fcntl
import hmac
import ipaddress
import json
import secrets
import select
import socket
import struct
import sys
from collections.abc import Iterator, Sequence

PARENT = "MPISEARCH_PARENT"
HANDSHAKE_SECONDS = 5.0
TOKEN_BYTES = 32  # of the secret, of a challenge and of a proof
MAX_UNPROVEN = 64  # connections that have not yet proved themselves; the oldest is dropped
LOOPBACK = "127.0.0.1"
# On Linux, a Unix socket can have an abstract name: it needs no folder, and leaves no file.
ABSTRACT_SOCKETS = sys.platform == "linux"
# A host that has crashed closes nothing. With these, the other side gives up after a minute.
KEEPALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 4}
_SIOCGIFADDR = 0x8915  # Linux's request for the address of an interface


class Listener:
    """The parent's side. It listens beyond this host only if one of `hosts` is another."""

    def __init__(self, hosts: Sequence[str]) -> None:
        self._secret = secrets.token_bytes(TOKEN_BYTES)
        self._sockets: list[socket.socket] = []
        self._unproven: dict[socket.socket, bytes] = {}  # our challenge, then the reply so far
        routes: list[str | tuple[str, int]] = []
        if ABSTRACT_SOCKETS:
            routes.append(name := f"\0mpisearch-{secrets.token_hex(8)}")
            self._sockets.append(socket.create_server(name, family=socket.AF_UNIX))
        if other_host := next(filter(_is_another_host, hosts), None):
            both = socket.has_dualstack_ipv6()
            family = socket.AF_INET6 if both else socket.AF_INET
            self._sockets.append(socket.create_server(("", 0), family=family, dualstack_ipv6=both))
            port = self._sockets[-1].getsockname()[1]
            routes += [(address, port) for address in dict.fromkeys(_our_addresses(other_host))]
        elif not ABSTRACT_SOCKETS:
            self._sockets.append(socket.create_server((LOOPBACK, 0)))
            routes.append(self._sockets[-1].getsockname())
        self.invitation = json.dumps([routes, self._secret.hex()])

    def accept(self, timeout: float) -> socket.socket | None:
        """Wait for a caller that proves the secret, or return None. A silent one delays none."""
        poll = select.poll()
        watched = {each.fileno(): each for each in [*self._sockets, *self._unproven]}
        for number in watched:
            poll.register(number, select.POLLIN)
        for number, _ in poll.poll(timeout * 1000):
            if (ready := watched[number]) in self._sockets:
                with contextlib.suppress(ConnectionError):
                    connection = ready.accept()[0]
                    self._unproven[connection] = secrets.token_bytes(TOKEN_BYTES)
                    connection.sendall(self._unproven[connection])
            elif self._proves_itself(ready):
                return _tuned(ready)
        while len(self._unproven) > MAX_UNPROVEN:
            del self._unproven[oldest := next(iter(self._unproven))]
            oldest.close()
        return None

    def _proves_itself(self, connection: socket.socket) -> bool:
        """Read more of a caller's reply, a challenge and a proof. True once that proof is right."""
        exchanged, whole = self._unproven.pop(connection), 3 * TOKEN_BYTES
        with contextlib.suppress(OSError):
            exchanged += (more := connection.recv(whole - len(exchanged)))
            if more and len(exchanged) < whole:
                self._unproven[connection] = exchanged
                return False
            challenges, proof = exchanged[: 2 * TOKEN_BYTES], exchanged[2 * TOKEN_BYTES :]
            theirs, ours = _proofs(self._secret, challenges, connection.getsockname())
            if hmac.compare_digest(proof, theirs):
                connection.sendall(ours)
                return True
        connection.close()
        return False

    def close(self) -> None:
        for each in [*self._sockets, *self._unproven]:
            each.close()


def _proofs(secret: bytes, challenges: bytes, listener: bytes | tuple[str, int]) -> list[bytes]:
    """The proofs of rank 0 and the parent. They name the listener, so are no use if passed on."""
    if isinstance(listener, tuple):
        place = f"{listener[0].removeprefix('::ffff:')} {listener[1]}"  # IPv4, as IPv6 shows it
    else:
        place = socket.gethostname()
    sides = "rank 0", "parent"
    return [hmac.digest(secret, challenges + f"{s} {place}".encode(), "sha256") for s in sides]


def _is_another_host(host: str) -> bool:
    """Whether a name is another host's, judged by its address, since a host has many names."""
    if host.lower() in ("localhost", socket.gethostname().lower()):
        return False
    with contextlib.suppress(OSError, UnicodeError):
        family, kind, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)  # only an address of our own can be bound
            return False
    return True


def _our_addresses(other_host: str) -> Iterator[str]:
    """This host's addresses. First comes the one that faces `other_host`, if that resolves."""
    with contextlib.suppress(OSError, UnicodeError):
        family, kind, _, _, address = socket.getaddrinfo(other_host, 1, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)  # this picks a route, and sends nothing
            yield probe.getsockname()[0]
    if sys.platform == "linux":
        for _, interface in socket.if_nameindex():
            with contextlib.suppress(OSError), socket.socket() as probe:
                reply = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", interface.encode()))
                if not (ours := ipaddress.IPv4Address(reply[20:24])).is_loopback:
                    yield str(ours)
    else:
        with contextlib.suppress(OSError):
            yield socket.gethostbyname(socket.gethostname())


def _tuned(connection: socket.socket) -> socket.socket:
    """Make a connection blocking and, over TCP, unbuffered and kept alive."""
    connection.settimeout(None)
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in KEEPALIVE.items():
            if hasattr(socket, option):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return connection


class Invitation:
    """Rank 0's means to connect to its parent: the addresses, and the secret."""

    def __init__(self, text: str) -> None:
        self._routes, secret = json.loads(text)
        self._secret = bytes.fromhex(secret)

    def connect(self) -> socket.socket:
        for route in self._routes:
            with contextlib.suppress(OSError), contextlib.ExitStack() as unless_proved:
                if isinstance(route, str):
                    connection = unless_proved.enter_context(socket.socket(socket.AF_UNIX))
                    connection.connect(route)
                else:
                    connection = socket.create_connection(tuple(route), HANDSHAKE_SECONDS)
                    unless_proved.enter_context(connection)
                if self._handshake(connection):
                    unless_proved.pop_all()
                    self._routes = [route]
                    return _tuned(connection)
        raise ConnectionError("the parent cannot be reached")

    def _handshake(self, connection: socket.socket) -> bool:
        connection.settimeout(HANDSHAKE_SECONDS)
        challenge = secrets.token_bytes(TOKEN_BYTES)
        challenges = _receive_token(connection) + challenge
        ours, theirs = _proofs(self._secret, challenges, connection.getpeername())
        connection.sendall(challenge + ours)
        return hmac.compare_digest(_receive_token(connection), theirs)


def _receive_token(connection: socket.socket) -> bytes:
    token = b""
    while len(token) < TOKEN_BYTES:
        if not (more := connection.recv(TOKEN_BYTES - len(token))):
            raise ConnectionResetError
        token += more
    return token
