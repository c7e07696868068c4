"""Passwords and certificates in files. A ValueError names the file and never what it holds."""

import ssl
from pathlib import Path
from typing import NoReturn

File = str | Path

PASSWORD_CHARACTERS = 4096


def read_password(file: File) -> str:
    """The file's one line, without the white space around it."""
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as opened:
            text = opened.read(PASSWORD_CHARACTERS + 1)
    except OSError as error:
        raise ValueError(f"cannot read the password file {file}: {error.strerror}") from None
    password = text.strip()
    if not password or len(text) > PASSWORD_CHARACTERS or set(password) & set("\n\0\ufffd"):
        raise ValueError(
            f"the password file {file} must hold one line of 1 to {PASSWORD_CHARACTERS} "
            "characters, in UTF-8"
        )
    return password


def tls_context(ca: File | None, certificate: File | None, key: File | None) -> ssl.SSLContext:
    """Trusts `ca`, or else the system's authorities, and checks the server's name."""

    def refuse_to_prompt() -> NoReturn:
        raise ValueError(f"the key in {key or certificate} is encrypted; give one that is not")

    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise ValueError(f"cannot read {ca} as PEM certificates: {error.strerror}") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, refuse_to_prompt)
    except OSError as error:
        files = f"{certificate} and {key}" if key else certificate
        raise ValueError(
            f"cannot read {files} as a PEM certificate and its key: {error.strerror}"
        ) from None
    return context
