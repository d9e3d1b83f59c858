"""Firefox, driven by its own protocol, Marionette. Playwright cannot drive Debian's build."""

import contextlib
import json
import socket
import subprocess

from helpers import TIMEOUT, eventually, started

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}  # any port, and no other host
KEYS = {"Control": "\ue009", "Escape": "\ue00c", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}


class Firefox:
    """The few methods of Playwright's `Page` that the tests of both browsers use."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self._send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result and result.get("value")

    def _find(self, selector):
        [element] = self._send("FindElement", using="css selector", value=selector).values()
        return element

    def goto(self, url):
        self._send("Navigate", url=url)

    def reload(self):
        self._send("Refresh")

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return ({expression})", args=[], sandbox=None)

    def click(self, selector):
        self._send("ElementClick", id=self._find(selector))

    def fill(self, selector, text):
        self._send("ElementClear", id=self._find(selector))
        self._send("ElementSendKeys", id=self._find(selector), text=text)

    @property
    def keyboard(self):
        return self

    def press(self, chord):
        keys = [KEYS.get(key, key) for key in chord.split("+")]
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp") for key in keys]
        self._send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])


@contextlib.contextmanager
def firefox(program, profile):
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    words = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with started(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        port = profile / "MarionetteActivePort"
        assert eventually(lambda: port.exists() and port.read_text(), TIMEOUT)
        address = "127.0.0.1", int(port.read_text())
        with socket.create_connection(address, TIMEOUT) as link, link.makefile("rwb") as stream:
            yield Firefox(stream)
