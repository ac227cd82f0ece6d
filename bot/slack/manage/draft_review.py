"""The review of a draft: the full set of controls, with what publishing would change."""

from collections.abc import Iterator, Mapping

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block, Line, bold, italic
from gatepost.bot.slack.layout.phrases import INDENT, brief, first
from gatepost.bot.slack.layout.rule_buttons import Click, Form, tag
from gatepost.bot.slack.manage.cards import back, banner, heading, kind, meaning, meaning_when_on
from gatepost.bot.slack.manage.inputs import title
from gatepost.bot.slack.text import clip
from gatepost.bot.views.statuses import mark
from gatepost.engine.checks.base import Check
from gatepost.engine.checks.runner import CheckResult
from gatepost.engine.config.fields import Definition
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.editing.changes import Change, items, known_as
from gatepost.engine.editing.descriptions import definitions, describe, differences, verb_for
from gatepost.engine.editing.draft_trials import column_misfit, try_draft
from gatepost.engine.editing.drafts import Clash, Draft, get_draft
from gatepost.engine.english import count
from gatepost.engine.history.permissions import Actor
from gatepost.engine.project.overlay import Address, Item
from gatepost.engine.workspace import Workspace

_MOST_UNCHANGED = 200


def review_screen(ws: Workspace, pipeline: str, actor: Actor, note: str | None = None) -> Block:
    draft = get_draft(ws, pipeline, actor)
    changes = draft.outcome.effective
    blocks = banner(note)
    if draft.clashes:
        blocks.append(b.lines([bold("To settle before you can publish")]))
        for clash in draft.clashes:
            blocks += _clash(clash, known_as(clash.change, draft.live, ws.env, ws.now().date()))
        blocks.append(b.divider())
    if changes:
        what = bold(f"{count(len(changes), 'change')} to {draft.live.name}. ")
        blocks.append(b.lines([what, "Nothing is live until you publish."]))
    elif not draft.clashes:
        blocks.append(b.section("Your draft holds no changes."))
    if misfit := column_misfit(ws, draft):
        run, why = misfit
        blocks.append(
            b.section(f"{mark('failed')} The data of run {run} would be refused. {brief(why)}")
        )
    blocks += [*_new_parameters(draft), *_full_set(draft, try_draft(ws, draft))]
    return b.modal(
        "Review your draft",
        [*blocks, b.actions(back(), *_ways_back(draft))],
        callback=Form.PUBLISH,
        submit="Publish" if changes and not draft.clashes else None,
        metadata={"pipeline": draft.live.name, "version": draft.version},
    )


def _new_parameters(draft: Draft) -> Iterator[Block]:
    for change in draft.outcome.effective:
        if change.address.part == "parameter":
            value = draft.file.settings.parameters[change.address.id]
            words = brief(f"The parameter ${change.address.id} is {value}, in every pipeline")
            yield b.quote(["➕ ", bold("New: "), words])


def _ways_back(draft: Draft) -> Iterator[Block]:
    if len(changes := draft.outcome.effective) > 1:
        defined = definitions(draft.live) | definitions(draft.file)
        labels = {
            tag(address): check.words
            if isinstance(check := defined.get(address), Check)
            else str(address)
            for address in (change.address for change in changes)
        }
        yield b.select(Click.UNDO, labels, "Undo one change")
    if draft.size:
        question = f"You lose {count(draft.size, 'unpublished change')}. The rules in force stay."
        confirm = b.confirmation("Discard your draft?", question, "Discard")
        yield b.button("Discard the draft", Click.DISCARD, style="danger", confirm=confirm)


def _clash(clash: Clash, name: str) -> Iterator[Block]:
    change, seen = clash.change, clash.change.seen or {}
    rows: list[Line] = [[bold(brief(clash.reason))]]
    verbs = {"drop": "Drop mine"}
    mine = "remove it" if change.options is None else _listed(seen, change.options)
    if theirs := clash.theirs:
        rows += [f"Theirs  ·  {_listed(seen, theirs.options)}", f"Yours  ·  {mine}"]
        altered = [differences(seen, o).keys() for o in (change.options or seen, theirs.options)]
        apart = change.options is not None and not altered[0] & altered[1]
        verbs = {"mine": "Keep both" if apart else "Use mine", "theirs": "Keep theirs"}
    else:
        name = brief(name) if change.address.id else f"a new {kind(change.type)}"
        rows.append(f"Yours, for {name}  ·  {mine}")
    yield b.quote(*rows)
    yield b.actions(
        *(b.button(verbs[v], f"{Click.SETTLE}:{v}", f"{v} {tag(change)}") for v in verbs)
    )


def _listed(old: Raw, new: Raw) -> str:
    found = [f"{title(key)}: {how}" for key, how in differences(old, new).items()]
    if old.get("enabled") != new.get("enabled"):
        found.insert(0, "Switched off" if "enabled" in new else "Switched on")
    return clip("  ·  ".join(found), 1_000)


def _with_removed(draft: Draft) -> list[Item]:
    """The draft's items, and among them those that it removes, where they stand now."""
    merged, position = items(draft.file), 0
    kept = {item.address for item in merged}
    for item in items(draft.live):
        if item.address in kept:
            while merged[position].address != item.address:
                position += 1
        else:
            while _is_new_check_above(merged, position, item):
                position += 1
            merged.insert(position, item)
        position += 1
    return merged


def _is_new_check_above(merged: list[Item], position: int, removed: Item) -> bool:
    """Returns whether a removed item belongs further down.

    A removed step or control must not part the step above it from its new checks.
    """
    is_check = position < len(merged) and merged[position].address.part == "check"
    return is_check and removed.address.part != "check"


def _full_set(draft: Draft, trials: Mapping[Address, tuple[int, CheckResult]]) -> Iterator[Block]:
    old, new = definitions(draft.live), definitions(draft.file)
    before = {item.address: item for item in items(draft.live)}
    changes = {change.address: change for change in draft.outcome.effective}
    room, last = _MOST_UNCHANGED, None
    unchanged: list[Line] = []
    for item in _with_removed(draft):
        address = item.address
        if address.part == "column" and address not in changes:
            continue
        if (group := heading(draft.file, address)) != last:
            unchanged.append([bold(last := group)])
        if address not in changes:
            # Checks that go with their Data Check are part of that one's change.
            if address in new:
                unchanged.append(f"•  {meaning(item, new[address])}")
            continue
        if unchanged:
            yield b.lines(*first(unchanged, max(room, 1), "more unchanged"))
            room, unchanged = room - len(unchanged), []
        inside = [] if address in new else [i for a, i in before.items() if a.step == address.id]
        gone = [f"•  {meaning(check, old[check.address])}" for check in inside]
        difference = _difference(changes[address], item, old.get(address), new.get(address))
        rows = [*difference, *first(gone, 20)]
        yield b.quote(*rows, _trial(*trials[address]) if address in trials else "")
    if unchanged:
        yield b.lines(*first(unchanged, max(room, 1), "more unchanged"))


def _difference(
    change: Change, item: Item, old: Definition | None, new: Definition | None
) -> Iterator[Line]:
    if change.options is None or new is None:
        yield ["➖ ", bold("Removed: "), meaning(item, old) if old else ""]
        return
    if old is None:
        yield ["➕ ", bold("New: "), meaning(item, new)]
    elif describe(old) == describe(new):
        yield ["✏️ ", bold(f"{verb_for(old, new)}: "), meaning_when_on(item, new)]
    else:
        yield ["✏️ ", bold("Was: "), meaning(item, old)]
        yield [INDENT, bold("Now: "), meaning(item, new)]
    # The sentence may not show every option.
    if differences(seen := change.seen or {}, change.options) and (old or not change.address.step):
        yield [INDENT, italic(_listed(seen, change.options))]


def _trial(run: int, result: CheckResult) -> Line:
    words = {
        "error": "It cannot run",
        "warning": "It would warn",
        "learning": "It would still be learning",
        "passed": "It would pass",
        "excused": "It would have nothing to judge",
    }.get(result.standing, "It would fail")
    sign = mark(result.standing)
    return f"{INDENT}{sign} {words} on the data of run {run}: {brief(result.message)}"
