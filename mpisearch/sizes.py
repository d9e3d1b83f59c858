"""Amounts of memory as text, such as 512M."""

import re

from mpisearch.errors import InputError

_UNITS = "KMGT"


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) ?(?:([KMGT])I?)?B?", text.strip().upper())
    if not match:
        raise InputError(f"{text!r} is not an amount of memory, such as 512M or 4G")
    return int(float(match[1]) * 1024 ** (_UNITS.index(match[2]) + 1 if match[2] else 0))


def format_size(size: float) -> str:
    for unit in " bytes", *_UNITS:
        if size < 1024 or unit == _UNITS[-1]:
            break
        size /= 1024
    return f"{size:.1f}".removesuffix(".0") + unit
