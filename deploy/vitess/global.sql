-- The unsharded keyspace: the set-up, types, jobs, bans, logins and the feed of events.
-- Hosts are not ready while it is down.
-- host/store/src/engines/mod.rs says what each table holds.

CREATE TABLE `user` (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  username VARCHAR(128) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_setup (
  id INT NOT NULL PRIMARY KEY,
  deployment BIGINT NOT NULL,
  seed BIGINT NOT NULL,
  partitionCount INT NOT NULL,
  ack VARCHAR(16) NOT NULL,
  redisName TEXT NOT NULL,
  draining INT NOT NULL DEFAULT 0,
  switches INT NOT NULL DEFAULT 0,
  adopted INT NOT NULL DEFAULT 0
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_cursor (
  id INT NOT NULL PRIMARY KEY,
  latestEpoch BIGINT NOT NULL DEFAULT 0,
  epoch BIGINT NOT NULL DEFAULT 0,
  seq BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB;

CREATE TABLE thumbup_dead_letter (
  partitionId INT NOT NULL,
  epoch BIGINT NOT NULL,
  seq BIGINT NOT NULL,
  payload LONGTEXT NOT NULL,
  PRIMARY KEY (partitionId, epoch, seq)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_pulse (
  id INT NOT NULL PRIMARY KEY,
  beats BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE thumbup_hot (
  id INT NOT NULL PRIMARY KEY,
  posts TEXT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_login (
  hash CHAR(64) NOT NULL PRIMARY KEY,
  userId BIGINT NOT NULL,
  expires BIGINT NOT NULL,
  KEY thumbup_login_user (userId),
  KEY thumbup_login_expiry (expires)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_type (
  name VARBINARY(32) NOT NULL PRIMARY KEY,
  definition TEXT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_counter (
  id INT NOT NULL PRIMARY KEY,
  used BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE thumbup_text_rule (
  name VARBINARY(1700) NOT NULL PRIMARY KEY,
  kind VARCHAR(8) NOT NULL,
  untilMs BIGINT NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_import (
  id BIGINT NOT NULL PRIMARY KEY,
  anchor INT NOT NULL,
  rowCount INT NOT NULL,
  digest BIGINT NOT NULL,
  KEY thumbup_import_anchor (anchor)
) ENGINE = InnoDB;

CREATE TABLE thumbup_event (
  seq BIGINT NOT NULL PRIMARY KEY,
  timeMs BIGINT NOT NULL,
  action TINYINT NOT NULL,
  total BIGINT NOT NULL,
  target VARBINARY(800) NOT NULL,
  kind VARBINARY(128) NOT NULL,
  userId VARBINARY(255) NOT NULL,
  KEY thumbup_event_user (userId)
) ENGINE = InnoDB;

CREATE TABLE thumbup_sink (
  name VARBINARY(32) NOT NULL PRIMARY KEY,
  position BIGINT NOT NULL,
  holder BIGINT NOT NULL,
  leaseMs BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE thumbup_setting (
  name VARCHAR(32) NOT NULL,
  value VARCHAR(128) NOT NULL,
  PRIMARY KEY (name, value)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_log (
  seq BIGINT NOT NULL PRIMARY KEY,
  previous BIGINT NOT NULL,
  entry MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE thumbup_job (
  id VARBINARY(32) NOT NULL PRIMARY KEY,
  kind TINYINT NOT NULL,
  subject MEDIUMBLOB NOT NULL,
  startedMs BIGINT NOT NULL,
  dueMs BIGINT NOT NULL,
  doneMs BIGINT NOT NULL,
  KEY thumbup_job_start (kind, startedMs),
  KEY thumbup_job_due (dueMs),
  KEY thumbup_job_done (doneMs)
) ENGINE = InnoDB;

CREATE TABLE thumbup_restriction (
  digest VARBINARY(32) NOT NULL PRIMARY KEY,
  name VARBINARY(800) NOT NULL,
  state TINYINT NOT NULL,
  version BIGINT NOT NULL,
  liftedMs BIGINT NOT NULL,
  KEY thumbup_restriction_version (version),
  KEY thumbup_restriction_lifted (liftedMs)
) ENGINE = InnoDB;

CREATE TABLE thumbup_migration (
  version INT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

-- The pending rows whose events are in the feed, until they are seen to be gone from their shards.
CREATE TABLE thumbup_published (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  tokens MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;
