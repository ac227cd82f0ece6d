"""Format 1, as version 0.1.0 wrote it. It must never change."""

from sqlite_utils import Database, Migrations

_RUNS = """
create table runs (
    id integer primary key autoincrement,
    pipeline text not null,
    batch text,
    status text not null,
    flagged integer not null default 0,
    message text,
    detail text,
    fingerprint text not null,
    plan text not null,
    captured integer,
    tables text,
    trigger text not null,
    late integer not null default 0,
    started_by text,
    involved text not null,
    rerun_of integer references runs,
    executing integer not null default 0,
    interruptions integer not null default 0,
    pruned integer not null default 0,
    created_at text not null,
    loaded_at text,
    updated_at text not null
);
create index runs_by_pipeline on runs (pipeline, id);
create index runs_by_batch on runs (pipeline, batch, id);
create index runs_by_start on runs (pipeline, created_at);
create index runs_by_status on runs (status, pipeline);
create index runs_with_data on runs (updated_at) where not pruned;

create table steps (
    run integer not null references runs,
    position integer not null,
    name text not null,
    kind text not null,
    status text not null default 'not_run',
    settled integer not null default 0,
    digest text not null,
    data text,
    checks text not null default '[]',
    flagged integer not null default 0,
    quarantine text,
    hold integer references holds,
    destination text,
    finished_at text,
    primary key (run, position)
) without rowid;

create table controls (
    run integer not null references runs,
    id text not null,
    type text not null,
    position integer not null,
    status text not null default 'not_run',
    message text,
    judged integer not null default 0,
    flagged integer not null default 0,
    hold integer references holds,
    unique (run, id)
);

create table holds (
    id integer primary key,
    ticket text not null unique,
    run integer not null references runs,
    position integer not null,
    kind text not null,
    status text not null,
    releasable integer not null,
    evidence text,
    opened_at text not null,
    first_asked_at text not null,
    expires_at text,
    remind_at text,
    settled_at text,
    settled_by text,
    reason text
);
create index holds_by_run on holds (run);
create index open_holds on holds (id) where status = 'open';

create table votes (
    hold integer not null references holds,
    member text not null,
    system_user text,
    at text not null,
    unique (hold, member)
);

create table baselines (
    pipeline text not null,
    step text not null,
    run integer not null references runs,
    batch text not null,
    captured integer not null,
    summary text not null,
    primary key (pipeline, step, batch, captured)
) without rowid;

create table run_files (
    file text not null,
    run integer not null references runs,
    primary key (file, run)
) without rowid;
create index run_files_by_run on run_files (run);

create table destinations (
    location text primary key,
    batch text,
    captured integer not null,
    run integer not null references runs
);

create table schedules (
    pipeline text primary key,
    cron text not null,
    done_until text not null
);

create table audit (
    id integer primary key,
    at text not null,
    member text,
    system_user text,
    via text not null,
    action text not null,
    pipeline text,
    run integer,
    reason text,
    detail text,
    fingerprint text
);
create index audit_by_pipeline on audit (pipeline, id);
create index audit_by_run on audit (run);
create index audit_by_time on audit (at);

create table notices (
    id integer primary key,
    kind text not null,
    pipeline text,
    run integer references runs,
    position integer,
    hold integer references holds,
    parent integer references notices,
    content text not null,
    audience text not null,
    revision integer not null default 1,
    created_at text not null,
    closed_at text,
    resolution text
);
create index notices_by_parent on notices (parent);
create index notices_by_run on notices (run);
create index notices_by_hold on notices (hold);

create table problems (
    pipeline text not null,
    topic text not null,
    kind text not null,
    signature text not null,
    message text not null,
    run integer references runs,
    listed integer not null,
    notice integer not null references notices,
    repeats integer not null default 0,
    snoozed_until text,
    since text not null,
    primary key (pipeline, topic)
);
create index problems_by_notice on problems (notice);

create table outbox (
    id integer primary key,
    key text not null,
    notice integer not null references notices,
    transport text not null,
    recipient text not null,
    why text,
    pending integer not null default 1,
    leased integer not null default 0,
    uncertain integer not null default 0,
    attempts integer not null default 0,
    first_try_at text,
    next_at text not null,
    fell_back integer not null default 0,
    error text,
    sent_at text,
    receipt text,
    unique (notice, transport, recipient)
);
create index outbox_pending on outbox (transport, next_at) where pending;

create table edits (
    id integer primary key,
    pipeline text not null,
    edit text not null
);

create table last_good (
    file text primary key,
    text text not null,
    settings_text text not null
);

create trigger audit_no_update before update on audit
begin select raise(abort, 'the audit trail only grows'); end;
create trigger audit_no_delete before delete on audit
begin select raise(abort, 'the audit trail only grows'); end
"""

_FEEDS = """
create table watches (
    pipeline text primary key,
    first_look text not null,
    default_since text not null,
    looks integer not null default 0,
    tried_at text,
    listed_at text,
    error text,
    listing_digest text,
    listing_definition text,
    strays text not null default '[]',
    judged_definition text,
    judged_until text not null default '{}',
    judged_at text,
    wake_at text
);

create table listings (
    pipeline text primary key,
    files text not null
);

create table batches (
    pipeline text not null,
    batch text not null,
    files integer not null,
    lacks text not null,
    ready_at text,
    pending integer not null,
    error text,
    primary key (pipeline, batch)
) without rowid;
create index pending_batches on batches (pipeline, batch) where pending;

create table arrivals (
    pipeline text not null,
    batch text not null,
    at text not null,
    ready_at text not null,
    primary key (pipeline, batch, at)
) without rowid;
create index arrivals_by_time on arrivals (pipeline, at);

create table skips (
    pipeline text not null,
    batch text not null,
    at text not null,
    member text not null,
    primary key (pipeline, batch)
) without rowid;

create table alarms (
    pipeline text not null,
    topic text not null,
    subject text not null,
    covers_from text,
    covers_until text,
    check_at text,
    state text,
    headline text,
    tone text,
    ended integer not null default 0,
    notice integer references notices,
    primary key (pipeline, topic, subject)
) without rowid;
create index alarms_by_notice on alarms (notice);
create index alarms_to_check on alarms (pipeline, check_at) where not ended
"""

_CREDENTIALS = """
create table credentials (
    id integer primary key autoincrement,
    kind text not null,
    digest text not null unique,
    member text not null,
    identity text,
    system_user text,
    notice integer,
    destination text,
    name text,
    pipelines text not null default '[]',
    created_at text not null,
    expires_at text not null
);
create index credentials_by_member on credentials (kind, member);
create index credentials_by_expiry on credentials (expires_at);
create unique index tokens_by_name on credentials (name) where name is not null
"""

_DRAFTS = """
create table drafts (
    member text not null,
    pipeline text not null,
    changes text not null,
    primary key (member, pipeline)
);

create table open_forms (
    key text primary key,
    member text not null,
    content text not null,
    opened_at text not null
);
create index open_forms_by_age on open_forms (opened_at)
"""


def run_script(db: Database, script: str) -> None:
    """Runs each statement. Unlike `executescript`, it does not commit the open transaction."""
    for statement in script.split(";\n"):
        db.execute(statement)


def _group(name: str, migration: str, script: str) -> Migrations:
    group = Migrations(name)
    group(name=migration)(lambda db: run_script(db, script))
    return group


# A state records these names, to tell which migrations it has had.
GROUPS = (
    _group("gatepost", "first_tables", _RUNS),
    _group("feeds", "first_tables", _FEEDS),
    _group("access", "credentials", _CREDENTIALS),
    _group("drafts", "first_tables", _DRAFTS),
)
