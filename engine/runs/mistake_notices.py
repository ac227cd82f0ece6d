"""Tells the team when an edit breaks a file, and when it is mended."""

from dataclasses import replace

from gatepost.engine.errors import Mistake
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.project.settings import SETTINGS_FILE
from gatepost.engine.workspace import Workspace

_TOPIC = "definition"
_SHOWN = 10


def report_mistakes(ws: Workspace, project: LoadedProject) -> list[Mistake]:
    """Announces the mistakes that are new, and returns them. Each file has one thread."""
    said = {found.pipeline: found.message for found in problems.open_problems(ws, topic=_TOPIC)}
    now = {file: "\n".join(map(str, found)) for file, found in project.mistakes.items()}
    news = [file for file, message in now.items() if said.get(file) != message]
    if not news and said.keys() == now.keys():
        return []
    with ws.store.transaction():
        for file in said.keys() - now.keys():
            problems.resolve(ws, file, _TOPIC, "The file has no mistakes any more.")
        for file in news:
            kept = file == SETTINGS_FILE or file.removesuffix(".yml") in project.pipelines
            lines = [str(replace(m, file=file)) for m in project.mistakes[file][:_SHOWN]]
            # A mistake in `after` leaves the file in force, waiting for what can never come.
            kept = kept and not all(m.path == ("after",) for m in project.mistakes[file])
            lines.append("Its last good definition stays in force." if kept else "It does not run.")
            content = Content("The file has a mistake", lines, "bad")
            problem = Problem(file, _TOPIC, _TOPIC, "mistake", content, now[file], listed=False)
            problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)
    return [mistake for file in news for mistake in project.mistakes[file]]
