"""A server that takes 50 ms between accept and the handshake, in the way that argv[1] names."""

import os
import select
import signal
import socket
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

DELAY = 0.05


def sleep() -> None:
    time.sleep(DELAY)


def block() -> None:
    threading.Event().wait(DELAY)


def compute() -> None:
    until = time.monotonic() + DELAY
    while time.monotonic() < until:
        pass


def select_nothing() -> None:
    select.select([], [], [], DELAY)


def serve(client: socket.socket) -> None:
    if design != "acceptor":
        delay()
    if design == "poll":
        select.select([client], [], [])
    with context.wrap_socket(client, server_side=True) as connection:
        connection.recv(4096)


design, how = sys.argv[1].split(":")
delay = globals()[how]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("rsa.pem")
pool = ThreadPoolExecutor(1)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
with socket.create_server(("127.0.0.1", 8443)) as listener:
    while True:
        accepted = listener.accept()[0]
        if design == "acceptor":
            delay()
        if design in ("thread", "acceptor"):
            threading.Thread(target=serve, args=[accepted]).start()
        elif design == "pool":
            pool.submit(serve, accepted)
        elif design != "fork":
            serve(accepted)
        elif os.fork() == 0:
            serve(accepted)
            os._exit(0)
        else:
            accepted.close()
