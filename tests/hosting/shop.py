"""A small web app to host. It notes every request in `seen.jsonl`, and does what its address tells it to."""

import base64
import hashlib
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

GREETING = Path("greeting.txt").read_text()
PAGE = f"""<!doctype html><html lang="en"><title>Shop</title><link rel="icon" href="data:,"><h1>{GREETING}</h1>
<form method="post" action="/order"><label>Item <input name="item"></label> <button>Order</button></form></html>"""


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        with Path("seen.jsonl").open("a") as seen:
            print(json.dumps({name.lower(): value for name, value in self.headers.items()}), file=seen)
        address = urlsplit(self.path)
        asked = dict(parse_qsl(address.query))
        if address.path == "/socket":
            self.echo()
        elif address.path == "/facts":
            facts = {"pid": os.getpid(), "environment": dict(os.environ), "path": self.path}
            self.answer(json.dumps(facts | {"cookie": self.headers["Cookie"]}))
        else:
            self.answer(PAGE, 302 if "Location" in asked else 200, asked)

    def do_POST(self):
        self.answer(f"<h1>Ordered {self.rfile.read(int(self.headers['Content-Length'])).decode()}</h1>")

    def answer(self, text, status=200, headers=None):
        self.send_response(status)
        usual = {"Content-Type": "text/html", "Content-Length": len(text.encode()), "X-Frame-Options": "DENY"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def echo(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        if protocol := self.headers["Sec-WebSocket-Protocol"]:
            self.send_header("Sec-WebSocket-Protocol", protocol)
        self.end_headers()
        self.close_connection = True
        while (head := self.rfile.read(6)) and head[0] == 0x81:
            text = bytes(byte ^ head[2 + index % 4] for index, byte in enumerate(self.rfile.read(head[1] & 0x7F)))
            self.wfile.write(bytes([0x81, len(text)]) + text.upper())


if __name__ == "__main__":
    server = ThreadingHTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Shop)
    print("The shop is open.")
    server.serve_forever()
