"""A server with a thread for each client, whose name callback computes for 20 ms."""

import socket
import ssl
import threading
import time


def compute(*_: object) -> None:
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass


def serve(client: socket.socket) -> None:
    with context.wrap_socket(client, server_side=True) as connection:
        connection.recv(4096)
        # This one reads past the end of the stream.
        connection.recv(4096)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("rsa.pem")
# A close without close_notify is an error, as by OpenSSL's own default.
context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
context.sni_callback = compute
context.keylog_filename = "own.keys"
with socket.create_server(("127.0.0.1", 8443)) as listener:
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()
