"""A loopback proxy. Whatever host it is asked for, it connects to that port of 127.0.0.1."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.note()
        if self.server.refuses:
            self.send_error(403)
            return
        with socket.create_connection(("127.0.0.1", urlsplit(f"//{self.path}").port)) as target:
            self.send_response(200)
            self.end_headers()
            self.relay(target)

    def do_GET(self):
        self.note()
        url = urlsplit(self.path)
        with socket.create_connection(("127.0.0.1", url.port)) as target:
            target.sendall(f"GET {url.path}?{url.query} HTTP/1.0\r\nhost: {url.netloc}\r\n\r\n".encode())
            self.relay(target)

    def note(self):
        self.server.asked.append(f"{self.command} {self.path}")
        self.server.logins.append(self.headers["proxy-authorization"])

    def relay(self, target):
        other_end = {target: self.connection, self.connection: target}
        with suppress(OSError):
            while True:
                source = select.select(list(other_end), [], [])[0][0]
                data = source.recv(65_536)
                if not data:
                    return
                other_end[source].sendall(data)

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked = []
        self.logins = []
        self.refuses = False


@contextmanager
def proxying():
    with Proxy() as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()
