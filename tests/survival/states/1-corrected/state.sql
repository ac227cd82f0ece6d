BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'gatepost','first_tables','2026-12-31 19:51:17.420773+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'feeds','first_tables','2026-12-31 19:51:17.422145+00:00');
INSERT INTO "_sqlite_migrations" VALUES(3,'access','credentials','2026-12-31 19:51:17.422972+00:00');
INSERT INTO "_sqlite_migrations" VALUES(4,'drafts','first_tables','2026-12-31 19:51:17.423652+00:00');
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
INSERT INTO "audit" VALUES(1,'2026-12-31T19:51:17.426901+00:00',NULL,'operator','terminal','run','fees',1,NULL,'batch 2026-12-29','212b8c070a341a9f249a0209ea424ec1acd2389dd339ccf7df4b160bd6412f79');
INSERT INTO "audit" VALUES(2,'2026-12-31T19:51:17.916346+00:00',NULL,NULL,'gatepost','publish','fees',1,NULL,'1 row to out/fees.xlsx','212b8c070a341a9f249a0209ea424ec1acd2389dd339ccf7df4b160bd6412f79');
INSERT INTO "audit" VALUES(3,'2026-12-31T19:51:17.940628+00:00',NULL,NULL,'gatepost','send','fees',1,NULL,'1 row to reports@bank.example by email','212b8c070a341a9f249a0209ea424ec1acd2389dd339ccf7df4b160bd6412f79');
INSERT INTO "audit" VALUES(4,'2026-12-31T19:51:19.502895+00:00',NULL,'operator','terminal','run','fees',2,NULL,'batch 2026-12-29','0362a66ef5c95e7aa2a036f097a9e3edce87113f96d2aeb441056b1b2359c5e0');
INSERT INTO "audit" VALUES(5,'2026-12-31T19:51:19.969734+00:00',NULL,NULL,'gatepost','publish','fees',2,NULL,'1 row to out/fees.xlsx','0362a66ef5c95e7aa2a036f097a9e3edce87113f96d2aeb441056b1b2359c5e0');
INSERT INTO "audit" VALUES(6,'2026-12-31T19:51:19.994901+00:00',NULL,NULL,'gatepost','send','fees',2,NULL,'1 row to reports@bank.example by email','0362a66ef5c95e7aa2a036f097a9e3edce87113f96d2aeb441056b1b2359c5e0');
CREATE TABLE baselines (
    pipeline text not null,
    step text not null,
    run integer not null references runs,
    batch text not null,
    captured integer not null,
    summary text not null,
    primary key (pipeline, step, batch, captured)
) without rowid;
CREATE TABLE batches (
    pipeline text not null,
    batch text not null,
    files integer not null,
    lacks text not null,
    ready_at text,
    pending integer not null,
    error text,
    primary key (pipeline, batch)
) without rowid;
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
            notice integer,
            destination text,
            name text,
            pipelines text not null default '[]',
            created_at text not null,
            expires_at text not null
        );
CREATE TABLE destinations (
    location text primary key,
    batch text,
    captured integer not null,
    run integer not null references runs
);
INSERT INTO "destinations" VALUES('out/fees.xlsx','2026-12-29',2,2);
CREATE TABLE drafts (member text not null, pipeline text not null, changes text not null, primary key (member, pipeline));
CREATE TABLE edits (
    id integer primary key,
    pipeline text not null,
    edit text not null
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
);
CREATE TABLE last_good (
    file text primary key,
    text text not null,
    settings_text text not null
);
CREATE TABLE listings (
    pipeline text primary key,
    files text not null
);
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
INSERT INTO "notices" VALUES(1,'send','fees',1,2,NULL,NULL,'{"headline": "fees-2026-12-29.csv", "lines": [], "tone": "info", "attachment": ["fees-2026-12-29.csv", "b83dd32d06b8057d2d463f6215e38d7536cacefcf517db6dd02715a8a5dfe5d7"]}','{"recipients": [], "always_email": false, "stand_ins": [], "webhook": false, "addresses": ["reports@bank.example"]}',1,'2026-12-31T19:51:17.940222+00:00',NULL,NULL);
INSERT INTO "notices" VALUES(2,'send','fees',2,2,NULL,NULL,'{"headline": "fees-2026-12-29.csv", "lines": [], "tone": "info", "attachment": ["fees-2026-12-29.csv", "049ea5bccf28b41857fb1e052c26b4f0cd74e7aae796b6431d03bd2934af9a05"]}','{"recipients": [], "always_email": false, "stand_ins": [], "webhook": false, "addresses": ["reports@bank.example"]}',1,'2026-12-31T19:51:19.994463+00:00',NULL,NULL);
CREATE TABLE open_forms (key text primary key, member text not null, content text not null, opened_at text not null);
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
INSERT INTO "outbox" VALUES(1,'898f7307c7654eb5faf25ee9524256ed',1,'email','reports@bank.example',NULL,1,0,0,2,'2026-12-31T19:51:18.291068+00:00','2026-12-31T19:51:22.348864+00:00',0,'the mail server at 127.0.0.1:38399 cannot be reached',NULL,NULL);
INSERT INTO "outbox" VALUES(2,'6b70d7c60bf9edbd7fe938af17bbccd6',2,'email','reports@bank.example',NULL,1,0,0,1,'2026-12-31T19:51:20.348938+00:00','2026-12-31T19:51:21.352433+00:00',0,'the mail server at 127.0.0.1:38399 cannot be reached',NULL,NULL);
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
    since text not null,
    primary key (pipeline, topic)
);
CREATE TABLE run_files (
    file text not null,
    run integer not null references runs,
    primary key (file, run)
) without rowid;
INSERT INTO "run_files" VALUES('8023abd940d4b4b6cd4eda6b26513d3414fae416727bc227798ba0ac139250c3',1);
INSERT INTO "run_files" VALUES('b83dd32d06b8057d2d463f6215e38d7536cacefcf517db6dd02715a8a5dfe5d7',1);
INSERT INTO "run_files" VALUES('049ea5bccf28b41857fb1e052c26b4f0cd74e7aae796b6431d03bd2934af9a05',2);
INSERT INTO "run_files" VALUES('bffc806d5116dfaf47e743470c665730e14bb1f405d3eef390a90ade5d805551',2);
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
);
INSERT INTO "runs" VALUES(1,'fees','2026-12-29','succeeded',0,'Published to out/fees.xlsx. Queued for reports@bank.example by email.',NULL,'212b8c070a341a9f249a0209ea424ec1acd2389dd339ccf7df4b160bd6412f79','{"definition": {"source": "fees.csv", "steps": [{"name": "publish", "output": "out/fees.xlsx"}, {"name": "mail", "send": {"to": ["reports@bank.example"]}}]}, "parameters": {}, "zone": "UTC", "day": "2026-12-29", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "fees.csv", "digest": "b83dd32d06b8057d2d463f6215e38d7536cacefcf517db6dd02715a8a5dfe5d7", "size": 12}]}, "code": {}}',1,'{"source": {"file": "8023abd940d4b4b6cd4eda6b26513d3414fae416727bc227798ba0ac139250c3", "rows": 1, "columns": [{"name": "id", "kind": "integer"}, {"name": "fee", "kind": "integer"}], "spark": false}}','terminal',0,NULL,'[]',NULL,0,0,0,'2026-12-31T19:51:17.426200+00:00','2026-12-31T19:51:17.480400+00:00','2026-12-31T19:51:17.941317+00:00');
INSERT INTO "runs" VALUES(2,'fees','2026-12-29','succeeded',0,'Published to out/fees.xlsx. Queued for reports@bank.example by email.',NULL,'0362a66ef5c95e7aa2a036f097a9e3edce87113f96d2aeb441056b1b2359c5e0','{"definition": {"source": "fees.csv", "steps": [{"name": "publish", "output": "out/fees.xlsx"}, {"name": "mail", "send": {"to": ["reports@bank.example"]}}]}, "parameters": {}, "zone": "UTC", "day": "2026-12-29", "env": null, "overrides": {}, "other_source": null, "inputs": {"source": [{"name": "fees.csv", "digest": "049ea5bccf28b41857fb1e052c26b4f0cd74e7aae796b6431d03bd2934af9a05", "size": 12}]}, "code": {}}',2,'{"source": {"file": "bffc806d5116dfaf47e743470c665730e14bb1f405d3eef390a90ade5d805551", "rows": 1, "columns": [{"name": "id", "kind": "integer"}, {"name": "fee", "kind": "integer"}], "spark": false}}','terminal',0,NULL,'[]',NULL,0,0,0,'2026-12-31T19:51:19.502115+00:00','2026-12-31T19:51:19.557194+00:00','2026-12-31T19:51:19.995559+00:00');
CREATE TABLE schedules (
    pipeline text primary key,
    cron text not null,
    done_until text not null
);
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
    finished_at text,
    primary key (run, position)
) without rowid;
INSERT INTO "steps" VALUES(1,1,'publish','output','done',1,'64655b11c7023582f6fb65db7ed06b8dd069d363a4439f00ce66b82f85438be9','{"file": "8023abd940d4b4b6cd4eda6b26513d3414fae416727bc227798ba0ac139250c3", "rows": 1, "columns": [{"name": "id", "kind": "integer"}, {"name": "fee", "kind": "integer"}], "spark": false}','[]',0,NULL,NULL,'out/fees.xlsx','2026-12-31T19:51:17.916216+00:00');
INSERT INTO "steps" VALUES(1,2,'mail','send','done',1,'e2301b04da8ab650c66463991003544e3d7e6a1775271634e43f7859289f2d22','{"file": "8023abd940d4b4b6cd4eda6b26513d3414fae416727bc227798ba0ac139250c3", "rows": 1, "columns": [{"name": "id", "kind": "integer"}, {"name": "fee", "kind": "integer"}], "spark": false}','[]',0,NULL,NULL,'reports@bank.example by email','2026-12-31T19:51:17.940580+00:00');
INSERT INTO "steps" VALUES(2,1,'publish','output','done',1,'64655b11c7023582f6fb65db7ed06b8dd069d363a4439f00ce66b82f85438be9','{"file": "bffc806d5116dfaf47e743470c665730e14bb1f405d3eef390a90ade5d805551", "rows": 1, "columns": [{"name": "id", "kind": "integer"}, {"name": "fee", "kind": "integer"}], "spark": false}','[]',0,NULL,NULL,'out/fees.xlsx','2026-12-31T19:51:19.969614+00:00');
INSERT INTO "steps" VALUES(2,2,'mail','send','done',1,'e2301b04da8ab650c66463991003544e3d7e6a1775271634e43f7859289f2d22','{"file": "bffc806d5116dfaf47e743470c665730e14bb1f405d3eef390a90ade5d805551", "rows": 1, "columns": [{"name": "id", "kind": "integer"}, {"name": "fee", "kind": "integer"}], "spark": false}','[]',0,NULL,NULL,'reports@bank.example by email','2026-12-31T19:51:19.994855+00:00');
CREATE TABLE votes (
    hold integer not null references holds,
    member text not null,
    system_user text,
    at text not null,
    unique (hold, member)
);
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
CREATE TRIGGER audit_no_update before update on audit begin select raise(abort, 'the audit trail only grows'); end;
CREATE TRIGGER audit_no_delete before delete on audit begin select raise(abort, 'the audit trail only grows'); end;
CREATE INDEX pending_batches on batches (pipeline, batch) where pending;
CREATE INDEX arrivals_by_time on arrivals (pipeline, at);
CREATE INDEX alarms_by_notice on alarms (notice);
CREATE INDEX alarms_to_check on alarms (pipeline, check_at) where not ended
;
CREATE INDEX credentials_by_member on credentials (kind, member);
CREATE INDEX credentials_by_expiry on credentials (expires_at);
CREATE UNIQUE INDEX tokens_by_name on credentials (name) where name is not null;
CREATE INDEX open_forms_by_age on open_forms (opened_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
PRAGMA user_version = 1;
