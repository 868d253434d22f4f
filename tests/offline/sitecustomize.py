"""Refuses every connection and name look-up that would leave this machine.

`tests/conftest.py` puts this folder on PYTHONPATH, so each Python process that a test starts
imports it first. A refusal is also written to the file $CITP_TEST_REFUSALS, which fails the test
even where the code under test catches the error.
"""

import ipaddress
import os
import socket
import sys

# For each audit event, the place of the address or host among its arguments.
ADDRESSES = {"socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1, "socket.getnameinfo": 0}
HOSTS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}


def is_local(host):
    host = os.fsdecode(host or "localhost")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def refuse_the_network(event, arguments):
    if event in HOSTS:
        host = arguments[0]
        if host == socket.gethostname():
            return
    elif event in ADDRESSES and isinstance(address := arguments[ADDRESSES[event]], tuple):
        host = address[0]
    else:
        return
    if (log := os.environ.get("CITP_TEST_REFUSALS")) and not is_local(host):
        with open(log, "a") as file:
            print(event, host, file=file)
        raise PermissionError(f"Tests may not reach the network, and this one tried {host}.")


sys.addaudithook(refuse_the_network)
