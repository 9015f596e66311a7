"""Five good handshakes, each followed by a close without close_notify."""

import socket
import ssl

context = ssl.create_default_context(cafile="rsa.pem")
for _ in range(5):
    plain = socket.create_connection(("127.0.0.1", 8443))
    with context.wrap_socket(plain, server_hostname="localhost") as connection:
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(4096):
            pass
