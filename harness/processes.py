"""What a process uses, and work in a process of its own."""

import multiprocessing
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from .namespace import LIBC
from .waiting import DEADLINE

PR_SET_PDEATHSIG = 1
Result = TypeVar("Result")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def kill_if_alive(pidfd: int) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    os.close(pidfd)


def raise_descriptor_limit() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Forked(Generic[Result]):
    """Runs a job for the length of a `with`, with an interpreter lock and a limit on descriptors of its own.

    The job gets a function that says whether to stop. What it returns is `result` after the `with`.
    """

    result: Result

    def __init__(self, job: Callable[[Callable[[], bool]], Result]) -> None:
        context = multiprocessing.get_context("fork")
        self._stopping = context.Event()
        self._results, results = context.Pipe(duplex=False)

        def work() -> None:
            LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            raise_descriptor_limit()
            results.send(job(self._stopping.is_set))

        self._process = context.Process(target=work)
        self._process.start()
        results.close()

    def __enter__(self) -> "Forked[Result]":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stopping.set()
        try:
            if not failure:
                assert self._results.poll(DEADLINE), "a forked job does not stop"
                self.result = self._results.recv()
        except EOFError:
            raise AssertionError("a forked job failed, and has printed why") from None
        finally:
            self._process.kill()
            self._process.join()
            self._results.close()
