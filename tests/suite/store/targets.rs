//! Types, and the life of a target.

use itertools::Itertools;

use thumbup_store::{
    Action, Change, Counts, Declaration, Entry, Error, Flushed, JournalSlice, Kind, LogEntry,
    Objection, Position, Readers, Refusal, Target, Type,
};

use super::fixture::{Fixture, like};

on_every_engine!(
    a_type_changes_unless_its_reactions_contradict,
    the_stored_type_overrules_a_host_that_is_behind,
    a_target_has_a_row_only_while_it_has_reactions,
    the_log_lists_each_new_target_once_and_shows_a_gap,
    a_switch_that_the_database_refuses_leaves_the_old_kind,
);

/// Takes `<type>:<id>`, unescaped.
pub fn target(name: &str) -> Target {
    let (type_name, id) = name.split_once(':').unwrap();
    Target::new(type_name, id).unwrap()
}

pub fn change(by: &str, of: &str, kind: usize, action: Action) -> Change {
    let (user, kind) = (by.parse().unwrap(), Kind::at(kind).unwrap());
    Change { user, target: target(of), kind, action, ..like(1, 1, true) }
}

pub async fn declare(
    it: &Fixture,
    name: &str,
    kinds: &[&str],
    exclusive: bool,
) -> Result<Type, Objection> {
    let kinds = Some(kinds.iter().map(ToString::to_string).collect());
    let given = Declaration { kinds, exclusive: Some(exclusive), ..Declaration::default() };
    it.store.put_type(&it.mode, name, &given).await.unwrap()
}

async fn apply(it: &Fixture, changes: &[Change]) {
    for outcome in it.store.apply(&it.mode, changes, &[]).await.unwrap().outcomes {
        outcome.unwrap();
    }
}

async fn counts(it: &Fixture, name: &str) -> Counts {
    it.store.counts(&[target(name)]).await.unwrap().remove(0).live().unwrap()
}

async fn flush(it: &Fixture, seq: i64, changes: &[Change]) -> Flushed {
    let entries = &[Entry { position: Position { epoch: 1, seq }, changes: Ok(changes.into()) }];
    let slice = JournalSlice { entries, trimmed: Position::default() };
    it.store.flush(&it.mode, &[(0, slice)].into(), true).await.unwrap()
}

async fn a_type_changes_unless_its_reactions_contradict(it: Fixture) {
    for name in ["a", "a-", "ab"] {
        declare(&it, name, &["x", "y", "z"], false).await.unwrap();
    }
    let both = |of| [change("ann", of, 0, Action::On), change("ann", of, 1, Action::On)];
    apply(&it, &[both("a:1"), both("a-:1"), both("ab:1")].concat()).await;
    assert!(
        matches!(declare(&it, "a", &["x"], false).await, Err(Objection::KindInUse { kind, user, id }) if [&kind, &user, &id] == ["y", "ann", "1"])
    );
    assert!(matches!(declare(&it, "a", &["x", "y"], true).await, Err(Objection::TwoKinds { .. })));
    apply(&it, &[change("ann", "a:1", 1, Action::Off)]).await;
    let changed = declare(&it, "a", &["new", "x"], true).await.unwrap();
    assert_eq!([changed.kind("x"), changed.kind("new")], [Kind::at(0), Kind::at(3)]);
    assert!(matches!(declare(&it, "post", &["x"], false).await, Err(Objection::Invalid(_))));

    let types = async || {
        it.store
            .types()
            .await
            .unwrap()
            .into_iter()
            .sorted_by_key(|it| it.name.clone())
            .collect_vec()
    };
    assert_eq!((&types().await[0], &types().await[3]), (&changed, &Type::post()));
    it.database.query("INSERT INTO thumbup_type VALUES ('post', '{'), ('b', '')").await;
    let readers = types().await.iter().map(|it| it.definition.read).collect_vec();
    assert_eq!(readers, [Readers::Anyone, Readers::Anyone, Readers::Anyone, Readers::Key]);
}

async fn the_stored_type_overrules_a_host_that_is_behind(it: Fixture) {
    declare(&it, "a", &["x", "y"], true).await.unwrap();
    let changes = [("ann", "a:1", 0), ("ann", "a:1", 1), ("bo", "a:1", 2), ("cy", "b:1", 0)];
    let flushed =
        flush(&it, 1, &changes.map(|(by, of, kind)| change(by, of, kind, Action::On))).await;
    assert_eq!(counts(&it, "a:1").await.to_string(), "0,1");
    assert!(matches!(flushed.refusals[..], [Error::Refused(Refusal::Undeclared, _)]));
    assert_eq!(flushed.users_to_reload.iter().unique().sorted().join(" "), "ann bo cy");
    assert_eq!(it.database.query("SELECT name FROM thumbup_target").await, [["a:1"]]);
}

async fn a_target_has_a_row_only_while_it_has_reactions(it: Fixture) {
    declare(&it, "a", &["x"], false).await.unwrap();
    let (on, off) =
        (|by, of| change(by, of, 0, Action::On), |by, of| change(by, of, 0, Action::Off));
    apply(&it, &[on("ann", "a:deleted"), on("ann", "a:emptied"), off("ann", "a:never")]).await;
    apply(&it, &[off("ann", "a:emptied"), on("bo", "a:brief"), off("bo", "a:brief")]).await;
    let stale = it.store.delete_targets(&it.mode, &[target("a:deleted")]).await.unwrap();
    assert_eq!(it.store.next_invalidation().await.unwrap().unwrap().edited, [target("a:deleted")]);
    it.store.finish_invalidation(&stale).await.unwrap();
    // It begins anew, whether or not its old rows are still there.
    apply(&it, &[on("cy", "a:deleted")]).await;
    assert_eq!(counts(&it, "a:deleted").await.to_string(), "1");
    it.purge().await;
    assert_eq!(it.database.query("SELECT userId FROM thumbup_reaction").await, [["cy"]]);

    apply(&it, &[off("cy", "a:deleted")]).await;
    it.store.sequence(&it.mode).await.unwrap();
    let dump = it.database.dump().await;
    assert_eq!(dump.iter().find(|(_, text)| text.contains("a:")), None);
}

async fn the_log_lists_each_new_target_once_and_shows_a_gap(it: Fixture) {
    declare(&it, "a", &["x"], false).await.unwrap();
    let start = it.store.backlog().await.unwrap().log_end;
    for (by, of) in [("ann", "a:1"), ("bo", "a:1"), ("bo", "a:2")] {
        apply(&it, &[change(by, of, 0, Action::On)]).await;
    }
    assert!(it.store.backlog().await.unwrap().needs_sequencer);
    let (first, second) = tokio::join!(it.store.sequence(&it.mode), it.store.sequence(&it.mode));
    first.and(second).unwrap();
    let digests = ["a:1", "a:2"].map(|name| target(name).digest());
    let changed = digests.iter().map(|&it| it as u32).sorted().collect();
    let new = LogEntry::Targets { new: digests.into(), changed };
    let backlog = it.store.backlog().await.unwrap();
    assert_eq!(it.store.log_after(start).await.unwrap(), Some(vec![(backlog.log_end, new)]));
    assert!(!backlog.needs_sequencer);
    it.database.query(&format!("DELETE FROM thumbup_log WHERE seq = {start}")).await;
    assert_eq!(it.store.log_after(0).await.unwrap(), None);
}

async fn a_switch_that_the_database_refuses_leaves_the_old_kind(it: Fixture) {
    declare(&it, "a", &["x", "y"], true).await.unwrap();
    apply(&it, &[change("ann", "a:1", 0, Action::Only), change("ann", "a:2", 1, Action::Only)])
        .await;
    it.database
        .query("CREATE UNIQUE INDEX each_kind_once ON thumbup_reaction (userId, kind)")
        .await;
    let changes = ["ann", "bo"].map(|by| change(by, "a:1", 1, Action::Only));
    let outcomes = it.store.apply(&it.mode, &changes, &[]).await.unwrap().outcomes;
    assert!(matches!(outcomes[..], [Err(Error::Refused(..)), Ok(_)]));
    assert_eq!(counts(&it, "a:1").await.to_string(), "1,1");
}
