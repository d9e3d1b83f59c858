"""A real server on loopback, and plain requests to it."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

from helpers import TIMEOUT, command, started


class Server:
    def __init__(self, process):
        self.process, printed = process, json.loads(process.stdout.readline())
        self.printed_url, self.token = printed["url"], printed["token"]
        self.port = urlsplit(self.printed_url).port
        self.url = f"http://127.0.0.1:{self.port}/"

    def open(self, path, body=None, **headers):
        """Closing the response hangs up."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        method = "GET" if body is None else "POST"
        connection.request(method, path, body, {"Connection": "close"} | headers)
        return connection.getresponse()

    def reports(self, path, body=None, **headers):
        with self.open(path, body, **headers) as response:
            return response.status, [json.loads(line) for line in response]

    def ask(self, path, body=None, **headers):
        status, reports = self.reports(path, body, **headers)
        return status, reports[-1]


@contextlib.contextmanager
def serving(*flags, ranks=None, env=None, inside=()):
    """`inside` is a command that runs the server, such as `ip netns exec`."""
    words = command("serve", "--port", 0, "--no-browser", "--json", *flags, ranks=ranks)
    with started([*inside, *words], env) as process:
        yield Server(process)
