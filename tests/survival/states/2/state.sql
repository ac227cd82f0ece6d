BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'gatepost','first_tables','2026-12-31 20:01:56.724330+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'feeds','first_tables','2026-12-31 20:01:56.725910+00:00');
INSERT INTO "_sqlite_migrations" VALUES(3,'access','credentials','2026-12-31 20:01:56.726789+00:00');
INSERT INTO "_sqlite_migrations" VALUES(4,'drafts','first_tables','2026-12-31 20:01:56.727518+00:00');
INSERT INTO "_sqlite_migrations" VALUES(5,'format_2','from_format_1','2026-12-31 20:01:56.740158+00:00');
CREATE TABLE absences (member text primary key, cover text not null, until text not null);
CREATE TABLE acceptances (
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
CREATE TABLE alarms (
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
CREATE TABLE arrivals (
    pipeline text not null,
    batch text not null,
    at text not null,
    ready_at text not null,
    primary key (pipeline, batch, at)
) without rowid;
INSERT INTO "arrivals" VALUES('claims','2027-01-04','2027-01-04T05:59:00.000000+00:00','2027-01-04T05:59:59.997541+00:00');
CREATE TABLE audit (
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
INSERT INTO "audit" VALUES(1,'2027-01-04T06:00:00.000000+00:00',NULL,'operator','terminal','run','sales',1,NULL,'batch 2027-01-01','f33e5090950b159543b9f4c0b49b8f3b39ea0af56e8d11301b30ac933f75c83e');
INSERT INTO "audit" VALUES(2,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'gatepost','request','sales',1,NULL,'step 3 of 4 (sign-off)','f33e5090950b159543b9f4c0b49b8f3b39ea0af56e8d11301b30ac933f75c83e');
INSERT INTO "audit" VALUES(3,'2027-01-04T06:00:00.000000+00:00','finance-lead',NULL,'slack','approve','sales',1,NULL,'step 3 of 4 (sign-off), 1 of 2','f33e5090950b159543b9f4c0b49b8f3b39ea0af56e8d11301b30ac933f75c83e');
INSERT INTO "audit" VALUES(4,'2027-01-04T06:00:00.000000+00:00','analyst',NULL,'slack','approve','sales',1,NULL,'step 3 of 4 (sign-off), 2 of 2','f33e5090950b159543b9f4c0b49b8f3b39ea0af56e8d11301b30ac933f75c83e');
INSERT INTO "audit" VALUES(5,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'gatepost','publish','sales',1,NULL,'2 rows to out/revenue.csv','f33e5090950b159543b9f4c0b49b8f3b39ea0af56e8d11301b30ac933f75c83e');
INSERT INTO "audit" VALUES(6,'2027-01-04T06:00:00.000000+00:00',NULL,'operator','terminal','run','sales',2,NULL,'batch 2027-01-02','3f1180ccfff86c0afdb905146b23f1b1d45be00f364e805a974eacf333e10218');
INSERT INTO "audit" VALUES(7,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'gatepost','request','sales',2,NULL,'step 3 of 4 (sign-off)','3f1180ccfff86c0afdb905146b23f1b1d45be00f364e805a974eacf333e10218');
INSERT INTO "audit" VALUES(8,'2027-01-04T06:00:00.000000+00:00','finance-lead',NULL,'slack','approve','sales',2,NULL,'step 3 of 4 (sign-off), 1 of 2','3f1180ccfff86c0afdb905146b23f1b1d45be00f364e805a974eacf333e10218');
INSERT INTO "audit" VALUES(9,'2027-01-04T06:00:00.000000+00:00',NULL,'operator','terminal','run','sales',3,NULL,'batch 2027-01-03','e44b78ecfe91ecdf29a2e1a34b46c1cb41553dcb938d47b54f46bcedf07dc6e1');
INSERT INTO "audit" VALUES(10,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'gatepost','pause','sales',3,NULL,'Paused at step 1 of 4 (quality): 1 of 2 checks failed. ("amount is positive")','e44b78ecfe91ecdf29a2e1a34b46c1cb41553dcb938d47b54f46bcedf07dc6e1');
INSERT INTO "audit" VALUES(11,'2027-01-04T06:00:00.000000+00:00',NULL,'operator','terminal','run','claims',4,NULL,'batch 2027-01-04','1515d462ac4d832c6e096356758b20f8e6927c9364ca417e732bddb3a636ace2');
INSERT INTO "audit" VALUES(12,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'gatepost','publish','claims',4,NULL,'3 rows to out/claims_2027-01-04.csv','1515d462ac4d832c6e096356758b20f8e6927c9364ca417e732bddb3a636ace2');
INSERT INTO "audit" VALUES(13,'2027-01-04T06:00:00.000000+00:00','finance-lead',NULL,'slack','set',NULL,NULL,NULL,'Set min_rows from 2 to 3.',NULL);
INSERT INTO "audit" VALUES(14,'2027-01-04T06:00:00.000000+00:00',NULL,'operator','terminal','run','sales',5,NULL,'batch 2027-01-04','ac650c93912ef07b21d7536056c90b19baa59445ea64050ee431356ce9252e41');
CREATE TABLE awaited (
    pipeline text not null,
    batch text not null,
    since text not null,
    input text,
    retry_at text,
    reported integer not null default 0,
    primary key (pipeline, batch)
) without rowid;
CREATE TABLE baselines (
    pipeline text not null,
    step text not null,
    run integer not null references runs,
    batch text not null,
    captured integer not null,
    summary text not null,
    primary key (pipeline, step, batch, captured)
) without rowid;
INSERT INTO "baselines" VALUES('sales','quality',1,'2027-01-01',1,'{"rows": 3}');
INSERT INTO "baselines" VALUES('sales','quality',2,'2027-01-02',2,'{"rows": 4}');
INSERT INTO "baselines" VALUES('sales','sign-off',1,'2027-01-01',1,'{"rows": 2, "columns": ["country", "revenue"], "totals": {}, "doubtful": []}');
CREATE TABLE batches (
    pipeline text not null,
    batch text not null,
    files integer not null,
    lacks text not null,
    ready_at text,
    pending integer not null,
    error text, taken text, taken_at text, reread_at text,
    primary key (pipeline, batch)
) without rowid;
INSERT INTO "batches" VALUES('claims','2027-01-04',1,'[]','2027-01-04T05:59:59.997541+00:00',0,NULL,'{}','2027-01-04T06:00:00.000000+00:00',NULL);
CREATE TABLE built_on (
    run integer not null references runs,
    pipeline text not null,
    upstream integer not null references runs,
    primary key (run, pipeline)
) without rowid;
CREATE TABLE clearings (
    quarantine integer not null references quarantines,
    cleared_by integer not null references quarantines,
    rows text not null,
    primary key (quarantine, cleared_by)
);
CREATE TABLE control_history (
    pipeline text not null,
    since text not null,
    signature text not null,
    plan text not null
);
INSERT INTO "control_history" VALUES('claims','2027-01-04T06:00:00.000000+00:00','[["{\"enabled\":true,\"id\":null,\"mode\":\"cutoff\",\"expected\":\"06:00:00\",\"days\":null,\"holidays\":null,\"lag_days\":0,\"day_of_month\":null,\"business_day\":null,\"lag_months\":0,\"every\":null,\"max_age_minutes\":null,\"grace_minutes\":0,\"missing_after_minutes\":null}"], null, "UTC", "%Y-%m-%d"]','{"definition": {"feed": {"folder": "landing", "files": "claims_{date}.csv", "settle_seconds": "0", "since": "2027-01-01"}, "controls": [{"arrival": {"expected": "06:00"}}], "steps": [{"name": "publish", "output": "out/claims_{date}.csv"}]}, "parameters": {"min_rows": "2"}, "zone": "UTC", "day": "2027-01-04", "env": null, "overrides": {}, "other_source": null, "inputs": {}, "code": {}, "delivery": {}, "resent": null, "landed": null, "last_good": false}');
CREATE TABLE controls (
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
CREATE TABLE credentials (
    id integer primary key autoincrement,
    kind text not null,
    digest text not null unique,
    member text not null,
    identity text,
    system_user text,
    destination text,
    name text,
    pipelines text not null default '[]',
    created_at text not null,
    expires_at text not null
, login_digest text);
CREATE TABLE drafts (
    member text not null,
    pipeline text not null,
    changes text not null,
    primary key (member, pipeline)
);
CREATE TABLE edits (
    id integer primary key,
    pipeline text not null,
    edit text not null
);
INSERT INTO "edits" VALUES(1,'','{"address": {"part": "parameter", "id": "min_rows", "step": ""}, "type": "parameter", "options": {"value": "3"}, "replaced": {"value": "2"}, "after": null, "author": "finance-lead", "words": null, "at": "2027-01-04T06:00:00.000000+00:00"}');
CREATE TABLE followed_items (
    key text primary key,
    pipeline text,
    recurs integer not null,
    is_stop integer not null,
    first_seen text not null,
    told_after integer not null default 0,
    owner text,
    ended_at text
);
CREATE TABLE holds (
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
, shown text, doubts text not null default '[]');
INSERT INTO "holds" VALUES(1,'EEGU1CB08U0skDuv',1,3,'approval','approved',0,'{"caveats": [], "compared_with": null, "changes": [["Rows", "2"]], "summary": {"rows": 2, "columns": ["country", "revenue"], "totals": {}, "doubtful": []}, "rows": null, "pairs": null, "files": []}','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00',NULL,NULL,'2027-01-04T06:00:00.000000+00:00','finance-lead and analyst',NULL,'SignOff(quorum=2, approvals=(''finance-lead'',), approvers=(''finance-lead'', ''controller'', ''analyst''), named=False, barred=(), obstacle=None, given_for={}, covers=[], away=(), cautions=())','[]');
INSERT INTO "holds" VALUES(2,'gr681T3WnGF8wIFO',2,3,'approval','open',0,'{"caveats": [], "compared_with": 1, "changes": [["Rows", "3 (up 50% from 2)"], ["Changes", "1 added, 0 removed (with no key, a changed row counts as both)"], ["Columns", "the same"]], "summary": {"rows": 3, "columns": ["country", "revenue"], "totals": {}, "doubtful": []}, "rows": {"added": 1, "removed": 0, "changed": null, "by_column": {}, "key": [], "repeated_keys": 0}, "pairs": {"file": "a2b416bedef37ede80702a8e2fd8eaf9dd6502c295c15aa8f61392492638528c", "rows": 1, "columns": [{"name": "old", "kind": "integer"}, {"name": "new", "kind": "integer"}, {"name": "changed_in", "kind": "other"}], "spark": false}, "files": ["30ed47eda1daa5b14443576ea0329a079bd9b8ec9341b1ff9f75cd14847f6641", "a2b416bedef37ede80702a8e2fd8eaf9dd6502c295c15aa8f61392492638528c"]}','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00',NULL,NULL,NULL,NULL,NULL,'SignOff(quorum=2, approvals=(''finance-lead'',), approvers=(''finance-lead'', ''controller'', ''analyst''), named=False, barred=(), obstacle=None, given_for={}, covers=[], away=(), cautions=())','[]');
INSERT INTO "holds" VALUES(3,'npX0AUr2LDK50VQb',3,1,'check','open',1,NULL,'2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00',NULL,NULL,NULL,NULL,NULL,NULL,'[]');
CREATE TABLE item_notices (
    item text not null references followed_items on delete cascade,
    notice integer not null references notices,
    primary key (item, notice)
) without rowid;
CREATE TABLE key_salt(salt);
INSERT INTO "key_salt" VALUES('88D28336C668D38CE58763640D0161B9');
CREATE TABLE last_good (
    file text primary key,
    text text not null,
    settings_text text not null
);
CREATE TABLE ledger (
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
INSERT INTO "ledger" VALUES(1,'out/revenue.csv','out/revenue.csv',1,4,'written','8954970c924dc84c62c5de5a9aeb73de74e12193b1c3c05cdce05c365e0ec579','','',NULL,NULL,'2027-01-04T06:00:00.000000+00:00');
INSERT INTO "ledger" VALUES(2,'out/claims_2027-01-04.csv','out/claims_2027-01-04.csv',4,1,'written','e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927','','',NULL,NULL,'2027-01-04T06:00:00.000000+00:00');
CREATE TABLE listings (
    pipeline text primary key,
    files text not null
, gone text not null default '{}');
INSERT INTO "listings" VALUES('claims','{"claims_2027-01-04.csv": [56, 1799042340.0, "1798747317307660555", "data", "2027-01-04", 1799042340.0, 1799042399.997541]}','{}');
CREATE TABLE lookalikes (pipeline text not null, name text not null, primary key (pipeline, name));
CREATE TABLE notices (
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
INSERT INTO "notices" VALUES(1,'request','sales',1,3,1,NULL,'{"headline": "Approval needed", "lines": [], "tone": "warning", "attachment": null, "batch": null, "original": null, "quotes": []}','{"recipients": ["#data-ops"], "always_email": false, "stand_ins": ["finance-lead", "controller"], "webhook": false, "addresses": [], "by_default": true, "elsewhere": []}',5,'2027-01-04T06:00:00.000000+00:00',NULL,NULL);
INSERT INTO "notices" VALUES(2,'request','sales',2,3,2,NULL,'{"headline": "Approval needed", "lines": [], "tone": "warning", "attachment": null, "batch": null, "original": null, "quotes": []}','{"recipients": ["#data-ops"], "always_email": false, "stand_ins": ["finance-lead", "controller"], "webhook": false, "addresses": [], "by_default": true, "elsewhere": []}',3,'2027-01-04T06:00:00.000000+00:00',NULL,NULL);
INSERT INTO "notices" VALUES(3,'failed_check','sales',3,1,3,NULL,'{"headline": "1 of 2 checks failed", "lines": [], "tone": "bad", "attachment": null, "batch": null, "original": null, "quotes": []}','{"recipients": ["#data-ops"], "always_email": false, "stand_ins": [], "webhook": false, "addresses": [], "by_default": true, "elsewhere": []}',1,'2027-01-04T06:00:00.000000+00:00',NULL,NULL);
INSERT INTO "notices" VALUES(4,'announcement',NULL,NULL,NULL,NULL,NULL,'{"headline": "finance-lead set a parameter", "lines": ["Set min_rows from 2 to 3."], "tone": "info", "attachment": null, "batch": null, "original": null, "quotes": []}','{"recipients": ["#data-ops"], "always_email": false, "stand_ins": [], "webhook": false, "addresses": [], "by_default": true, "elsewhere": []}',1,'2027-01-04T06:00:00.000000+00:00',NULL,NULL);
CREATE TABLE old_links (digest text primary key, member text not null, notice integer);
CREATE TABLE open_forms (
    key text primary key,
    member text not null,
    content text not null,
    opened_at text not null
);
CREATE TABLE outbox (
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
INSERT INTO "outbox" VALUES(1,'a39040729253b3f4733d18dd0f5d73f3',1,'slack','#data-ops',NULL,1,0,0,0,NULL,'2027-01-04T06:00:00.000000+00:00',0,NULL,NULL,NULL);
INSERT INTO "outbox" VALUES(2,'b57c9a82ccd13d674c528c9aec6dd248',2,'slack','#data-ops',NULL,1,0,0,0,NULL,'2027-01-04T06:00:00.000000+00:00',0,NULL,NULL,NULL);
INSERT INTO "outbox" VALUES(3,'4e3c37592a66dfb4f2b720f76ff1a0fe',3,'slack','#data-ops',NULL,1,0,0,0,NULL,'2027-01-04T06:00:00.000000+00:00',0,NULL,NULL,NULL);
INSERT INTO "outbox" VALUES(4,'8a80c37f378208fd76d9f6f1322469fd',4,'slack','#data-ops',NULL,1,0,0,0,NULL,'2027-01-04T06:00:00.000000+00:00',0,NULL,NULL,NULL);
CREATE TABLE places (
    pipeline text not null,
    place text not null,
    primary key (pipeline, place)
) without rowid;
CREATE TABLE problem_cases (
    pipeline text not null,
    topic text not null,
    period text not null,
    run integer references runs,
    position integer,
    message text not null,
    content text not null,
    unique (pipeline, period, topic)
);
CREATE TABLE problems (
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
    since text not null, position integer, control text,
    primary key (pipeline, topic)
);
INSERT INTO "problems" VALUES('sales','check quality','failed_check','pause
value_range:amount failed','Paused at step 1 of 4 (quality): 1 of 2 checks failed.',3,0,3,0,NULL,'2027-01-04T06:00:00.000000+00:00',1,NULL);
CREATE TABLE quarantines (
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
CREATE TABLE restores (
    backed_up_at text not null,
    at text not null,
    last_entry integer not null,
    pipelines text not null
);
CREATE TABLE run_files (
    file text not null,
    run integer not null references runs,
    primary key (file, run)
) without rowid;
INSERT INTO "run_files" VALUES('30ed47eda1daa5b14443576ea0329a079bd9b8ec9341b1ff9f75cd14847f6641',1);
INSERT INTO "run_files" VALUES('8954970c924dc84c62c5de5a9aeb73de74e12193b1c3c05cdce05c365e0ec579',1);
INSERT INTO "run_files" VALUES('e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927',1);
INSERT INTO "run_files" VALUES('f371ffe997f19716a4cba740a3045aab45992086cf11614bdc7fd5e85a0fbf77',1);
INSERT INTO "run_files" VALUES('1e68a868cc0e9f9f7a41aad9a00540840386e18cd0b83b8cfc9ea3c01dd3e38d',2);
INSERT INTO "run_files" VALUES('30ed47eda1daa5b14443576ea0329a079bd9b8ec9341b1ff9f75cd14847f6641',2);
INSERT INTO "run_files" VALUES('430760a11a0c47649dcbe412aac5a26e99ed9d127c216b1023fd59471abbe784',2);
INSERT INTO "run_files" VALUES('a2b416bedef37ede80702a8e2fd8eaf9dd6502c295c15aa8f61392492638528c',2);
INSERT INTO "run_files" VALUES('f1c0b7ce80fb82b209427da9eeedbb51cec50467380cab071825d2b44e136f20',2);
INSERT INTO "run_files" VALUES('383718dfb3f158b958c8cc15ba8783e4f7dfd9ab35f1334e9c088cc3641c9dba',3);
INSERT INTO "run_files" VALUES('b7a9dbdd4c120b9d64484727dcf5eee0b6e81b48651612106ce3ba08d3c12b9d',3);
INSERT INTO "run_files" VALUES('e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927',4);
INSERT INTO "run_files" VALUES('f371ffe997f19716a4cba740a3045aab45992086cf11614bdc7fd5e85a0fbf77',4);
INSERT INTO "run_files" VALUES('e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927',5);
CREATE TABLE run_news (run integer primary key references runs);
INSERT INTO "run_news" VALUES(1);
INSERT INTO "run_news" VALUES(4);
CREATE TABLE runs (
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
, period text not null default '', data text, delivered text, data_rows text, delivered_rows text, source_rows integer, reading text, row_hashes text not null default '{}', repeats integer);
INSERT INTO "runs" VALUES(1,'sales','2027-01-01','succeeded',0,'Published to out/revenue.csv.',NULL,'f33e5090950b159543b9f4c0b49b8f3b39ea0af56e8d11301b30ac933f75c83e','{"definition": {"source": "sales.csv", "steps": [{"name": "quality", "data_check": {"checks": [{"row_count": {"at_least": "$min_rows"}}, {"value_range": {"column": "amount", "is": "positive"}}]}}, {"name": "totals", "sql": "select country, sum(amount) as revenue from input group by country order by country"}, {"name": "sign-off", "checkpoint": {"type": "approval", "quorum": "2", "message": "Compare with the ledger."}}, {"name": "publish", "output": "out/revenue.csv"}]}, "parameters": {"min_rows": "2"}, "zone": "UTC", "day": "2027-01-01", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "sales.csv", "digest": "e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927", "size": 56, "from_folder": false, "version": null, "database_types": {}, "made_by": [], "identity": null}]}, "code": {}, "delivery": {}, "resent": null, "landed": null, "last_good": false}',1,'{"source": {"file": "f371ffe997f19716a4cba740a3045aab45992086cf11614bdc7fd5e85a0fbf77", "rows": 3, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}}','terminal',0,NULL,'[]',NULL,0,0,0,'2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-01','e6fc765b87948a11dc77b28ece94c3bfaf235b7c572d1ccfdfcc5e6ec1170081','cd6afb596b47bf58da65b67415f26cdb22362a1fdad9f70b2a18357802ce5261','8bb6c14fe88314557605d3abe862a9c0be5e25bf85150d8e4cd94d54d6ec4af1','1067bace465878b97fc00f7ab54701d1836f34bddd295c2813890c1b588a6fac',3,'400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae','{"400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae": {"source": "1067bace465878b97fc00f7ab54701d1836f34bddd295c2813890c1b588a6fac"}}',NULL);
INSERT INTO "runs" VALUES(2,'sales','2027-01-02','waiting',0,'Waiting for approval at step 3 of 4 (sign-off): 1 of 2, by finance-lead.',NULL,'3f1180ccfff86c0afdb905146b23f1b1d45be00f364e805a974eacf333e10218','{"definition": {"source": "sales.csv", "steps": [{"name": "quality", "data_check": {"checks": [{"row_count": {"at_least": "$min_rows"}}, {"value_range": {"column": "amount", "is": "positive"}}]}}, {"name": "totals", "sql": "select country, sum(amount) as revenue from input group by country order by country"}, {"name": "sign-off", "checkpoint": {"type": "approval", "quorum": "2", "message": "Compare with the ledger."}}, {"name": "publish", "output": "out/revenue.csv"}]}, "parameters": {"min_rows": "2"}, "zone": "UTC", "day": "2027-01-02", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "sales.csv", "digest": "f1c0b7ce80fb82b209427da9eeedbb51cec50467380cab071825d2b44e136f20", "size": 68, "from_folder": false, "version": null, "database_types": {}, "made_by": [], "identity": null}]}, "code": {}, "delivery": {}, "resent": null, "landed": null, "last_good": false}',2,'{"source": {"file": "1e68a868cc0e9f9f7a41aad9a00540840386e18cd0b83b8cfc9ea3c01dd3e38d", "rows": 4, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}}','terminal',0,NULL,'[]',NULL,0,0,0,'2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-02','98402b5d3fe8460cab9f0f0399c47d92a33486412bebed7dc64ed26e76cfa454','a27a4a868adb6cebe77b265416e141229ec413cdc575a68fbd2ecf129327f9f8','83f1771afd18ca7e158bd992e4510e0aa29c4750bec944fb555eeb5ce8f7c9cb','75196cc63042fa52056bdc01a5605385ff674324238aa55aa4d88cb45c2b0232',4,'400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae','{"400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae": {"source": "75196cc63042fa52056bdc01a5605385ff674324238aa55aa4d88cb45c2b0232"}}',NULL);
INSERT INTO "runs" VALUES(3,'sales','2027-01-03','paused',0,'Paused at step 1 of 4 (quality): 1 of 2 checks failed.',NULL,'e44b78ecfe91ecdf29a2e1a34b46c1cb41553dcb938d47b54f46bcedf07dc6e1','{"definition": {"source": "sales.csv", "steps": [{"name": "quality", "data_check": {"checks": [{"row_count": {"at_least": "$min_rows"}}, {"value_range": {"column": "amount", "is": "positive"}}]}}, {"name": "totals", "sql": "select country, sum(amount) as revenue from input group by country order by country"}, {"name": "sign-off", "checkpoint": {"type": "approval", "quorum": "2", "message": "Compare with the ledger."}}, {"name": "publish", "output": "out/revenue.csv"}]}, "parameters": {"min_rows": "2"}, "zone": "UTC", "day": "2027-01-03", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "sales.csv", "digest": "383718dfb3f158b958c8cc15ba8783e4f7dfd9ab35f1334e9c088cc3641c9dba", "size": 57, "from_folder": false, "version": null, "database_types": {}, "made_by": [], "identity": null}]}, "code": {}, "delivery": {}, "resent": null, "landed": null, "last_good": false}',3,'{"source": {"file": "b7a9dbdd4c120b9d64484727dcf5eee0b6e81b48651612106ce3ba08d3c12b9d", "rows": 3, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}}','terminal',0,NULL,'[]',NULL,0,0,0,'2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-03','b06b7632ef4f31ed78a6484a743dc4579f31c02eef349f5e707793f935c25cfb','b65fadd7b5d448ddb84245156a6f822a066cbfcf8bfa78a22787fae553b4c903','3d85c6ecafc48bc8d027c0c8bcb1d4ed532fd661a8b66e3b2db5ec7fa66ac6ea','77e5c2ba7ec0391fa7b595516d0606b02b85c8e657165fa20cd7abe5decece86',3,'400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae','{"400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae": {"source": "77e5c2ba7ec0391fa7b595516d0606b02b85c8e657165fa20cd7abe5decece86"}}',NULL);
INSERT INTO "runs" VALUES(4,'claims','2027-01-04','succeeded',0,'Published to out/claims_2027-01-04.csv.',NULL,'1515d462ac4d832c6e096356758b20f8e6927c9364ca417e732bddb3a636ace2','{"definition": {"feed": {"folder": "landing", "files": "claims_{date}.csv", "settle_seconds": "0", "since": "2027-01-01"}, "controls": [{"arrival": {"expected": "06:00"}}], "steps": [{"name": "publish", "output": "out/claims_{date}.csv"}]}, "parameters": {"min_rows": "2"}, "zone": "UTC", "day": "2027-01-04", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "claims_2027-01-04.csv", "digest": "e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927", "size": 56, "from_folder": false, "version": null, "database_types": {}, "made_by": [], "identity": null}]}, "code": {}, "delivery": {"claims_2027-01-04.csv": "e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927"}, "resent": null, "landed": 1799042340.0, "last_good": false}',4,'{"source": {"file": "f371ffe997f19716a4cba740a3045aab45992086cf11614bdc7fd5e85a0fbf77", "rows": 3, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}}','terminal',0,NULL,'[]',NULL,0,0,0,'2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00','2027-01-04','e6fc765b87948a11dc77b28ece94c3bfaf235b7c572d1ccfdfcc5e6ec1170081','cd6afb596b47bf58da65b67415f26cdb22362a1fdad9f70b2a18357802ce5261','8bb6c14fe88314557605d3abe862a9c0be5e25bf85150d8e4cd94d54d6ec4af1','1067bace465878b97fc00f7ab54701d1836f34bddd295c2813890c1b588a6fac',3,'400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae','{"400b627018593780846f44a79902872f2d257e8d4e2bfd765d20319b116b08ae": {"source": "1067bace465878b97fc00f7ab54701d1836f34bddd295c2813890c1b588a6fac"}}',NULL);
INSERT INTO "runs" VALUES(5,'sales','2027-01-04','running',0,NULL,NULL,'ac650c93912ef07b21d7536056c90b19baa59445ea64050ee431356ce9252e41','{"definition": {"source": "sales.csv", "steps": [{"name": "quality", "data_check": {"checks": [{"row_count": {"at_least": "$min_rows"}}, {"value_range": {"column": "amount", "is": "positive"}}]}}, {"name": "totals", "sql": "select country, sum(amount) as revenue from input group by country order by country"}, {"name": "sign-off", "checkpoint": {"type": "approval", "quorum": "2", "message": "Compare with the ledger."}}, {"name": "publish", "output": "out/revenue.csv"}]}, "parameters": {"min_rows": "3"}, "zone": "UTC", "day": "2027-01-04", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "sales.csv", "digest": "e45fb5e0359cb60b841125c01f61b563b31bfa175ef063f0064fb3e11f5a4927", "size": 56, "from_folder": false, "version": null, "database_types": {}, "made_by": [], "identity": null}]}, "code": {}, "delivery": {}, "resent": null, "landed": null, "last_good": false}',5,NULL,'terminal',0,NULL,'[]',NULL,0,0,0,'2027-01-04T06:00:00.000000+00:00',NULL,'2027-01-04T06:00:00.000000+00:00','2027-01-04','e6fc765b87948a11dc77b28ece94c3bfaf235b7c572d1ccfdfcc5e6ec1170081','cd6afb596b47bf58da65b67415f26cdb22362a1fdad9f70b2a18357802ce5261',NULL,NULL,NULL,NULL,'{}',NULL);
CREATE TABLE schedules (
    pipeline text primary key,
    cron text not null,
    done_until text not null
);
CREATE TABLE sign_in_requests (digest text not null, at text not null);
CREATE TABLE skips (
    pipeline text not null,
    batch text not null,
    at text not null,
    member text not null,
    primary key (pipeline, batch)
) without rowid;
CREATE TABLE steps (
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
    finished_at text, entry integer references ledger on delete set null, note text, doubts text not null default '[]', quarantine_id integer references quarantines,
    primary key (run, position)
) without rowid;
INSERT INTO "steps" VALUES(1,1,'quality','data_check','passed',1,'9eb8abbd5c51c987f84a5a32556566cbb4ee0aebd10be33bbd99db164f6bf28e','{"file": "f371ffe997f19716a4cba740a3045aab45992086cf11614bdc7fd5e85a0fbf77", "rows": 3, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}','[{"id": "row_count", "type": "row_count", "column": null, "condition": "passes when the row count is at least 2", "status": "passed", "measured": 3, "violations": null, "skipped": null, "message": "3 rows", "failing": false, "severity": "error", "warns": false, "prompt": null, "rule": "the row count is at least 2", "series": "rows", "low": null, "high": null, "days": null, "own_table": false, "accepted": 0, "acceptances": [], "outdated": [], "undecided": null}, {"id": "value_range:amount", "type": "value_range", "column": "amount", "condition": "passes when amount is positive", "status": "passed", "measured": 0.0, "violations": 0, "skipped": 0, "message": "holds for 3 rows", "failing": false, "severity": "error", "warns": false, "prompt": null, "rule": "amount is positive", "series": null, "low": null, "high": null, "days": null, "own_table": false, "accepted": 0, "acceptances": [], "outdated": [], "undecided": null}]',0,NULL,NULL,NULL,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(1,2,'totals','sql','done',1,'5174973bda90340763568d3223036b1e74be67d6d09f12a8a4d7b29906c6cd6a','{"file": "30ed47eda1daa5b14443576ea0329a079bd9b8ec9341b1ff9f75cd14847f6641", "rows": 2, "columns": [{"name": "country", "kind": "text"}, {"name": "revenue", "kind": "number"}], "spark": false}','[]',0,NULL,NULL,NULL,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(1,3,'sign-off','checkpoint','approved',1,'07fc0e9aaa6e45b5da22efb97e9bf093aef0da906881cce175e76358064eec34','{"file": "30ed47eda1daa5b14443576ea0329a079bd9b8ec9341b1ff9f75cd14847f6641", "rows": 2, "columns": [{"name": "country", "kind": "text"}, {"name": "revenue", "kind": "number"}], "spark": false}','[]',0,NULL,1,NULL,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(1,4,'publish','output','done',1,'30c73fa9c4ab84bd967b64d6040ad6b4de29425f5c9d000abd58d1d9ef34c1bf','{"file": "30ed47eda1daa5b14443576ea0329a079bd9b8ec9341b1ff9f75cd14847f6641", "rows": 2, "columns": [{"name": "country", "kind": "text"}, {"name": "revenue", "kind": "number"}], "spark": false}','[]',0,NULL,NULL,'out/revenue.csv','2027-01-04T06:00:00.000000+00:00',1,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(2,1,'quality','data_check','passed',1,'9eb8abbd5c51c987f84a5a32556566cbb4ee0aebd10be33bbd99db164f6bf28e','{"file": "1e68a868cc0e9f9f7a41aad9a00540840386e18cd0b83b8cfc9ea3c01dd3e38d", "rows": 4, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}','[{"id": "row_count", "type": "row_count", "column": null, "condition": "passes when the row count is at least 2", "status": "passed", "measured": 4, "violations": null, "skipped": null, "message": "4 rows", "failing": false, "severity": "error", "warns": false, "prompt": null, "rule": "the row count is at least 2", "series": "rows", "low": null, "high": null, "days": null, "own_table": false, "accepted": 0, "acceptances": [], "outdated": [], "undecided": null}, {"id": "value_range:amount", "type": "value_range", "column": "amount", "condition": "passes when amount is positive", "status": "passed", "measured": 0.0, "violations": 0, "skipped": 0, "message": "holds for 4 rows", "failing": false, "severity": "error", "warns": false, "prompt": null, "rule": "amount is positive", "series": null, "low": null, "high": null, "days": null, "own_table": false, "accepted": 0, "acceptances": [], "outdated": [], "undecided": null}]',0,NULL,NULL,NULL,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(2,2,'totals','sql','done',1,'5174973bda90340763568d3223036b1e74be67d6d09f12a8a4d7b29906c6cd6a','{"file": "430760a11a0c47649dcbe412aac5a26e99ed9d127c216b1023fd59471abbe784", "rows": 3, "columns": [{"name": "country", "kind": "text"}, {"name": "revenue", "kind": "number"}], "spark": false}','[]',0,NULL,NULL,NULL,'2027-01-04T06:00:00.000000+00:00',NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(2,3,'sign-off','checkpoint','pending',0,'07fc0e9aaa6e45b5da22efb97e9bf093aef0da906881cce175e76358064eec34','{"file": "430760a11a0c47649dcbe412aac5a26e99ed9d127c216b1023fd59471abbe784", "rows": 3, "columns": [{"name": "country", "kind": "text"}, {"name": "revenue", "kind": "number"}], "spark": false}','[]',0,NULL,2,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(2,4,'publish','output','not_run',0,'30c73fa9c4ab84bd967b64d6040ad6b4de29425f5c9d000abd58d1d9ef34c1bf',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(3,1,'quality','data_check','failed',0,'9eb8abbd5c51c987f84a5a32556566cbb4ee0aebd10be33bbd99db164f6bf28e','{"file": "b7a9dbdd4c120b9d64484727dcf5eee0b6e81b48651612106ce3ba08d3c12b9d", "rows": 3, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}','[{"id": "row_count", "type": "row_count", "column": null, "condition": "passes when the row count is at least 2", "status": "passed", "measured": 3, "violations": null, "skipped": null, "message": "3 rows", "failing": false, "severity": "error", "warns": false, "prompt": null, "rule": "the row count is at least 2", "series": "rows", "low": null, "high": null, "days": null, "own_table": false, "accepted": 0, "acceptances": [], "outdated": [], "undecided": null}, {"id": "value_range:amount", "type": "value_range", "column": "amount", "condition": "passes when amount is positive", "status": "failed", "measured": 33.333333333333336, "violations": 1, "skipped": 0, "message": "broken by 1 of 3 rows (33.33%)", "failing": true, "severity": "error", "warns": false, "prompt": null, "rule": "amount is positive", "series": null, "low": null, "high": null, "days": null, "own_table": false, "accepted": 0, "acceptances": [], "outdated": [], "undecided": null}]',0,NULL,3,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(3,2,'totals','sql','not_run',0,'5174973bda90340763568d3223036b1e74be67d6d09f12a8a4d7b29906c6cd6a',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(3,3,'sign-off','checkpoint','not_run',0,'07fc0e9aaa6e45b5da22efb97e9bf093aef0da906881cce175e76358064eec34',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(3,4,'publish','output','not_run',0,'30c73fa9c4ab84bd967b64d6040ad6b4de29425f5c9d000abd58d1d9ef34c1bf',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(4,1,'publish','output','done',1,'cf21c454391f527cd1678d1b2e3d63e9f2454115e2f1cd5609e90e1a0498d96b','{"file": "f371ffe997f19716a4cba740a3045aab45992086cf11614bdc7fd5e85a0fbf77", "rows": 3, "columns": [{"name": "order_id", "kind": "integer", "spelling": "plain"}, {"name": "country", "kind": "text"}, {"name": "amount", "kind": "number", "spelling": "plain"}], "spark": false}','[]',0,NULL,NULL,'out/claims_2027-01-04.csv','2027-01-04T06:00:00.000000+00:00',2,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(5,1,'quality','data_check','not_run',0,'4c8ef24b2e6db3d6b99971721ee20445fbf319314b7000dc4aae58a9d055d03d',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(5,2,'totals','sql','not_run',0,'5174973bda90340763568d3223036b1e74be67d6d09f12a8a4d7b29906c6cd6a',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(5,3,'sign-off','checkpoint','not_run',0,'07fc0e9aaa6e45b5da22efb97e9bf093aef0da906881cce175e76358064eec34',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
INSERT INTO "steps" VALUES(5,4,'publish','output','not_run',0,'30c73fa9c4ab84bd967b64d6040ad6b4de29425f5c9d000abd58d1d9ef34c1bf',NULL,'[]',0,NULL,NULL,NULL,NULL,NULL,NULL,'[]',NULL);
CREATE TABLE suspensions (
    pipeline text not null,
    since text not null,
    until text not null,
    member text not null,
    reason text not null,
    end_announced integer not null default 0
);
CREATE TABLE undone (
    pipeline text not null,
    topic text not null,
    since text not null,
    until text not null,
    periods text not null,
    primary key (pipeline, topic)
);
INSERT INTO "undone" VALUES('claims','cutoff arrival','2027-01-01T05:59:59.000000+00:00','2027-01-04T06:00:00.000000+00:00','[["2027-01-01", "2027-01-01T06:00:00.000000+00:00", ["2027-01-01", "2027-01-02"]], ["2027-01-02", "2027-01-02T06:00:00.000000+00:00", ["2027-01-02", "2027-01-03"]], ["2027-01-03", "2027-01-03T06:00:00.000000+00:00", ["2027-01-03", "2027-01-04"]]]');
CREATE TABLE votes (
    hold integer not null references holds,
    member text not null,
    system_user text,
    at text not null, stands_for text,
    unique (hold, member)
);
INSERT INTO "votes" VALUES(1,'finance-lead',NULL,'2027-01-04T06:00:00.000000+00:00',NULL);
INSERT INTO "votes" VALUES(1,'analyst',NULL,'2027-01-04T06:00:00.000000+00:00',NULL);
INSERT INTO "votes" VALUES(2,'finance-lead',NULL,'2027-01-04T06:00:00.000000+00:00',NULL);
CREATE TABLE watches (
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
INSERT INTO "watches" VALUES('claims','2027-01-04T06:00:00.000000+00:00','2026-12-28',2,'2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:00.000000+00:00',NULL,'4d24055306ef636c9f68496f89d959a4280dfbd229e1b5cfb0672c3a37701ef6','7b1358a0803020975e73bedff19f4daf8ab10b3977c246d2bc57806c2ba3e8c9','[]','7b1358a0803020975e73bedff19f4daf8ab10b3977c246d2bc57806c2ba3e8c9','{"cutoff arrival": "2027-01-04T06:00:00.000000+00:00"}','2027-01-04T06:00:00.000000+00:00','2027-01-04T06:00:30.000000+00:00');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE INDEX runs_by_pipeline on runs (pipeline, id);
CREATE INDEX runs_by_batch on runs (pipeline, batch, id);
CREATE INDEX runs_by_start on runs (pipeline, created_at);
CREATE INDEX runs_by_status on runs (status, pipeline);
CREATE INDEX runs_with_data on runs (updated_at) where not pruned;
CREATE INDEX holds_by_run on holds (run);
CREATE INDEX open_holds on holds (id) where status = 'open';
CREATE INDEX run_files_by_run on run_files (run);
CREATE INDEX audit_by_pipeline on audit (pipeline, id);
CREATE INDEX audit_by_run on audit (run);
CREATE INDEX audit_by_time on audit (at);
CREATE INDEX notices_by_parent on notices (parent);
CREATE INDEX notices_by_run on notices (run);
CREATE INDEX notices_by_hold on notices (hold);
CREATE INDEX problems_by_notice on problems (notice);
CREATE INDEX outbox_pending on outbox (transport, next_at) where pending;
CREATE TRIGGER audit_no_update before update on audit
begin select raise(abort, 'the audit trail only grows'); end;
CREATE TRIGGER audit_no_delete before delete on audit
begin select raise(abort, 'the audit trail only grows'); end;
CREATE INDEX pending_batches on batches (pipeline, batch) where pending;
CREATE INDEX arrivals_by_time on arrivals (pipeline, at);
CREATE INDEX alarms_by_notice on alarms (notice);
CREATE INDEX alarms_to_check on alarms (pipeline, check_at) where not ended
;
CREATE INDEX credentials_by_member on credentials (kind, member);
CREATE INDEX credentials_by_expiry on credentials (expires_at);
CREATE UNIQUE INDEX tokens_by_name on credentials (name) where name is not null
;
CREATE INDEX open_forms_by_age on open_forms (opened_at)
;
CREATE INDEX ledger_by_destination on ledger (destination, id);
CREATE INDEX ledger_by_address on ledger (address, id);
CREATE INDEX ledger_by_run on ledger (run);
CREATE INDEX ledger_to_undo on ledger (id) where state = 'withdrawing';
CREATE INDEX control_history_by_pipeline on control_history (pipeline);
CREATE INDEX runs_by_period on runs (pipeline, period);
CREATE INDEX runs_of_period on runs (period);
CREATE INDEX runs_by_delivery on runs (pipeline, delivered);
CREATE INDEX runs_by_delivered_rows on runs (pipeline, delivered_rows);
CREATE INDEX runs_by_reading on runs (pipeline, source_rows, reading);
CREATE INDEX runs_by_data on runs (data);
CREATE INDEX runs_by_data_rows on runs (data_rows);
CREATE INDEX steps_by_entry on steps (entry) where entry is not null;
CREATE INDEX batches_to_reread on batches (pipeline, reread_at) where reread_at is not null;
CREATE INDEX suspensions_by_pipeline on suspensions (pipeline, since);
CREATE INDEX item_notices_by_notice on item_notices (notice);
CREATE INDEX sign_in_requests_by_digest on sign_in_requests (digest)
;
CREATE INDEX acceptances_by_step on acceptances (pipeline, step);
CREATE INDEX acceptances_by_run on acceptances (run);
CREATE INDEX open_quarantines on quarantines (pipeline, step) where not closed;
CREATE INDEX steps_by_quarantine on steps (quarantine_id) where quarantine_id is not null
;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',5);
INSERT INTO "sqlite_sequence" VALUES('ledger',2);
COMMIT;
PRAGMA user_version = 2;
