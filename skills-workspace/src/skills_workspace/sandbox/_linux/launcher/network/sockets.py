"""Makes every socket for a command, and binds and connects it on a copy, so that nothing is checked and then used."""

from __future__ import annotations

import errno
import socket
from typing import TYPE_CHECKING

from skills_workspace.sandbox._linux.launcher import system
from skills_workspace.sandbox._linux.launcher.marks import COPYING
from skills_workspace.sandbox._linux.launcher.network.addresses import place_of, read_address
from skills_workspace.sandbox._linux.launcher.network.datagrams import Datagrams, free_descriptor, mute
from skills_workspace.sandbox._linux.launcher.network.directory import Directory
from skills_workspace.sandbox._linux.launcher.network.holdings import Held, Holdings
from skills_workspace.sandbox._linux.launcher.network.routes import Routes
from skills_workspace.sandbox._linux.launcher.network.streams import Streams
from skills_workspace.sandbox._linux.launcher.network.unix import UnixSockets

if TYPE_CHECKING:
    from skills_workspace.sandbox._linux.launcher.calls import HandedCall
    from skills_workspace.sandbox._linux.plan import ConfinementPlan

_IP = (socket.AF_INET, socket.AF_INET6)
# By family and kind. Netlink's first protocol lists the machine's interfaces.
_PROTOCOLS: dict[tuple[int, int], tuple[int, ...]] = {
    **{(family, socket.SOCK_STREAM): (0, socket.IPPROTO_TCP) for family in _IP},
    **{(family, socket.SOCK_DGRAM): (0, socket.IPPROTO_UDP) for family in _IP},
    **{(socket.AF_UNIX, kind): (0, 1) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)},
    **{(socket.AF_NETLINK, kind): (0,) for kind in (socket.SOCK_RAW, socket.SOCK_DGRAM)},
}


class Sockets:
    """Answers a command's calls on sockets.

    `bind`, `listen` and `connect` are never left to the kernel, since another thread could swap the descriptor.
    """

    def __init__(self, plan: ConfinementPlan, report: int) -> None:
        self._holdings = Holdings()
        directory = Directory(plan["network"]["loopback"], self._holdings)
        routes = Routes(plan["network"], directory, report)
        self._streams = Streams(routes, directory, self._holdings)
        self._datagrams = Datagrams(routes, directory, self._holdings)
        self._unix = UnixSockets(plan, directory)

    def handle(self, call: HandedCall) -> int | None:
        """Returns a call's result, or None if the kernel may make it."""
        if call.name == "socket":
            return self._make(call)
        if call.name in ("bind", "listen", "connect"):
            return self._set_up(call)
        try:
            held = self._holdings.find(call.thread, call.integer("socket"))
        except OSError:
            return None
        if call.name == "getsockname":
            return _tell_name(call, held.name) if held and held.name else None
        if call.name in ("dup", "fcntl"):
            return _copy(call, held.copy) if held and held.copy and _is_udp(held) else None
        # A command's UDP sockets are mute, so it gains nothing by making one pass for another socket.
        return self._datagrams.send(call, held) if held and _is_udp(held) else None

    def _make(self, call: HandedCall) -> int:
        family, flags, protocol = (call.integer(word) for word in ("family", "kind", "protocol"))
        if (family, kind := flags & 0xF) not in _PROTOCOLS:
            raise system.failure(errno.EACCES if family in (*_IP, socket.AF_UNIX) else errno.EAFNOSUPPORT)
        if protocol not in _PROTOCOLS[family, kind]:
            raise system.failure(errno.EPROTONOSUPPORT)
        self._holdings.make_room()
        held = Held(copy := socket.socket(family, kind | flags & socket.SOCK_NONBLOCK, protocol), kind)
        if _is_udp(held):
            mute(copy)
        descriptor = call.give(copy.fileno(), flags, free_descriptor(call.thread) if _is_udp(held) else None)
        self._holdings.add(held, call.thread, descriptor)
        return descriptor

    def _set_up(self, call: HandedCall) -> int:
        held = self._holdings.find(call.thread, call.integer("socket"))
        copy = held.copy if held else None
        if copy is None and (copy := self._unix.borrow(call.thread, call.integer("socket"))):
            self._holdings.add(held := held or Held(copy, copy.type), call.thread, call.integer("socket"))
            held.copy = None
        if not (held and copy):  # It listens or is connected already.
            return {"listen": 0, "connect": -errno.EISCONN, "bind": -errno.EINVAL}[call.name]
        if call.name == "listen":
            if held.family in _IP and not _is_udp(held):
                self._streams.listen(held, copy, call.integer("backlog"))
            else:
                copy.listen(call.integer("backlog"))
            held.copy = None
            return 0
        address = read_address(call, call.given["address"], call.integer("size"))
        if held.family == socket.AF_NETLINK:
            return system.call(call.name, copy.fileno(), address, len(address))
        if held.family == socket.AF_UNIX and call.name == "bind":
            self._unix.bind(call.thread, held, copy, address)
        elif held.family == socket.AF_UNIX:
            self._unix.connect(call.thread, copy, address)
            self._holdings.drop(held)
        elif _is_udp(held):
            (self._datagrams.bind if call.name == "bind" else self._datagrams.connect)(held, copy, address)
        elif call.name == "bind":
            self._streams.bind(held, copy, place_of(address))
        else:
            self._streams.connect(call, held, copy, place_of(address))
        return 0


def _is_udp(held: Held) -> bool:
    return held.family in _IP and held.kind == socket.SOCK_DGRAM


def _copy(call: HandedCall, copy: socket.socket) -> int | None:
    """Gives a UDP socket's copy a number at which it can send too."""
    number = free_descriptor(call.thread)
    if number is None or number < call.integer("least"):
        return None
    return call.give(copy.fileno(), COPYING[call.integer("command")], number)


def _tell_name(call: HandedCall, name: bytes) -> int:
    room = int.from_bytes(call.read(call.given["size"], 4), "little")
    call.write(call.given["address"], name[:room])
    call.write(call.given["size"], len(name).to_bytes(4, "little"))
    return 0
