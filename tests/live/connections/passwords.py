"""Passwords that are easy to find wherever they leak, even if escaped."""

RIGHT = "hunter2-r/ght@&#"
WRONG = "hunter2-wr/ng@&#"


def password_file(folder, password=RIGHT):
    file = folder / "password"
    file.write_bytes(f"\ufeff{password}\r\n".encode())
    return file


def assert_discreet(*processes):
    for each in processes:
        shown = [each.request(path)[1].decode() for path in ("/readyz", "/healthz", "/metrics")]
        assert "hunter2" not in "".join([*shown, each.log_file.read_text()])
