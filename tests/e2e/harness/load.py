"""Traffic that runs in the background while faults happen, and checks every byte."""

import resource
import selectors
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from .traffic import CHUNK, noise, read_exactly
from .waiting import eventually


def open_many(source, target, count, options=()):
    """Returns the two ends of each of so many connections."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with target.listen(target.ip[4]) as listener:
        clients = {}
        for _ in range(count):
            client = source.socket()
            for option in options:
                client.setsockopt(*option)
            timeout = client.gettimeout()
            client.setblocking(False)
            client.connect_ex(listener.getsockname())
            client.settimeout(timeout)
            clients[client.getsockname()] = client
        servers = [target.accept(listener) for _ in range(count)]
    # The far edge keeps the client's port unless it is taken, so the order of dialling says nothing.
    for number, client in enumerate(clients.values()):
        client.sendall(number.to_bytes(4, "big"))
    servers.sort(key=lambda server: read_exactly(server, 4))
    return list(zip(clients.values(), servers))


def stall(senders, patience=1):
    """Writes until no sender has been able to for `patience` seconds."""
    with selectors.DefaultSelector() as selector:
        for sender in senders:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
            selector.register(sender, selectors.EVENT_WRITE)
        written = dict.fromkeys(senders, 0)
        while ready := selector.select(patience):
            for key, _ in ready:
                written[key.fileobj] += key.fileobj.send(bytes(CHUNK))
    return written


class Background:
    """Runs its jobs for the length of a `with`, whose end raises what they raised."""

    def __init__(self, *jobs):
        self.progress = 0
        self._stopping = threading.Event()
        pool = ThreadPoolExecutor(len(jobs))
        self._jobs = [pool.submit(job) for job in jobs]
        pool.shutdown(wait=False)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        if not failure:
            for job in self._jobs:
                job.result()

    def wait_for(self, more):
        goal = self.progress + more

        def is_there():
            for job in self._jobs:
                assert not job.done(), job.result()
            return self.progress >= goal
        eventually(is_there, "the traffic to move on")


class Stream(Background):
    """Seeded random bytes, as fast as they go, and at last an end of file. `progress` counts bytes."""

    def __init__(self, sender, receiver, seed=0):
        self._arrivals = []
        self._sent = 0
        super().__init__(lambda: self._send(sender, noise(seed)), lambda: self._receive(receiver, noise(seed)))

    def _send(self, sender, take):
        while not self._stopping.is_set():
            sender.sendall(take(CHUNK))
            self._sent += CHUNK
        sender.shutdown(socket.SHUT_WR)

    def _receive(self, receiver, take):
        while piece := receiver.recv(CHUNK):
            self._arrivals.append(time.monotonic())
            assert piece == take(len(piece)), f"wrong bytes after {self.progress}"
            self.progress += len(piece)
        assert self._stopping.is_set() and self.progress == self._sent, "a short, clean stream"

    def longest_pause(self, since):
        return max(later - earlier for earlier, later in pairwise(self._arrivals) if later > since)

    def first_arrival(self, after):
        return next(arrival for arrival in self._arrivals if arrival > after)

    def rate_over(self, seconds):
        before = self.progress
        time.sleep(seconds)
        return 8 * (self.progress - before) / seconds


class Crowd(Background):
    """Many connections, each asking and answering seeded random bytes. `progress` counts rounds of all."""

    def __init__(self, pairs, size=2000, seed=0):
        super().__init__(lambda: self._talk(pairs, size, noise(seed)))

    def _talk(self, pairs, size, take):
        while not self._stopping.is_set():
            words = [take(size) for _ in pairs]
            for (sender, _), said in zip(pairs, words):
                sender.sendall(said)
            for (_, receiver), said in zip(pairs, words):
                assert read_exactly(receiver, size) == said
            pairs = [pair[::-1] for pair in pairs]
            self.progress += 1
