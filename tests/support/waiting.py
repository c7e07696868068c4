import time


def wait_until(condition, what, timeout_s=60):
    """Return the condition's first true value. The deadline only ends a test that has failed."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout_s} s waiting for {what}"
        time.sleep(0.02)
    return value
