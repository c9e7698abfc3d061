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
(70,7,'Größe 👍','a.png','Text',3,'2027-01-01 00:11:34','2027-01-01 00:11:34');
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
) ENGINE=InnoDB AUTO_INCREMENT=6 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumb` VALUES
(2,7,70,'2027-01-01 00:11:35'),
(5,8,70,'2027-01-01 00:11:43');
CREATE TABLE `thumbup_counter` (
  `id` int(11) NOT NULL,
  `used` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_counter` VALUES
(1,115120786974657),
(2,2),
(3,0),
(4,1798762303889002);
CREATE TABLE `thumbup_cursor` (
  `id` int(11) NOT NULL,
  `latestEpoch` bigint(20) NOT NULL DEFAULT 0,
  `epoch` bigint(20) NOT NULL DEFAULT 0,
  `seq` bigint(20) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_cursor` VALUES
(0,0,0,0),
(1,0,0,0),
(2,0,0,0),
(3,0,0,0),
(4,0,0,0),
(5,0,0,0),
(6,0,0,0),
(7,0,0,0),
(8,0,0,0),
(9,0,0,0),
(10,0,0,0),
(11,0,0,0),
(12,0,0,0),
(13,0,0,0),
(14,0,0,0),
(15,0,0,0);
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
('cc182a329e581e144a2e74e60ca8c1ee','',1798762296824,9223372036854775807,1798762301808);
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
(1798762295676001,1798762295667,1,1,'vote:cafe','up','ana'),
(1798762295835001,1798762295830,1,2,'vote:cafe','up','Ana'),
(1798762295997001,1798762295990,1,1,'vote:caf%C3%A9','down','aná'),
(1798762296485001,1798762296476,1,1,'vote:gone','up','ana'),
(1798762296819001,1798762296819,2,0,'vote:gone','',''),
(1798762299811001,1798762299808,3,0,'','','left'),
(1798762303889001,1798762303886,0,1,'vote:cafe','up','ana'),
(1798762303889002,1798762303886,1,1,'vote:cafe','down','ana');
CREATE TABLE `thumbup_hot` (
  `id` int(11) NOT NULL,
  `posts` text NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `thumbup_hot` VALUES
(1,'70 emoji:a%2Fb%20%F0%9F%98%80 71 vote:cafe');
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
('088245de8c28a0e408662d05a8dc50bbb9e95688c4d71abbbb8a80e0e6fdb4d6',-6847299611585555557,1798848701),
('323c745c56cc70cc29cc7ea3cbd77184',0,9223372036854775807);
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
(1,0);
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
) ENGINE=InnoDB AUTO_INCREMENT=13 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_reaction` VALUES
(3,-115120786922945,'Ana',0,1798762295830),
(4,-115120786943489,'aná',1,1798762295990),
(5,-115120786953921,'7',0,1798762296152),
(6,-115120786964353,'ana',0,1798762296314),
(9,-115120786953921,'guest:03f52a81669606ae7b97299faabc6482',0,1798762296805),
(10,70,'aná',0,1798762303882),
(11,-115120786922945,'ana',1,1798762303886),
(12,-115120786953921,'7',1,1798762303891);
CREATE TABLE `thumbup_retired` (
  `id` bigint(20) NOT NULL,
  `name` varbinary(288) NOT NULL,
  `purged` int(11) NOT NULL DEFAULT 0,
  PRIMARY KEY (`id`),
  KEY `thumbup_retired_unpurged` (`purged`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_retired` VALUES
(-115120786974657,'vote:gone',1);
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
(1,211359042594688465,8732509189952532360,16,'database','(upgraded; needs a newer thumbup) ',0,0,0);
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
('diary:d1',-115120786964353,'1'),
('emoji:a/b 😀',-115120786953921,'2,1'),
('vote:cafe',-115120786922945,'1,1'),
('vote:café',-115120786943489,'0,1');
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
('diary',0,5,1798762295,1798762960,'0 -115120786964353,1,1'),
('diary',0,30,1798762290,1798765980,'0 -115120786964353,1,1'),
('diary',0,180,1798762140,1798783980,'0 -115120786964353,1,1'),
('diary',0,900,1798761600,1798870560,'0 -115120786964353,1,1'),
('diary',0,5400,1798761600,1799415060,'0 -115120786964353,1,1'),
('diary',0,21600,1798761600,1801375260,'0 -115120786964353,1,1'),
('emoji',0,5,1798762295,1798762960,'0 -115120786953921,2,2'),
('emoji',0,30,1798762290,1798765980,'0 -115120786953921,2,2'),
('emoji',0,180,1798762140,1798783980,'0 -115120786953921,2,2'),
('emoji',0,900,1798761600,1798870560,'0 -115120786953921,2,2'),
('emoji',0,5400,1798761600,1799415060,'0 -115120786953921,2,2'),
('emoji',0,21600,1798761600,1801375260,'0 -115120786953921,2,2'),
('post',0,5,1798762295,1798762960,'0 70,3,3'),
('post',0,30,1798762290,1798765980,'0 70,3,3'),
('post',0,180,1798762140,1798783980,'0 70,3,3'),
('post',0,900,1798761600,1798870560,'0 70,3,3'),
('post',0,5400,1798761600,1799415060,'0 70,3,3'),
('post',0,21600,1798761600,1801375260,'0 70,3,3'),
('vote',0,5,1798762295,1798762960,'0 -115120786922945,2,2'),
('vote',0,30,1798762290,1798765980,'0 -115120786922945,2,2'),
('vote',0,180,1798762140,1798783980,'0 -115120786922945,2,2'),
('vote',0,900,1798761600,1798870560,'0 -115120786922945,2,2'),
('vote',0,5400,1798761600,1799415060,'0 -115120786922945,2,2'),
('vote',0,21600,1798761600,1801375260,'0 -115120786922945,2,2'),
('vote',1,5,1798762295,1798762960,'0 -115120786943489,1,1'),
('vote',1,30,1798762290,1798765980,'0 -115120786943489,1,1'),
('vote',1,180,1798762140,1798783980,'0 -115120786943489,1,1'),
('vote',1,900,1798761600,1798870560,'0 -115120786943489,1,1'),
('vote',1,5400,1798761600,1799415060,'0 -115120786943489,1,1'),
('vote',1,21600,1798761600,1801375260,'0 -115120786943489,1,1');
CREATE TABLE `thumbup_trend_log` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `logged` bigint(20) NOT NULL,
  `size` int(11) NOT NULL,
  `deltas` mediumblob NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=22 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `thumbup_trend_log` VALUES
(16,1798762303,1,'post 70 0 1798762303 1\n'),
(17,1798762303,1,'post 70 0 1798762295 -1\n'),
(18,1798762303,1,'post 70 0 1798762295 -1\n'),
(19,1798762303,1,'post 70 0 1798762303 1\n'),
(20,1798762303,2,'vote -115120786922945 1 1798762303 1\nvote -115120786922945 0 1798762295 -1\n'),
(21,1798762303,1,'emoji -115120786953921 1 1798762303 1\n');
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
