"""A server whose handshakes sleep for 50 ms, each in its own thread, while another one computes."""

import hashlib
import socket
import ssl
import threading
import time


def compute() -> None:
    # This holds no lock that the other threads need.
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2_000_000_000)


def serve(client: socket.socket) -> None:
    with context.wrap_socket(client, server_side=True) as connection:
        connection.recv(4096)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("rsa.pem")
context.sni_callback = lambda *_: time.sleep(0.05)
threading.Thread(target=compute, daemon=True).start()
with socket.create_server(("127.0.0.1", 8443)) as listener:
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()
