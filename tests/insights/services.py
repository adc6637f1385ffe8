"""A webhook and a mail server on loopback, which keep what they are sent."""

import email
import email.policy
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

SECRET = "s3cr3t-t0ken"


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port, self.received = self.server_address[1], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Post(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.meanwhile()
        if self.server.status == 200:
            self.server.received.append(sent)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(_Server):
    status = 200

    def __init__(self):
        super().__init__(_Post)
        self.url = f"json://127.0.0.1:{self.port}/hook/{SECRET}"
        self.meanwhile = lambda: None

    @property
    def titles(self):
        return [each["title"] for each in self.received]


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(data, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


class Mailbox(_Server):
    def __init__(self):
        super().__init__(_Smtp)
        self.url = f"mailto://127.0.0.1:{self.port}?smtp=127.0.0.1&from=cockpit@example.com&to=founder@example.com"
