"""A file's bytes as text: UTF-8, with or without its mark, and with any line ending."""

import re
from io import BytesIO, TextIOWrapper
from typing import BinaryIO

from placerd.files.errors import BadFile

# Bytes that are not UTF-8 are kept, so that in a file of one event a line they cost only that one.
AS_IS = "surrogateescape"


def reader(file: BinaryIO) -> TextIOWrapper:
    return TextIOWrapper(file, "utf-8-sig", AS_IS)


def require_utf_8(text: str) -> str:
    if bad := re.search("[\udc80-\udcff]", text):
        raise BadFile(text.count("\n", 0, bad.start()) + 1, "not UTF-8; save the file as UTF-8")
    return text


def decoded(content: bytes) -> str:
    """Raises BadFile."""
    return require_utf_8(reader(BytesIO(content)).read())
