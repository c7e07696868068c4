"""Showing a sender's text to a person."""


def printable(text: str) -> str:
    """With escapes for what could steer a terminal, or hide or reorder the rest."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
