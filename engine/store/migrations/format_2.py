"""Format 2: the ledger, running unattended, reviewing rows, and links without a credential."""

from sqlite_utils import Database, Migrations

from gatepost.engine.store.migrations.format_1 import run_script
from gatepost.engine.store.migrations.format_1_facts import convert_facts

migrations = Migrations("format_2")

_LEDGER = """
create table ledger (
    id integer primary key autoincrement,
    destination text not null,
    address text not null,
    run integer not null references runs,
    position integer not null,
    state text not null,
    mark text,
    before text,
    copy text,
    outcome text,
    retry_at text,
    at text not null
);
create index ledger_by_destination on ledger (destination, id);
create index ledger_by_address on ledger (address, id);
create index ledger_by_run on ledger (run);
create index ledger_to_undo on ledger (id) where state = 'withdrawing';

create table restores (
    backed_up_at text not null,
    at text not null,
    last_entry integer not null,
    pipelines text not null
);

create table problem_cases (
    pipeline text not null,
    topic text not null,
    period text not null,
    run integer references runs,
    position integer,
    message text not null,
    content text not null,
    unique (pipeline, period, topic)
);

create table control_history (
    pipeline text not null,
    since text not null,
    signature text not null,
    plan text not null
);
create index control_history_by_pipeline on control_history (pipeline);

create table lookalikes (pipeline text not null, name text not null, primary key (pipeline, name));

alter table runs add column period text not null default '';
alter table runs add column data text;
alter table runs add column delivered text;
alter table runs add column data_rows text;
alter table runs add column delivered_rows text;
alter table runs add column source_rows integer;
alter table runs add column reading text;
alter table runs add column row_hashes text not null default '{}';
alter table runs add column repeats integer;
create index runs_by_period on runs (pipeline, period);
create index runs_of_period on runs (period);
create index runs_by_delivery on runs (pipeline, delivered);
create index runs_by_delivered_rows on runs (pipeline, delivered_rows);
create index runs_by_reading on runs (pipeline, source_rows, reading);
create index runs_by_data on runs (data);
create index runs_by_data_rows on runs (data_rows);

alter table steps add column entry integer references ledger on delete set null;
alter table steps add column note text;
alter table steps add column doubts text not null default '[]';
create index steps_by_entry on steps (entry) where entry is not null;

alter table holds add column shown text;
alter table holds add column doubts text not null default '[]';
alter table problems add column position integer;
alter table problems add column control text;
alter table listings add column gone text not null default '{}';

alter table batches add column taken text;
alter table batches add column taken_at text;
alter table batches add column reread_at text;
create index batches_to_reread on batches (pipeline, reread_at) where reread_at is not null;

update notices set run = (select run from holds where id = hold) where hold is not null;

update problems set
    position = (select position from notices where id = notice),
    control = iif(topic like 'run control %', substr(topic, 13), null)
"""

_OPERATIONS = """
create table suspensions (
    pipeline text not null,
    since text not null,
    until text not null,
    member text not null,
    reason text not null,
    end_announced integer not null default 0
);
create index suspensions_by_pipeline on suspensions (pipeline, since);

create table places (
    pipeline text not null,
    place text not null,
    primary key (pipeline, place)
) without rowid;

create table absences (member text primary key, cover text not null, until text not null);
alter table votes add column stands_for text;

create table followed_items (
    key text primary key,
    pipeline text,
    recurs integer not null,
    is_stop integer not null,
    first_seen text not null,
    told_after integer not null default 0,
    owner text,
    ended_at text
);

create table item_notices (
    item text not null references followed_items on delete cascade,
    notice integer not null references notices,
    primary key (item, notice)
) without rowid;
create index item_notices_by_notice on item_notices (notice);

create table awaited (
    pipeline text not null,
    batch text not null,
    since text not null,
    input text,
    retry_at text,
    reported integer not null default 0,
    primary key (pipeline, batch)
) without rowid;

create table built_on (
    run integer not null references runs,
    pipeline text not null,
    upstream integer not null references runs,
    primary key (run, pipeline)
) without rowid;

create table run_news (run integer primary key references runs);

create table undone (
    pipeline text not null,
    topic text not null,
    since text not null,
    until text not null,
    periods text not null,
    primary key (pipeline, topic)
)
"""

# A link that was already mailed still leads to its run, but no longer signs anybody in.
_SIGN_IN = """
create table old_links (digest text primary key, member text not null, notice integer);
insert into old_links select digest, member, notice from credentials where kind = 'link';
delete from credentials where kind = 'link';
alter table credentials drop column notice;
alter table credentials add column login_digest text;

create table sign_in_requests (digest text not null, at text not null);
create index sign_in_requests_by_digest on sign_in_requests (digest)
"""

_REVIEW = """
create table acceptances (
    id integer primary key,
    pipeline text not null,
    step text not null,
    rule text not null,
    key text not null,
    digest text,
    until text,
    run integer not null references runs,
    member text not null,
    reason text not null,
    at text not null
);
create index acceptances_by_step on acceptances (pipeline, step);
create index acceptances_by_run on acceptances (run);

create table key_salt as select hex(randomblob(16)) as salt;

create table quarantines (
    id integer primary key,
    pipeline text not null,
    step text not null,
    run integer not null references runs,
    position integer not null,
    rows integer not null,
    shared_keys text not null,
    closed integer not null,
    at text not null
);
create index open_quarantines on quarantines (pipeline, step) where not closed;

create table clearings (
    quarantine integer not null references quarantines,
    cleared_by integer not null references quarantines,
    rows text not null,
    primary key (quarantine, cleared_by)
);

alter table steps add column quarantine_id integer references quarantines;
create index steps_by_quarantine on steps (quarantine_id) where quarantine_id is not null
"""


@migrations()
def from_format_1(db: Database) -> None:
    for script in (_LEDGER, _OPERATIONS, _SIGN_IN, _REVIEW):
        run_script(db, script)
    convert_facts(db)
    db.execute("drop table destinations")
    # Slack's forms have other fields now. Drafts are kept elsewhere, and stay.
    db.execute("delete from open_forms")
