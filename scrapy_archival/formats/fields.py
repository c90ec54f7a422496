"""Text from users or the web, made unable to add a column or a line to what we write."""

from __future__ import annotations


def one_line(text: str) -> str:
    """*text* with line breaks, other control characters and lone surrogates percent-encoded."""
    if text.isprintable():
        return text
    return "".join([letter if letter.isprintable() else percent_encoded(letter) for letter in text])


def one_word(text: str) -> str:
    """:func:`one_line`, with spaces encoded too."""
    return (text if text.isprintable() else one_line(text)).replace(" ", "%20")


def percent_encoded(text: str) -> str:
    return "".join([f"%{byte:02X}" for byte in text.encode(errors="surrogatepass")])
