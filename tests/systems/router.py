"""A router between network namespaces that delays or drops packets, as not every kernel can."""

import os
import select
import socket
import struct
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress

# From linux/if_tun.h. With offloading, a burst of 64 KB passes as one packet after a header of 10
# bytes. Cut into packets of 1,500 bytes, traffic would cost the hosts most of their processor time.
TUNSETIFF, TUNSETOFFLOAD = 0x400454CA, 0x400454D0
TUN_WITH_OFFLOAD_HEADER, CHECKSUMS_AND_SEGMENTS = 0x5001, 0x3
SOURCE, DESTINATION = slice(22, 26), slice(26, 30)


class Router:
    """It knows only the addresses that were plugged in, and drops packets for any other."""

    def __init__(self, round_trip_ms):
        self.round_trip_ms, self.bytes = round_trip_ms, 0
        self._ports, self._cut_off, self._running = {}, set(), True
        self._thread = threading.Thread(target=self._forward)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._running = False
        self._thread.join()
        for port in self._ports.values():
            os.close(port)

    def plug_in(self, address, pid):
        """Give the namespace of a process the interface `wire`."""
        import fcntl  # Windows lacks it, and collects these tests too.

        port = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(port, TUNSETIFF, struct.pack("16sH22x", b"wire", TUN_WITH_OFFLOAD_HEADER))
        fcntl.ioctl(port, TUNSETOFFLOAD, CHECKSUMS_AND_SEGMENTS)
        subprocess.run(["ip", "link", "set", "wire", "netns", str(pid)], check=True)
        self._ports = self._ports | {socket.inet_aton(address): port}

    def cut_off(self, *addresses):
        """From now on the packets of these addresses, and of no others, vanish."""
        self._cut_off = set(map(socket.inet_aton, addresses))

    def _forward(self):
        under_way = deque()
        while self._running:
            patience = max(under_way[0][0] - time.monotonic(), 0) if under_way else 0.1
            for port in select.select(list(self._ports.values()), [], [], patience)[0]:
                with suppress(OSError):  # Its host has been shut down.
                    due = time.monotonic() + self.round_trip_ms / 2000
                    under_way.append((due, os.read(port, 2**17)))
            while under_way and under_way[0][0] <= time.monotonic():
                packet = under_way.popleft()[1]
                if self._cut_off.isdisjoint((packet[SOURCE], packet[DESTINATION])):
                    with suppress(KeyError, OSError):
                        self.bytes += os.write(self._ports[packet[DESTINATION]], packet)
