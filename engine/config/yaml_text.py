"""Writes plain data as YAML that people can read and edit."""

import json
import re
import textwrap
from typing import Any

WIDTH = 100
_PLAIN = re.compile(r"(-(?=\d)|[\w$]|\.{0,2}/)([\w$ .<>=()/+*'%@!-]|:(?=[^\W\d]))*(?<! )")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def flow(value: Any) -> str:
    """Returns the value as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if _PLAIN.fullmatch(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


def has_items(value: Any) -> bool:
    """Whether it holds a list of steps, checks or controls, which get a line each."""
    if isinstance(value, dict):
        return any(map(has_items, value.values()))
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def block(value: Any, width: int | None = None) -> list[str]:
    """Returns the value as lines of YAML. With a `width`, longer values take several lines."""
    inner_width = width and max(width - 2, 1)
    if isinstance(value, list):
        items = (block(item, inner_width) for item in value)
        return [("  " if n else "- ") + line for item in items for n, line in enumerate(item)]
    if not isinstance(value, dict):
        return [flow(value)]
    lines = []
    for key, inner in value.items():
        line = f"{flow(key)}: {flow(inner)}"
        is_long = width is not None and (len(line) > width or "\\n" in line)
        if has_items(inner) or (is_long and inner and isinstance(inner, dict | list)):
            lines += [f"{flow(key)}:", *(f"  {own}" for own in block(inner, inner_width))]
        elif is_long and isinstance(inner, str) and _suits_block(inner):
            kept = "" if inner.endswith("\n") else "-"
            lines += [f"{flow(key)}: |{kept}", *(f"  {own}" for own in inner.splitlines())]
        else:
            lines.append(line)
    return lines


def _suits_block(text: str) -> bool:
    is_printable = text.replace("\n", "").isprintable()
    return is_printable and text.removesuffix("\n") == text.strip() != ""


def comment(text: str, indent: str = "") -> list[str]:
    """Returns the text as comment lines, out of which nothing in it can break."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return [f"{indent}# {line}" for line in textwrap.wrap(printable, WIDTH - 8)]
