-- The sharded keyspace. A target's rows in all of these tables are on one shard.
-- Hosts make the row ids, so no table needs a sequence.
-- Other programs may add and edit posts, but must leave reactions to ThumbUp.
--
-- Keep the limits of Vitess at their defaults or higher. There can be up to 256 shards.
-- Hosts need no restart for a Reshard, and can answer 503 while it switches the traffic.
--
-- What each kind of work costs:
--   A like: one transaction on the shard of its target. A batch is one for each shard that it touches.
--   A feed: one lookup for each target, and one for each pair of user and target.
--   A list of posts, or of the reactions of a user: one page from every shard.
--   An erasure, a ban or a merge of users: steps of 250 reactions, each of which asks every shard.
--   Trending: 256 summaries of 16 targets for each of about 120 spans of time.
--   A lock, a change of a type, and the start and end of those jobs: likes wait for an update of 256 rows.
--   Removing a kind, or making a type exclusive: a scan of all reactions while likes go on, and then
--   one of the newest while they wait.

CREATE TABLE blog (
  id BIGINT NOT NULL PRIMARY KEY,
  userId BIGINT NOT NULL,
  title VARCHAR(512) NULL,
  coverImg VARCHAR(1024) NULL,
  content TEXT NOT NULL,
  thumbCount INT NOT NULL DEFAULT 0,
  createTime DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  updateTime DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  KEY thumbup_author (userId)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumb (
  id BIGINT NOT NULL PRIMARY KEY,
  userId BIGINT NOT NULL,
  blogId BIGINT NOT NULL,
  createTime DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  UNIQUE KEY idx_userId_blogId (userId, blogId),
  KEY thumbup_user_time (userId, createTime, id),
  KEY thumbup_post_time (blogId, createTime, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE thumbup_deleted (
  blogId BIGINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

CREATE TABLE thumbup_text_author (
  blogId BIGINT NOT NULL PRIMARY KEY,
  userId VARBINARY(255) NOT NULL,
  KEY thumbup_text_author_user (userId)
) ENGINE = InnoDB;

CREATE TABLE thumbup_target (
  name VARBINARY(288) NOT NULL PRIMARY KEY,
  id BIGINT NOT NULL,
  counts VARBINARY(1300) NOT NULL,
  UNIQUE KEY thumbup_target_id (id)
) ENGINE = InnoDB;

CREATE TABLE thumbup_reaction (
  id BIGINT NOT NULL PRIMARY KEY,
  target BIGINT NOT NULL,
  userId VARBINARY(255) NOT NULL,
  kind TINYINT NOT NULL,
  createTime BIGINT NOT NULL,
  type VARBINARY(32) NOT NULL DEFAULT '',
  UNIQUE KEY thumbup_pair (target, userId, kind),
  KEY thumbup_of_target (target, kind, createTime),
  KEY thumbup_of_user_type (userId, type, createTime, id, target, kind)
) ENGINE = InnoDB;

CREATE TABLE thumbup_hidden (
  id BIGINT NOT NULL PRIMARY KEY,
  target BIGINT NOT NULL,
  type VARBINARY(32) NOT NULL,
  userId VARBINARY(255) NOT NULL,
  kind TINYINT NOT NULL,
  createTime BIGINT NOT NULL,
  UNIQUE KEY thumbup_hidden_pair (target, userId, kind),
  KEY thumbup_hidden_user (userId, type, createTime)
) ENGINE = InnoDB;

-- The rest belong to a slot: one of 256 parts of the keyspace, by the first byte of a keyspace id.

CREATE TABLE thumbup_barrier (
  slot TINYINT UNSIGNED NOT NULL PRIMARY KEY,
  stamp BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB;

-- The id is each shard's own. It only keeps a target's rows in order.
CREATE TABLE thumbup_pending (
  id BIGINT NOT NULL AUTO_INCREMENT,
  target BIGINT NOT NULL,
  logged BIGINT NOT NULL,
  payload MEDIUMBLOB NOT NULL,
  slot TINYINT UNSIGNED NOT NULL,
  token BIGINT NOT NULL,
  PRIMARY KEY (id, token),
  KEY thumbup_pending_token (token)
) ENGINE = InnoDB;

CREATE TABLE thumbup_trend_log (
  id BIGINT NOT NULL PRIMARY KEY,
  logged BIGINT NOT NULL,
  size INT NOT NULL,
  deltas MEDIUMBLOB NOT NULL,
  slot TINYINT UNSIGNED NOT NULL
) ENGINE = InnoDB;

CREATE TABLE thumbup_trend (
  type VARBINARY(32) NOT NULL,
  kind TINYINT NOT NULL,
  width INT NOT NULL,
  start BIGINT NOT NULL,
  expires BIGINT NOT NULL,
  summary MEDIUMBLOB NOT NULL,
  slot TINYINT UNSIGNED NOT NULL,
  PRIMARY KEY (type, kind, width, start, slot),
  KEY thumbup_trend_expiry (expires)
) ENGINE = InnoDB;

CREATE TABLE thumbup_fold (
  slot TINYINT UNSIGNED NOT NULL PRIMARY KEY
) ENGINE = InnoDB;
