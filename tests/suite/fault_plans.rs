use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use thumbup_tests::Engine::{Postgres, Sqlite, Vitess};
use thumbup_tests::Topology::{Cluster, Sentinel, Standalone};
use thumbup_tests::faults::{Fault, Plan};
use thumbup_tests::thumbup;

async fn survives(plan: Plan, faults: Option<&[Fault]>) {
    let report = plan.run(faults.unwrap_or(&plan.every_fault()), 500).await.unwrap();
    assert!(report.checked_exactly > report.checked_in_doubt, "{report:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_journal_survives_every_fault() {
    survives(Plan { events: true, ..Plan::new(1, Some(Standalone), true) }, None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn database_acks_survive_every_fault() {
    survives(Plan { events: true, ..Plan::new(2, Some(Standalone), false) }, None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_survives_every_fault_with_the_journal() {
    let plan = Plan { engine: Postgres, events: true, ..Plan::new(11, Some(Standalone), true) };
    survives(plan, None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_survives_every_fault_behind_pgbouncer() {
    let plan = Plan { engine: Postgres, events: true, pooler: true, ..Plan::new(12, None, false) };
    survives(plan, None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_survives_every_fault_in_both_modes() {
    survives(Plan { engine: Sqlite, ..Plan::new(3, None, false) }, None).await;
    survives(Plan { engine: Sqlite, ..Plan::new(4, Some(Standalone), true) }, None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_vitess_shards_may_fail_move_and_split() {
    use Fault::*;
    let faults = [KillShard, CommitOnOneShard, KillMergeOfTargets, Reparent, Reshard];
    survives(Plan { engine: Vitess, events: true, ..Plan::new(13, None, false) }, Some(&faults))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failover_under_sentinel_loses_nothing_that_was_flushed() {
    let faults =
        [Fault::FailOverToLaggingReplica, Fault::KillHost, Fault::FailOverFromFrozenMaster];
    survives(Plan::new(5, Some(Sentinel), true), Some(&faults)).await;
    survives(Plan::new(6, Some(Sentinel), false), Some(&faults)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_may_lose_a_primary_and_move_slots() {
    use Fault::*;
    let faults = [
        MoveSlots,
        FailOverToLaggingReplica,
        FlushScripts,
        MoveSlots,
        FailOverFromFrozenMaster,
        CheckBesideTraffic,
    ];
    survives(Plan::new(7, Some(Cluster), true), Some(&faults)).await;
    survives(Plan::new(8, Some(Cluster), false), Some(&faults)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_sink_gets_the_feed_whatever_happens_to_it() {
    let plan = Plan { events: true, sinks: true, ..Plan::new(10, None, false) };
    survives(plan, Some(&Fault::OF_SINKS)).await;
}

/// A copy of the binary in which one piece of Lua or SQL has been replaced.
pub fn patched_binary(safeguard: &str, instead: &str) -> (TempDir, std::path::PathBuf) {
    let folder = TempDir::new().unwrap();
    let mut bytes = fs::read(thumbup(folder.path()).get_program()).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, safeguard).collect();
    assert!(!places.is_empty(), "the binary has no {safeguard:?}");
    for place in places {
        let padded = format!("{instead:0$}", safeguard.len());
        bytes[place..place + safeguard.len()].copy_from_slice(padded.as_bytes());
    }
    // Copied by another process: a file that this one has open for writing could not be run.
    let (draft, binary) = (folder.path().join("draft"), folder.path().join("thumbup"));
    fs::write(&draft, bytes).unwrap();
    assert!(std::process::Command::new("cp").args([&draft, &binary]).status().unwrap().success());
    fs::set_permissions(&binary, fs::Permissions::from_mode(0o700)).unwrap();
    (folder, binary)
}

async fn violations_without(safeguard: &str, instead: &str, faults: &[Fault]) -> String {
    let (_folder, binary) = patched_binary(safeguard, instead);
    let plan = Plan { binary: Some(binary), ..Plan::new(9, Some(Standalone), true) };
    plan.run(faults, 500).await.expect_err("the checker saw nothing wrong")
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_a_restart_of_redis_goes_unnoticed() {
    let faults = [Fault::RestartRedisFromOldFile; 3];
    let violations = violations_without("recorded[2] == replid", "recorded[2]", &faults).await;
    assert!(
        violations.contains("said changed") || violations.contains("acknowledged"),
        "{violations}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_a_load_does_not_wait_for_the_flush() {
    let safeguard = "(redis.call('ZSCORE', pending, 'u' .. user) or '0')";
    let violations = violations_without(safeguard, "'0'", &[Fault::RedisEvicts; 15]).await;
    assert!(
        ["said changed", "acknowledged", "read back", "answered", "change was due"]
            .iter()
            .any(|v| violations.contains(v)),
        "{violations}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_counts_are_not_adjusted() {
    let violations = violations_without("(thumbCount + (", "(0 + (", &[Fault::KillHost]).await;
    assert!(violations.contains("differs from its rows"), "{violations}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_a_wrong_count_stays_in_redis() {
    let safeguard = "'=' .. ARGV[i + 5], 'PX', ARGV[5]";
    let violations = violations_without(safeguard, "'=7', 'PX', 99000", &[Fault::KillHost]).await;
    assert!(violations.contains("after the change was due"), "{violations}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_a_switch_keeps_the_old_kind_in_redis() {
    let violations = violations_without("verb == '2' or", "", &[Fault::FlushScripts]).await;
    assert!(violations.contains("a reply has two exclusive kinds"), "{violations}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_the_tables_hold_two_exclusive_kinds() {
    let plan = Plan { engine: Sqlite, forgets_exclusive: true, ..Plan::new(9, None, false) };
    let violations = plan.run(&[Fault::KillHost], 500).await.unwrap_err();
    assert!(violations.contains("the tables hold two exclusive kinds"), "{violations}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_the_feed_skips_events() {
    let (_folder, binary) = patched_binary(" ORDER BY seq LIMIT ", " AND seq%99 LIMIT ");
    let plan =
        Plan { engine: Sqlite, events: true, binary: Some(binary), ..Plan::new(9, None, false) };
    let violations = plan.run(&[Fault::DeletePost], 500).await.unwrap_err();
    assert!(
        violations.contains("does not follow") || violations.contains("the feed differs"),
        "{violations}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_checker_fails_if_lifting_a_ban_loses_reactions() {
    let safeguard = "DELETE FROM thumbup_hidden WHERE id IN (";
    let violations =
        violations_without(safeguard, "DELETE FROM thumbup_hidden WHERE LEAST(", &[Fault::KillBan])
            .await;
    assert!(violations.contains("after a job"), "{violations}");
}
