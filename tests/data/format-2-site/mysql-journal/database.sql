CREATE TABLE `blog` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `userId` bigint(20) NOT NULL,
  `title` varchar(512) DEFAULT NULL,
  `coverImg` varchar(1024) DEFAULT NULL,
  `content` text NOT NULL,
  `thumbCount` int(11) NOT NULL DEFAULT 0,
  `createTime` datetime NOT NULL DEFAULT current_timestamp(),
  `updateTime` datetime NOT NULL DEFAULT current_timestamp() ON UPDATE current_timestamp(),
  PRIMARY KEY (`id`),
  KEY `thumbup_author` (`userId`)
) ENGINE=InnoDB AUTO_INCREMENT=72 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `blog` VALUES
(70,7,'Größe 👍','a.png','Text',3,'2027-01-01 00:11:45','2027-01-01 00:11:45');
CREATE TABLE `thumb` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `userId` bigint(20) NOT NULL,
  `blogId` bigint(20) NOT NULL,
  `createTime` datetime NOT NULL DEFAULT current_timestamp(),
  PRIMARY KEY (`id`),
  UNIQUE KEY `idx_userId_blogId` (`userId`,`blogId`),
  KEY `thumbup_likers` (`blogId`),
  KEY `thumbup_user_time` (`userId`,`createTime`,`id`),
  KEY `thumbup_post_time` (`blogId`,`createTime`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumb` VALUES
(2,7,70,'2027-01-01 00:11:45'),
(3,9,70,'2027-01-01 00:11:45');
CREATE TABLE `thumbup_counter` (
  `id` int(11) NOT NULL,
  `used` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_counter` VALUES
(1,115120787632513),
(2,2),
(3,0),
(4,1798762310049001);
CREATE TABLE `thumbup_cursor` (
  `id` int(11) NOT NULL,
  `latestEpoch` bigint(20) NOT NULL DEFAULT 0,
  `epoch` bigint(20) NOT NULL DEFAULT 0,
  `seq` bigint(20) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_cursor` VALUES
(0,1,1,1),
(1,1,1,0),
(2,1,1,0),
(3,1,1,4),
(4,1,1,0),
(5,1,1,4),
(6,1,1,0),
(7,1,1,0),
(8,1,1,1),
(9,1,1,0),
(10,1,1,0),
(11,1,1,0),
(12,1,1,1),
(13,1,1,0),
(14,1,1,1),
(15,1,1,0);
CREATE TABLE `thumbup_dead_letter` (
  `partitionId` int(11) NOT NULL,
  `epoch` bigint(20) NOT NULL,
  `seq` bigint(20) NOT NULL,
  `payload` longtext NOT NULL,
  PRIMARY KEY (`partitionId`,`epoch`,`seq`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
CREATE TABLE `thumbup_deleted` (
  `blogId` bigint(20) NOT NULL,
  `purged` int(11) NOT NULL DEFAULT 0,
  PRIMARY KEY (`blogId`),
  KEY `thumbup_unpurged` (`purged`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_deleted` VALUES
(71,1);
CREATE TABLE `thumbup_edit` (
  `blogId` bigint(20) NOT NULL,
  `token` bigint(20) NOT NULL,
  PRIMARY KEY (`blogId`,`token`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `thumbup_erasure` (
  `digest` varbinary(32) NOT NULL,
  `userId` varbinary(255) NOT NULL,
  `cutoffMs` bigint(20) NOT NULL,
  `dueMs` bigint(20) NOT NULL,
  `doneMs` bigint(20) NOT NULL,
  PRIMARY KEY (`digest`),
  KEY `thumbup_erasure_cutoff` (`cutoffMs`),
  KEY `thumbup_erasure_due` (`dueMs`),
  KEY `thumbup_erasure_done` (`doneMs`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_erasure` VALUES
('1fb4bda92be7026e5b5db81eadf4a413','',1798762307085,9223372036854775807,1798762312046);
CREATE TABLE `thumbup_event` (
  `seq` bigint(20) NOT NULL,
  `timeMs` bigint(20) NOT NULL,
  `action` tinyint(4) NOT NULL,
  `total` bigint(20) NOT NULL,
  `target` varbinary(800) NOT NULL,
  `kind` varbinary(64) NOT NULL,
  `userId` varbinary(255) NOT NULL,
  PRIMARY KEY (`seq`),
  KEY `thumbup_event_user` (`userId`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_event` VALUES
(1798762306032001,1798762305972,1,1,'vote:cafe','up','ana'),
(1798762306186001,1798762306129,1,2,'vote:cafe','up','Ana'),
(1798762306341001,1798762306284,1,1,'vote:caf%C3%A9','down','aná'),
(1798762306806001,1798762306757,1,1,'vote:gone','up','ana'),
(1798762307082001,1798762307082,2,0,'vote:gone','',''),
(1798762310049001,1798762310046,3,0,'','','left');
CREATE TABLE `thumbup_hot` (
  `id` int(11) NOT NULL,
  `posts` text NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
CREATE TABLE `thumbup_import` (
  `id` bigint(20) NOT NULL,
  `anchor` int(11) NOT NULL,
  `rowCount` int(11) NOT NULL,
  `digest` bigint(20) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `thumbup_import_anchor` (`anchor`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `thumbup_login` (
  `hash` char(64) NOT NULL,
  `userId` bigint(20) NOT NULL,
  `expires` bigint(20) NOT NULL,
  PRIMARY KEY (`hash`),
  KEY `thumbup_login_user` (`userId`),
  KEY `thumbup_login_expiry` (`expires`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumbup_login` VALUES
('a6ccbdf632599b9cb4a787c03f7c20ad',0,9223372036854775807);
CREATE TABLE `thumbup_migration` (
  `version` int(11) NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_migration` VALUES
(1),
(2);
CREATE TABLE `thumbup_new_rows` (
  `token` bigint(20) NOT NULL,
  `isLikes` int(11) NOT NULL,
  `afterId` bigint(20) NOT NULL,
  `lastId` bigint(20) NOT NULL,
  PRIMARY KEY (`token`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `thumbup_pulse` (
  `id` int(11) NOT NULL,
  `beats` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_pulse` VALUES
(1,18);
CREATE TABLE `thumbup_reaction` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `target` bigint(20) NOT NULL,
  `userId` varbinary(255) NOT NULL,
  `kind` tinyint(4) NOT NULL,
  `createTime` bigint(20) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `thumbup_pair` (`target`,`userId`,`kind`),
  KEY `thumbup_of_target` (`target`,`kind`,`createTime`),
  KEY `thumbup_of_user` (`userId`,`createTime`)
) ENGINE=InnoDB AUTO_INCREMENT=10 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_reaction` VALUES
(1,70,'ana',0,1798762305817),
(2,-115120787582337,'ana',0,1798762305972),
(3,-115120787582337,'Ana',0,1798762306129),
(4,-115120787602305,'aná',1,1798762306284),
(5,-115120787612417,'7',0,1798762306442),
(6,-115120787622529,'ana',0,1798762306601),
(9,-115120787612417,'guest:1e61a6324344dc6db865e59caa0e9ab1',0,1798762307070);
CREATE TABLE `thumbup_retired` (
  `id` bigint(20) NOT NULL,
  `name` varbinary(288) NOT NULL,
  `purged` int(11) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`),
  KEY `thumbup_retired_unpurged` (`purged`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_retired` VALUES
(-115120787632513,'vote:gone',1);
CREATE TABLE `thumbup_rule` (
  `name` varchar(64) NOT NULL,
  `kind` varchar(8) NOT NULL,
  `untilMs` bigint(20) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumbup_rule` VALUES
('post:4','bar',9223372036854775807);
CREATE TABLE `thumbup_setup` (
  `id` int(11) NOT NULL,
  `deployment` bigint(20) NOT NULL,
  `seed` bigint(20) NOT NULL,
  `partitionCount` int(11) NOT NULL,
  `ack` varchar(16) NOT NULL,
  `redisName` text NOT NULL,
  `draining` int(11) NOT NULL DEFAULT 0,
  `switches` int(11) NOT NULL DEFAULT 0,
  `adopted` int(11) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumbup_setup` VALUES
(1,4787675826449418762,-5410974242248689169,16,'journal','(upgraded; needs a newer thumbup) cache thumb',0,0,0);
CREATE TABLE `thumbup_sink` (
  `name` varbinary(32) NOT NULL,
  `position` bigint(20) NOT NULL,
  `holder` bigint(20) NOT NULL,
  `leaseMs` bigint(20) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `thumbup_target` (
  `name` varbinary(288) NOT NULL,
  `id` bigint(20) NOT NULL,
  `counts` varbinary(1300) NOT NULL,
  PRIMARY KEY (`name`),
  UNIQUE KEY `thumbup_target_id` (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_target` VALUES
('diary:d1',-115120787622529,'1'),
('emoji:a/b 😀',-115120787612417,'2'),
('vote:cafe',-115120787582337,'2'),
('vote:café',-115120787602305,'0,1');
CREATE TABLE `thumbup_text_rule` (
  `name` varbinary(1700) NOT NULL,
  `kind` varchar(8) NOT NULL,
  `untilMs` bigint(20) NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci ROW_FORMAT=DYNAMIC;
INSERT INTO `thumbup_text_rule` VALUES
('vote:Cafe','bar',9223372036854775807);
CREATE TABLE `thumbup_trend` (
  `type` varbinary(32) NOT NULL,
  `kind` tinyint(4) NOT NULL,
  `width` int(11) NOT NULL,
  `start` bigint(20) NOT NULL,
  `expires` bigint(20) NOT NULL,
  `summary` mediumblob NOT NULL,
  PRIMARY KEY (`type`,`kind`,`width`,`start`),
  KEY `thumbup_trend_expiry` (`expires`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_trend` VALUES
('diary',0,5,1798762305,1798762970,'0 -115120787622529,1,1'),
('diary',0,30,1798762290,1798765980,'0 -115120787622529,1,1'),
('diary',0,180,1798762140,1798783980,'0 -115120787622529,1,1'),
('diary',0,900,1798761600,1798870560,'0 -115120787622529,1,1'),
('diary',0,5400,1798761600,1799415060,'0 -115120787622529,1,1'),
('diary',0,21600,1798761600,1801375260,'0 -115120787622529,1,1'),
('emoji',0,5,1798762305,1798762970,'0 -115120787612417,2,2'),
('emoji',0,30,1798762290,1798765980,'0 -115120787612417,2,2'),
('emoji',0,180,1798762140,1798783980,'0 -115120787612417,2,2'),
('emoji',0,900,1798761600,1798870560,'0 -115120787612417,2,2'),
('emoji',0,5400,1798761600,1799415060,'0 -115120787612417,2,2'),
('emoji',0,21600,1798761600,1801375260,'0 -115120787612417,2,2'),
('post',0,5,1798762305,1798762970,'0 70,3,3'),
('post',0,30,1798762290,1798765980,'0 70,3,3'),
('post',0,180,1798762140,1798783980,'0 70,3,3'),
('post',0,900,1798761600,1798870560,'0 70,3,3'),
('post',0,5400,1798761600,1799415060,'0 70,3,3'),
('post',0,21600,1798761600,1801375260,'0 70,3,3'),
('vote',0,5,1798762305,1798762970,'0 -115120787582337,2,2'),
('vote',0,30,1798762290,1798765980,'0 -115120787582337,2,2'),
('vote',0,180,1798762140,1798783980,'0 -115120787582337,2,2'),
('vote',0,900,1798761600,1798870560,'0 -115120787582337,2,2'),
('vote',0,5400,1798761600,1799415060,'0 -115120787582337,2,2'),
('vote',0,21600,1798761600,1801375260,'0 -115120787582337,2,2'),
('vote',1,5,1798762305,1798762970,'0 -115120787602305,1,1'),
('vote',1,30,1798762290,1798765980,'0 -115120787602305,1,1'),
('vote',1,180,1798762140,1798783980,'0 -115120787602305,1,1'),
('vote',1,900,1798761600,1798870560,'0 -115120787602305,1,1'),
('vote',1,5400,1798761600,1799415060,'0 -115120787602305,1,1'),
('vote',1,21600,1798761600,1801375260,'0 -115120787602305,1,1');
CREATE TABLE `thumbup_trend_log` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `logged` bigint(20) NOT NULL,
  `size` int(11) NOT NULL,
  `deltas` mediumblob NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=16 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `thumbup_type` (
  `name` varbinary(32) NOT NULL,
  `definition` text NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumbup_type` VALUES
('diary','{\"name\":\"diary\",\"kinds\":[\"like\"],\"exclusive\":false,\"read\":\"key\",\"guests\":false,\"events\":false,\"places\":[\"like\"]}'),
('emoji','{\"name\":\"emoji\",\"kinds\":[\"👍\",\"🎉\"],\"exclusive\":false,\"read\":\"anyone\",\"guests\":true,\"events\":false,\"places\":[\"👍\",\"🎉\"]}'),
('vote','{\"name\":\"vote\",\"kinds\":[\"up\",\"down\"],\"exclusive\":true,\"read\":\"anyone\",\"guests\":false,\"events\":true,\"places\":[\"up\",\"down\"]}');
CREATE TABLE `user` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `username` varchar(128) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
