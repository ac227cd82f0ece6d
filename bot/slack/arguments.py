"""The words after a subcommand. The terminal's options may be typed too, or left out."""

import re
from collections.abc import Collection, Mapping
from datetime import date

from gatepost.bot.slack.visit import Visit
from gatepost.engine.controls.named_times import named_day
from gatepost.engine.english import suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.project.loader import PipelineFile, run_or_pipeline
from gatepost.engine.workspace import Workspace

_WORD = re.compile(r"""\s*((?:[^\s"=]+=)?)(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+))""")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+(T\S+)?")
_MORE_TIME = re.compile(
    r"""(?ix) ((at|on|by|for|and|next|last) \s+)? (
        \d
        | (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) [a-z]* \s+ \d
        | (tomorrow | (to|yester|mon|tues|wednes|thurs|fri|satur|sun) day) \b
        | (noon|midnight|morning|afternoon|evening|night|[ap]\.?m|utc|gmt|bst|ces?t|[cemp][sd]t) \b
    )"""
)
"""A reason that starts like this may be the rest of a date or time."""
_MORE_TARGETS = re.compile(r"(?i)(and\s+\d|\d+[-/.]\d+[-/.]\d|\d[\d\s,]*($|and\s+\d))")
"""After a run's number, a reason that starts like this may be another run, or a date."""
_OPTIONS = ("--from", "--batch", "--set", "--reason", "--since", "--until")


class Arguments:
    """A command's words. Each method takes what it asks for from the front, if it is there."""

    def __init__(self, text: str, usage: str) -> None:
        self.text = text.strip()
        self._usage = usage

    def refusal(self, why: str) -> Refused:
        return Refused(f"{why} Type: {self._usage}")

    def _peek(self) -> tuple[str | None, str]:
        """The next word that is no option's name, and the text after it."""
        text = self.text
        while found := _WORD.match(text):
            word, text = found[1] + (found[2] or found[3] or found[4] or ""), text[found.end() :]
            if word == "--reason":
                break
            if not word.startswith("--"):
                return word, text
            if word not in _OPTIONS:
                raise self.refusal(f"There is no option {word}. {suggestion(word, _OPTIONS)}")
        return None, self.text

    def word(self) -> str | None:
        word, self.text = self._peek()
        return word

    def required(self, question: str) -> str:
        if word := self.word():
            return word
        raise self.refusal(question)

    def batch(self, today: date, known: Collection[str] | None = None) -> str | None:
        """Takes anything that is written like a date, so that a wrong form is refused by name.

        A weekday is the latest such day. If that is not among those `known`, it is the next one.
        """
        word = self._peek()[0] or ""
        if not (day := named_day(word, today)):
            return self.word() if _DATE.fullmatch(word) else None
        self.word()
        if day != today and known is not None and str(day) not in {one[:10] for one in known}:
            day = named_day(word, today, ahead=True)
        return str(day)

    def batch_before_reason(self, today: date) -> str | None:
        """Takes an optional date, and asks if a named day could be the reason's first word."""
        word, after = self._peek()
        is_prose = after.strip() and not re.match(r'\s*("|--|\w+=)', after)
        if word and named_day(word, today) and is_prose and not self.keyword("batch"):
            raise self._unclear(word)
        return self.batch(today)

    def reason(self, *, after_run: bool = False) -> str | None:
        """Takes the rest. If it could say what to act on, it must be marked as the reason."""
        if (_MORE_TARGETS if after_run else _MORE_TIME).match(self.text.strip()):
            raise self._unclear(" ".join(self.text.split()[:2]))
        return self.rest() or None

    def _unclear(self, words: str) -> Refused:
        return self.refusal(
            f'Nothing was done, because "{words}" could be a run, a date or a time, or the start '
            "of the reason. Put the reason in double quotes, and write a time like monday 18:00."
        )

    def keyword(self, name: str) -> bool:
        found = re.match(rf"\s*(--)?{name}(?!\S)", self.text, re.IGNORECASE)
        self.text = self.text[found.end() :] if found else self.text
        return bool(found)

    def time_after(self, keyword: str) -> str | None:
        """Takes `until monday 06:00`, and returns `monday 06:00`."""
        if not (self.keyword(keyword) and (first := self.word())):
            return None
        return f"{first} {self.word()}" if re.match(r"\s*\d?\d:\d\d(?!\S)", self.text) else first

    def settings(self, earlier: Mapping[str, str] | None = None) -> dict[str, str]:
        found = dict(earlier or {})
        while (word := self._peek()[0]) and re.fullmatch(r"\w+=.*", word):
            name, _, value = (self.word() or "").partition("=")
            if found.setdefault(name, value) != value:
                raise Refused(f'"{name}" is given two values. Give each name once.')
        return found

    def rest(self) -> str:
        rest, self.text = self.text.strip().removeprefix("--reason").strip(), ""
        quoted = re.fullmatch(r'"([^"]*)"', rest)
        return quoted[1] if quoted else rest

    def end(self) -> None:
        if rest := self.rest():
            raise self.refusal(f'"{rest}" means nothing here.')


async def named_pipeline(visit: Visit, arguments: Arguments) -> PipelineFile:
    project = await visit.call(Workspace.project)
    return project.pipeline(
        arguments.required(f"Which pipeline? {suggestion('', project.pipelines)}")
    )


async def named_target(visit: Visit, arguments: Arguments) -> int | str:
    """Takes a run's number, or a pipeline's name."""
    project = await visit.call(Workspace.project)
    question = f"Which run or pipeline? {suggestion('', project.pipelines)}"
    return run_or_pipeline(project, arguments.required(question))
