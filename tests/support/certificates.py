"""A certificate authority for one test run, made with openssl."""

import subprocess
from functools import cache

from placerd.local.programs import program
from placerd.local.server import HOST

_NEW = "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"


class Authority:
    """`ca` signs `cert`, for 127.0.0.1 alone, which serves servers and clients alike."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.ca, self.cert, self.key = folder / "ca.pem", folder / "cert.pem", folder / "key.pem"
        ca_key = folder / "ca-key.pem"
        usage = "-addext", "keyUsage=keyCertSign"
        openssl(*_NEW, "-subj", f"/CN={folder.name}", "-keyout", ca_key, "-out", self.ca, *usage)
        openssl(
            *(*_NEW, "-subj", "/CN=placerd", "-keyout", self.key, "-out", self.cert),
            *("-CA", self.ca, "-CAkey", ca_key, "-addext", f"subjectAltName=IP:{HOST}"),
            *("-addext", "basicConstraints=CA:false"),
        )
        self.key_and_cert = folder / "both.pem"
        self.key_and_cert.write_text(self.key.read_text() + self.cert.read_text())


def openssl(*arguments):
    subprocess.run([_openssl(), *arguments], check=True, capture_output=True, timeout=60)


@cache
def _openssl():
    return program("openssl", "openssl")
