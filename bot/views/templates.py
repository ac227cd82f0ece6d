"""The Jinja set-up that mail and the pages share."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from gatepost.bot.views.statuses import label, tone, when
from gatepost.engine.english import capital, count, listing


def environment(package: str) -> Environment:
    jinja = Environment(
        loader=PackageLoader(package),
        autoescape=select_autoescape(("html",)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.filters |= {
        "tone": tone,
        "label": label,
        "capital": capital,
        "when": when,
        "counted": count,
        "listing": listing,
    }
    return jinja
