import time

# Seconds. Only a failing test waits this long.
DEADLINE = 30


def eventually(condition, what, within=DEADLINE):
    """Polls `condition` until it returns something true, and returns that."""
    __tracebackhide__ = True
    give_up = time.monotonic() + within
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise AssertionError(f"waited {within} s for {what}")
        time.sleep(0.02)
    return result
