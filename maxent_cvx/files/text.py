"""Bytes as text."""

from __future__ import annotations

import re
import warnings
from math import inf

from maxent_cvx.errors import ModelError
from maxent_cvx.options import setting


def decode(data: bytes, source: str, encoding: str | None = None) -> tuple[str, str, list[str]]:
    """The text of a file, the name of its encoding, and a note if that was a guess."""
    from charset_normalizer import from_bytes

    # Labels are no prose to be judged by its looks: with a sample of one byte, only valid decoding counts.
    allowed = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=inf, cp_isolation=allowed, preemptive_behaviour=False
    ).best()
    advice = f"save it in UTF-8, or read a table with an option such as {setting('encoding', 'cp1250')}."
    if match is None or "\0" in str(match):
        tried = encoding or "Unicode or Windows-1252"
        raise ModelError(f"{source} is not text in {tried}. If it is text, {advice}", option="encoding")
    word = not encoding and match.encoding == "cp1252" and re.search(r"\w{0,30}[^\0-~]+\w{0,30}", str(match))
    if not word:
        return str(match), match.encoding, []
    note = f"The text is not Unicode. It was read as Windows-1252, giving {word[0]!r}. If that is wrong, {advice}"
    warnings.warn(f"{source}: {note}", UnicodeWarning, stacklevel=2)
    return str(match), match.encoding, [note]
