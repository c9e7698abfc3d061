-- Format 3. The first comment of ../mod.rs says what each table holds.

CREATE TABLE thumbup_setting (
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (name, value)
);

-- A new database has no set-up and no logins yet, so only a migrated one gets these rows.
INSERT INTO thumbup_setting SELECT 'user_ids', 'numeric' FROM thumbup_setup;
INSERT INTO thumbup_setting SELECT 'login_salt', deployment || '.' || switches FROM thumbup_setup;
INSERT INTO thumbup_setting SELECT 'signing_key', TRIM(hash) FROM thumbup_login WHERE userId = 0;
DELETE FROM thumbup_login WHERE userId = 0;

CREATE TABLE thumbup_pending (
    id      INTEGER PRIMARY KEY,
    target  INTEGER NOT NULL,
    logged  INTEGER NOT NULL,
    payload TEXT NOT NULL
);

CREATE TABLE thumbup_removal (
    id         INTEGER PRIMARY KEY,
    target     INTEGER NOT NULL,
    logged     INTEGER NOT NULL,
    userDigest INTEGER NOT NULL
);
CREATE INDEX thumbup_removal_user ON thumbup_removal (userDigest);

CREATE TABLE thumbup_text_author (
  blogId INTEGER PRIMARY KEY,
  userId TEXT NOT NULL
);
CREATE INDEX thumbup_text_author_user ON thumbup_text_author (userId);

CREATE TABLE thumbup_log (
    seq      INTEGER PRIMARY KEY,
    previous INTEGER NOT NULL,
    entry    TEXT NOT NULL
);

CREATE TABLE thumbup_job (
    id        TEXT NOT NULL PRIMARY KEY,
    kind      INTEGER NOT NULL,
    subject   TEXT NOT NULL,
    startedMs INTEGER NOT NULL,
    dueMs     INTEGER NOT NULL,
    doneMs    INTEGER NOT NULL
);
CREATE INDEX thumbup_job_start ON thumbup_job (kind, startedMs);
CREATE INDEX thumbup_job_due ON thumbup_job (dueMs);
CREATE INDEX thumbup_job_done ON thumbup_job (doneMs);

CREATE TABLE thumbup_restriction (
    digest   TEXT NOT NULL PRIMARY KEY,
    name     TEXT NOT NULL,
    state    INTEGER NOT NULL,
    version  INTEGER NOT NULL,
    liftedMs INTEGER NOT NULL
);
CREATE INDEX thumbup_restriction_version ON thumbup_restriction (version);
CREATE INDEX thumbup_restriction_lifted ON thumbup_restriction (liftedMs);

CREATE TABLE thumbup_hidden (
    id         INTEGER PRIMARY KEY,
    target     INTEGER NOT NULL,
    type       TEXT NOT NULL,
    userId     TEXT NOT NULL,
    kind       INTEGER NOT NULL,
    createTime INTEGER NOT NULL
);
CREATE UNIQUE INDEX thumbup_hidden_pair ON thumbup_hidden (target, userId, kind);
CREATE INDEX thumbup_hidden_user ON thumbup_hidden (userId, type, createTime);

INSERT INTO thumbup_job SELECT digest, 0, userId, cutoffMs, dueMs, doneMs FROM thumbup_erasure;
INSERT INTO thumbup_job
SELECT blogId, 1, 'post', 0, 0, 9223372036854775807 FROM thumbup_deleted WHERE purged = 0
UNION ALL
SELECT id, 1, substr(name, 1, instr(name, ':') - 1), 0, 0, 9223372036854775807
FROM thumbup_retired WHERE purged = 0;
INSERT INTO thumbup_text_rule SELECT * FROM thumbup_rule;
DROP TABLE thumbup_erasure;
DROP TABLE thumbup_edit;
DROP TABLE thumbup_new_rows;
DROP TABLE thumbup_rule;
DROP INDEX thumbup_unpurged;
ALTER TABLE thumbup_deleted DROP COLUMN purged;
DELETE FROM thumbup_target
WHERE counts = '0' AND NOT EXISTS (SELECT 1 FROM thumbup_reaction WHERE target = thumbup_target.id);

DROP INDEX thumbup_of_user;
ALTER TABLE thumbup_reaction ADD COLUMN type TEXT NOT NULL DEFAULT '';
INSERT INTO thumbup_counter SELECT 20, COALESCE(MAX(id), 0) FROM thumbup_reaction;

-- It is a prefix of thumbup_post_time.
DROP INDEX IF EXISTS thumbup_likers;
