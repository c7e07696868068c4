import time


def wait_until(condition, what, timeout_s=60):
    """Return the condition's first true value. The deadline only ends a test that has failed."""
    deadline = time.monotonic() + timeout_s
    while True:
        used_s = time.thread_time()
        if value := condition():
            return value
        assert time.monotonic() < deadline, f"gave up after {timeout_s} s waiting for {what}"
        # A dear condition is asked less often, or it would take the processor from what it awaits.
        time.sleep(0.02 + min(10 * (time.thread_time() - used_s), 0.2))
