//! Which servers a run has, and which faults can happen to them.

use std::fmt;
use std::path::PathBuf;

use crate::{Engine, Topology};

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub engine: Engine,
    /// The hosts reach PostgreSQL through PgBouncer.
    pub pooler: bool,
    pub redis: Option<Topology>,
    pub journal: bool,
    /// Another `thumbup` than the one built from the source.
    pub binary: Option<PathBuf>,
    /// Leaves `exclusive` out of the votes' type, though the checker still expects it.
    pub forgets_exclusive: bool,
    /// Every type has events, and the checker folds the feed.
    pub events: bool,
    /// The events also go to a webhook, RabbitMQ and RocketMQ.
    pub sinks: bool,
}

impl Plan {
    pub fn new(seed: u64, redis: Option<Topology>, journal: bool) -> Self {
        Self {
            seed,
            engine: Engine::Mysql,
            pooler: false,
            redis,
            journal,
            binary: None,
            forgets_exclusive: false,
            events: false,
            sinks: false,
        }
    }

    /// Whether the hosts' URL names a second database server, for a failover.
    pub(super) fn lists_servers(&self) -> bool {
        self.engine == Engine::Postgres && !self.pooler
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let database = match self.engine {
            Engine::Sqlite => "SQLite",
            Engine::Mysql => "MySQL",
            Engine::Vitess => "Vitess",
            Engine::Postgres if self.pooler => "PostgreSQL through PgBouncer",
            Engine::Postgres => "PostgreSQL",
        };
        let redis = self.redis.map_or("no Redis".into(), |topology| format!("{topology:?}"));
        let ack = if self.journal { "journal" } else { "database" };
        let sinks = if self.sinks { ", sinks" } else { "" };
        write!(f, "{database}, {redis}, {ack}{sinks}, seed {}", self.seed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillHost,
    KillHostBeforeCommit,
    KillHostBeforeTrim,
    FreezeHostHoldingLocks,
    KillDatabase,
    FailOverDatabase,
    FailOverFromSilentDatabase,
    DatabaseAway { seconds: u64 },
    Deadlock,
    LoseCommitReply,
    SlowDatabase,
    FillJournal,
    RestartRedisWithAof,
    RestartRedisFromOldFile,
    WipeRedis,
    FlushScripts,
    RedisOutOfMemory,
    RedisEvicts,
    CutRedis,
    SlowRedis,
    LoseScriptReply,
    FailOverToLaggingReplica,
    FailOverFromFrozenMaster,
    MoveSlots,
    UndecodableEntry,
    DeletePost,
    StartMisconfiguredHost,
    CheckBesideTraffic,
    KillBan,
    KillMergeOfTargets,
    KillMergeOfUsers,
    KillRabbitMq,
    KillRocketMq,
    LoseConfirm,
    WebhookHangs,
    WebhookFails,
    WebhookIsSlow,
    KillSender,
    KillShard,
    FreezeShard,
    CommitOnOneShard,
    Reparent,
    Reshard,
}

impl Fault {
    pub const OF_SINKS: [Self; 7] = [
        Self::KillRabbitMq,
        Self::KillRocketMq,
        Self::LoseConfirm,
        Self::WebhookHangs,
        Self::WebhookFails,
        Self::WebhookIsSlow,
        Self::KillSender,
    ];

    pub const OF_SHARDS: [Self; 5] =
        [Self::KillShard, Self::FreezeShard, Self::CommitOnOneShard, Self::Reparent, Self::Reshard];

    /// Every fault that can happen under the plan.
    pub fn all_for(plan: &Plan) -> Vec<Self> {
        use Fault::*;
        let standalone = plan.redis == Some(Topology::Standalone);
        let has_server = plan.engine != Engine::Sqlite;
        let is_sharded = plan.engine == Engine::Vitess;
        let away = DatabaseAway { seconds: 2 };
        let groups: [(bool, &[Self]); 14] = [
            (plan.sinks, &Self::OF_SINKS),
            (true, &[KillHost, DeletePost, CheckBesideTraffic]),
            (true, &[KillBan, KillMergeOfTargets, KillMergeOfUsers]),
            (has_server, &[KillHostBeforeCommit, FreezeHostHoldingLocks, KillDatabase, away]),
            (has_server, &[LoseCommitReply, SlowDatabase]),
            (has_server && !is_sharded, &[Deadlock, FailOverDatabase]),
            (is_sharded, &Self::OF_SHARDS),
            (plan.lists_servers(), &[FailOverFromSilentDatabase]),
            (plan.journal && has_server, &[FillJournal]),
            (
                plan.redis.is_some(),
                &[FlushScripts, RedisOutOfMemory, RedisEvicts, StartMisconfiguredHost],
            ),
            (
                standalone,
                &[RestartRedisWithAof, RestartRedisFromOldFile, WipeRedis, CutRedis, SlowRedis],
            ),
            (standalone && plan.journal, &[KillHostBeforeTrim, LoseScriptReply, UndecodableEntry]),
            (
                plan.redis.is_some() && !standalone,
                &[FailOverToLaggingReplica, FailOverFromFrozenMaster],
            ),
            (plan.redis == Some(Topology::Cluster), &[MoveSlots]),
        ];
        groups
            .iter()
            .filter(|(applies, _)| *applies)
            .flat_map(|(_, faults)| *faults)
            .copied()
            .collect()
    }
}
