"""Stands before a scripted model on loopback, and holds its streamed answer back at `PAUSE` until `go_on` is set."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PAUSE = "<pause>"


class Drip:
    """`script_text` is the one answer that holds `PAUSE`. The model's `url` is changed to lead through here."""

    def __init__(self, model, script_text):
        self.go_on, upstream = threading.Event(), urlsplit(model.url)
        go_on, (first, second) = self.go_on, script_text.split(PAUSE)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                connection = http.client.HTTPConnection(upstream.netloc)
                connection.request("POST", self.path, self.rfile.read(int(self.headers["Content-Length"])))
                answer = connection.getresponse()
                body = answer.read().decode()
                connection.close()
                self.send_response(answer.status)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                for event in filter(None, body.split("\n\n")):
                    if script_text in event:
                        self.wfile.write(f"{event.replace(script_text, first)}\n\n".encode())
                        go_on.wait()
                    self.wfile.write(f"{event.replace(script_text, second)}\n\n".encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        model.url = f"http://127.0.0.1:{self._server.server_port}{upstream.path}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self._server.shutdown()
        self._server.server_close()
