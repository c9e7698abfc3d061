-- Format 3. The first comment of ../mod.rs says what each table holds.

CREATE TABLE IF NOT EXISTS thumbup_setting (
  name VARCHAR(32) NOT NULL,
  value VARCHAR(128) NOT NULL,
  PRIMARY KEY (name, value)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

-- A new database has no set-up and no logins yet, so only a migrated one gets these rows.
INSERT IGNORE INTO thumbup_setting SELECT 'user_ids', 'numeric' FROM thumbup_setup;
INSERT IGNORE INTO thumbup_setting SELECT 'login_salt', CONCAT(deployment, '.', switches) FROM thumbup_setup;
INSERT IGNORE INTO thumbup_setting SELECT 'signing_key', TRIM(hash) FROM thumbup_login WHERE userId = 0;
DELETE FROM thumbup_login WHERE userId = 0;

CREATE TABLE IF NOT EXISTS thumbup_text_author (
  blogId BIGINT NOT NULL PRIMARY KEY,
  userId VARBINARY(255) NOT NULL,
  KEY thumbup_text_author_user (userId)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS thumbup_pending (
    id      BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    target  BIGINT NOT NULL,
    logged  BIGINT NOT NULL,
    payload MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS thumbup_removal (
    id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    target     BIGINT NOT NULL,
    logged     BIGINT NOT NULL,
    userDigest BIGINT NOT NULL,
    KEY thumbup_removal_user (userDigest)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS thumbup_log (
    seq      BIGINT NOT NULL PRIMARY KEY,
    previous BIGINT NOT NULL,
    entry    MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS thumbup_job (
    id        VARBINARY(32) NOT NULL PRIMARY KEY,
    kind      TINYINT NOT NULL,
    subject   MEDIUMBLOB NOT NULL,
    startedMs BIGINT NOT NULL,
    dueMs     BIGINT NOT NULL,
    doneMs    BIGINT NOT NULL,
    KEY thumbup_job_start (kind, startedMs),
    KEY thumbup_job_due (dueMs),
    KEY thumbup_job_done (doneMs)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS thumbup_restriction (
    digest   VARBINARY(32) NOT NULL PRIMARY KEY,
    name     VARBINARY(800) NOT NULL,
    state    TINYINT NOT NULL,
    version  BIGINT NOT NULL,
    liftedMs BIGINT NOT NULL,
    KEY thumbup_restriction_version (version),
    KEY thumbup_restriction_lifted (liftedMs)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS thumbup_hidden (
    id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    target     BIGINT NOT NULL,
    type       VARBINARY(32) NOT NULL,
    userId     VARBINARY(255) NOT NULL,
    kind       TINYINT NOT NULL,
    createTime BIGINT NOT NULL,
    UNIQUE KEY thumbup_hidden_pair (target, userId, kind),
    KEY thumbup_hidden_user (userId, type, createTime)
) ENGINE = InnoDB;

-- if thumbup_erasure.digest
INSERT IGNORE INTO thumbup_job SELECT digest, 0, userId, cutoffMs, dueMs, doneMs FROM thumbup_erasure;
-- if thumbup_deleted.purged
INSERT IGNORE INTO thumbup_job
SELECT blogId, 1, 'post', 0, 0, 9223372036854775807 FROM thumbup_deleted WHERE purged = 0
UNION ALL
SELECT id, 1, SUBSTRING_INDEX(name, ':', 1), 0, 0, 9223372036854775807 FROM thumbup_retired WHERE purged = 0;
-- if thumbup_rule.name
INSERT IGNORE INTO thumbup_text_rule SELECT * FROM thumbup_rule;
DROP TABLE IF EXISTS thumbup_erasure, thumbup_edit, thumbup_new_rows, thumbup_rule;
-- if thumbup_deleted.purged
ALTER TABLE thumbup_deleted DROP COLUMN purged;
DELETE FROM thumbup_target
WHERE counts = '0' AND NOT EXISTS (SELECT 1 FROM thumbup_reaction WHERE target = thumbup_target.id);

ALTER TABLE thumbup_event MODIFY kind VARBINARY(128) NOT NULL;
DROP INDEX thumbup_of_user ON thumbup_reaction;
-- unless thumbup_reaction.type
ALTER TABLE thumbup_reaction ADD COLUMN type VARBINARY(32) NOT NULL DEFAULT '';
INSERT IGNORE INTO thumbup_counter SELECT 20, COALESCE(MAX(id), 0) FROM thumbup_reaction;

-- It is a prefix of thumbup_post_time.
SET lock_wait_timeout = 3;
DROP INDEX thumbup_likers ON thumb;
