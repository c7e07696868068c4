"""A file's bytes as text: UTF-8 or UTF-16, with or without a mark, and with any line ending."""

import re
from io import BufferedReader, BytesIO, TextIOWrapper
from json import detect_encoding
from typing import Any, BinaryIO

from placerd.files.errors import BadFile

# Bytes that are not UTF-8 are kept, so that in a file of one event a line they cost only that one.
AS_IS = "surrogateescape"


def reader(file: BinaryIO, errors: str = "strict") -> TextIOWrapper:
    given: Any = file
    buffered = given if hasattr(given, "peek") else BufferedReader(given)
    return TextIOWrapper(buffered, detect_encoding(buffered.peek(4)), errors)


def require_utf_8(text: str) -> str:
    if bad := re.search("[\udc80-\udcff]", text):
        raise BadFile(text.count("\n", 0, bad.start()) + 1, "not UTF-8; save the file as UTF-8")
    return text


def undecodable(error: UnicodeDecodeError) -> BadFile:
    return BadFile(1, f"not {error.encoding.upper()}: {error.reason}; save the file as UTF-8")


def decoded(content: bytes) -> str:
    """Raises BadFile."""
    try:
        return require_utf_8(reader(BytesIO(content), AS_IS).read())
    except UnicodeDecodeError as error:
        raise undecodable(error) from None
