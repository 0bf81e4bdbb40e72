"""Asks a node's `http` address from inside its namespace, bare or through Chromium."""

import http.client
import json
import os
import select
import subprocess
from dataclasses import dataclass
from typing import Any

from .host import Host, Socket
from .waiting import DEADLINE, eventually

HTTP = ("127.0.0.1", 9743)
LOOPBACK = "127.0.0.1:9743"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str


def exchange(connection: Socket, request: str) -> Answer:
    connection.sendall(request.encode())
    with http.client.HTTPResponse(connection, method=request.split()[0]) as response:
        response.begin()
        return Answer(response.status, response.headers, response.read().decode())


def get(node: Host, path: str, host: str = LOOPBACK) -> Answer:
    with node.dial(HTTP) as connection:
        return exchange(connection, f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n")


def metrics(node: Host) -> dict[str, float]:
    """Each sample's value, by its name and labels as they are written."""
    lines = get(node, "/metrics").text.splitlines()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


class Browser:
    """One tab of a headless Chromium, driven over its DevTools pipe."""

    def __init__(self, host: Host, width: int = 1280, height: int = 900, flags: tuple[str, ...] = ()) -> None:
        self._process = host.spawn(
            "sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null', "sh", "--headless", "--no-sandbox",
            "--disable-gpu", "--remote-debugging-pipe", "--user-data-dir=/tmp/chromium", *flags,
            env={"HOME": "/tmp"}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        self._unread = b""
        self._calls = 0
        self._session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Log", "Network", "Runtime":
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                  mobile=False)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        # It quits when its pipe closes, and takes its helper processes along.
        self._requests.close()
        self._process.wait(DEADLINE)

    def call(self, method: str, **params: object) -> Any:
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._requests.write(json.dumps(request) + "\0")
        self._requests.flush()
        while (message := self._receive()).get("id") != self._calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            assert select.select([self._answers], [], [], 2 * DEADLINE)[0], "Chromium does not answer"
            piece = os.read(self._answers.fileno(), 1 << 20)
            assert piece, "Chromium has exited"
            self._unread += piece
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def open(self, url: str) -> None:
        self.call("Page.navigate", url=url)

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector: str, expression: str = "element.textContent") -> Any:
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((element) => {expression})")

    def wait_for(self, selector: str, text: str = "") -> None:
        eventually(lambda: any(text in found for found in self.each(selector)), f"'{text}' in {selector}")

    def click(self, selector: str) -> None:
        [box, *_] = self.each(selector, "element.getBoundingClientRect().toJSON()")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                      x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2)

    def _params_of(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") in methods]

    def complaints(self) -> list[Any]:
        """Uncaught exceptions, failed loads, and breaches of the content security policy."""
        return self._params_of("Runtime.exceptionThrown", "Log.entryAdded")

    def requested_urls(self) -> set[str]:
        return {params["request"]["url"] for params in self._params_of("Network.requestWillBeSent")}
