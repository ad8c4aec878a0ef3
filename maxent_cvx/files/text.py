"""Bytes as text."""

from __future__ import annotations

from math import inf

from maxent_cvx.errors import ModelError

_USUAL = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode(data: bytes, source: str, encoding: str | None = None) -> tuple[str, str]:
    """The text of a file, and the name of its encoding."""
    from charset_normalizer import from_bytes

    # Labels are no prose to be judged by its looks: with a sample of one byte, only valid decoding counts.
    allowed = [encoding] if encoding else _USUAL
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=inf, cp_isolation=allowed, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise ModelError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Check that it has the "
            "extension of its real format, and save it in UTF-8. A table may also take the option encoding."
        )
    return str(match), match.encoding
