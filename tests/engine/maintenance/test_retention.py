import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from gatepost.engine.errors import Refused
from gatepost.engine.history.audit import trail
from gatepost.engine.history.plan import keep_copy
from gatepost.engine.history.records import get_run
from gatepost.engine.maintenance import retention
from gatepost.engine.maintenance.clock_jumps import note_gap, surely_older_than
from gatepost.engine.maintenance.retention import (
    PRUNING,
    Pruned,
    clear_leftovers,
    prune,
    prune_if_due,
)
from gatepost.engine.notices import outbox
from gatepost.engine.runs.decisions import approve, reject
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.review.rows import Selection, view_rows
from gatepost.engine.store import locks
from gatepost.engine.workspace import system_clock
from tests.support.projects import GOOD, LEAD

COPY = "source: sales.csv\nsteps: [{name: out, output: out/copy.csv}]"
DAY = timedelta(days=1)


def grow_old(project, days=31):
    project.clock.forward(days=days)
    for path in project.ws.state.glob("*/*"):
        os.utime(path, (0, 0), follow_symlinks=False)


def two_runs(project, **options):
    first = project.run(**options)
    project.write("sales.csv", GOOD + "4,US,900.00\n")
    return first, project.run()


def stored(project):
    return {path.name for path in project.ws.files.folder.iterdir()}


def test_old_data_goes_and_the_records_stay(project):
    project.write("sales.yml", COPY)
    first, latest = two_runs(project, batch="2027-01-04")
    entries = list(trail(project.ws))
    grow_old(project, days=29)
    assert prune(project.ws) == Pruned()
    grow_old(project, days=2)
    assert prune(project.ws) == Pruned(runs=1, files=2)

    assert stored(project) == {latest.plan.files[0], latest.tables["source"].path.name}
    assert (get_run(project.ws, first.id).steps[0].rows, list(trail(project.ws))) == (3, entries)
    with pytest.raises(Refused, match="retention"):
        view_rows(project.ws, Selection(first.id, 0), LEAD)
    with pytest.raises(Refused, match="retention"):
        rerun(project.ws, "sales", "out", LEAD, batch="2027-01-04")


def test_an_open_run_keeps_its_data_however_old(project):
    waiting, newer = two_runs(project, batch="2027-01-04")
    reject(project.ws, newer.id, LEAD, "No")
    grow_old(project, days=400)
    assert prune(project.ws) == Pruned()
    assert project.finish(approve(project.ws, waiting.id, LEAD)).status == "succeeded"
    assert prune(project.ws) == Pruned()


def test_equal_data_is_stored_once_and_stays_while_any_run_has_it(project):
    project.write("sales.yml", COPY)
    project.run()
    files = stored(project)
    project.run()
    grow_old(project)
    assert (prune(project.ws), stored(project)) == (Pruned(runs=1), files)


def test_an_unsent_attachment_stays(project):
    project.write("sales.yml", "source: sales.csv\nsteps: [{name: m, send: {to: [a@example.com]}}]")
    project.run()
    project.clock.forward(days=1)
    project.write("sales.csv", GOOD + "4,US,900.00\n")
    project.run()
    grow_old(project)
    assert prune(project.ws) == Pruned()
    outbox.delivered(project.ws, outbox.lease(project.ws, 1), {"message_id": "1"}, 1)
    assert prune(project.ws).runs == 1
    assert [notice.attachment[1].exists() for notice in project.notices()] == [False, True]


def test_an_error_that_quotes_cells_goes_with_the_rows(project):
    project.write(
        "sales.yml", "source: sales.csv\nsteps: [{name: s, sql: select country::int from input}]"
    )
    first, _ = two_runs(project)
    assert "DE" in first.detail
    grow_old(project)
    prune(project.ws)
    assert get_run(project.ws, first.id).detail is None


def test_a_file_that_has_no_run_yet_stays_for_a_while(project):
    kept = keep_copy(project.ws, str(project.folder / "sales.csv"))
    project.clock.forward(days=400)
    assert (prune(project.ws), stored(project)) == (Pruned(), {kept.digest})
    grow_old(project)
    assert (prune(project.ws), stored(project)) == (Pruned(files=1), set())


def test_a_file_that_is_stored_again_at_the_instant_of_its_removal_survives(project, monkeypatch):
    source = str(project.folder / "sales.csv")
    kept, remove = keep_copy(project.ws, source), retention.discard
    storing = threading.Thread(target=keep_copy, args=(project.ws, source))

    def store_then_remove(path):
        if path.name == kept.digest:
            storing.start()
            storing.join(0.3)
        remove(path)

    grow_old(project)
    monkeypatch.setattr(retention, "discard", store_then_remove)
    prune(project.ws)
    storing.join()
    assert stored(project) == {kept.digest}


def test_leftovers_go_and_what_is_in_use_stays(project):
    ws = project.ws
    (abandoned := ws.files.drafts / "abandoned").mkdir()
    (abandoned / "copy").write_text(GOOD)
    assert not locks.is_held(ws.state, "unused")
    with ws.files.scratch() as scratch, ws.lock("busy"):
        grow_old(project)
        clear_leftovers(ws)
        assert list(ws.files.drafts.iterdir()) == [scratch]
        assert len(list((ws.state / locks.LOCKS).iterdir())) == 1
        assert locks.is_held(ws.state, "busy")


def test_a_lock_excludes_though_its_file_is_removed_all_the_time(tmp_path):
    inside, clashes = [], []

    def work():
        for _ in range(150):
            with locks.held(tmp_path, "one"):
                inside.append(1)
                [file] = (tmp_path / locks.LOCKS).iterdir()
                clashes.append(len(inside) > 1)
                inside.pop()
                file.unlink()

    with ThreadPoolExecutor() as threads:
        for job in [threads.submit(work) for _ in range(4)]:
            job.result()
    assert (len(clashes), any(clashes)) == (600, False)


def test_it_waits_for_its_interval_and_for_a_backup(project):
    project.write("sales.yml", f"retention: 1h\n{COPY}")
    two_runs(project)
    assert prune_if_due(project.ws, DAY) == Pruned()
    project.clock.forward(days=1)
    prune_if_due(project.ws, DAY)
    project.clock.forward(hours=23)
    assert prune_if_due(project.ws, DAY) == Pruned()
    with project.ws.lock(PRUNING):
        assert prune(project.ws) == Pruned()
    project.clock.forward(hours=1)
    assert prune_if_due(project.ws, DAY).runs == 1


@pytest.mark.parametrize("jump", [3, 3650, -3650])
@pytest.mark.parametrize("put_right_on", [None, 10])
@pytest.mark.parametrize("has_pruned", [True, False])
def test_a_wrong_clock_removes_nothing_early(project, jump, put_right_on, has_pruned):
    project.write("sales.yml", f"retention: 14d\n{COPY}")
    two_runs(project)
    if has_pruned:
        prune_if_due(project.ws, DAY)
    project.clock.forward(days=jump)
    removed_on = []
    for day in range(27):
        project.clock.forward(days=-jump if day == put_right_on else 0)
        removed_on += [day] * prune_if_due(project.ws, DAY).runs
        project.clock.forward(days=1)
    assert [day >= 14 for day in removed_on] == [True] * (jump > 0 or bool(put_right_on))


def test_two_commands_that_see_one_jump_do_not_forget_each_others_gap(tmp_path):
    now, jump = system_clock(), 3650 * DAY
    note_gap(tmp_path, now - jump, later := now + timedelta(seconds=2))
    [longer] = tmp_path.iterdir()
    note_gap(tmp_path, now - jump, now)
    # The first command may remove the shorter one at any moment.
    assert longer.exists() and surely_older_than(tmp_path, DAY, later) < now - jump


def test_rare_commands_prune_as_of_the_one_before(project):
    project.write("sales.yml", COPY)
    two_runs(project)
    pruned = []
    for _ in range(3):
        pruned.append(prune_if_due(project.ws, DAY).runs)
        project.clock.forward(days=31)
    assert pruned == [0, 0, 1]


def test_commands_prune_without_a_server(project):
    project.write("sales.yml", COPY)
    project.clock.now = system_clock() - 40 * DAY
    first, _ = two_runs(project)
    for _ in range(8):
        prune_if_due(project.ws, DAY)
        project.clock.forward(days=5)
    assert project.cli("run", "sales").code == 0
    assert get_run(project.ws, first.id).pruned
