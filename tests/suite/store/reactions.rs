//! Applying changes, and reading them back.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use itertools::{Itertools, iproduct};
use thumbup_store::Presence::{Absent, Deleted, Live};
use thumbup_store::{
    About, Action, Answer, Bookmark, Change, Counts, Declaration, Error, EventKind, Extent, Kind,
    Kinds, MAX_WHOLE, Mode, Question, Reaction, Tally, Target, User,
};
use thumbup_tests::{Database, Engine};

use super::fixture::{Fixture, like, likes, now_ms, post};
use super::targets::{change, declare, target};

on_every_engine!(
    seeded_batches_match_a_model,
    batches_without_posts_give_the_models_replies_events_and_trends,
    a_user_with_many_rows_hides_no_other_users,
    hosts_that_create_the_same_targets_never_deadlock,
    each_of_a_users_changes_in_one_batch_is_counted_in_its_own_reply,
    batches_at_once_keep_counts_equal_to_rows,
    a_missing_post_or_another_mode_stores_nothing,
    pages_are_in_order_of_time_with_no_gap,
    an_audit_finds_and_mends_a_wrong_count,
);

/// A collation would take some of these for the same.
const TWINS: [&str; 9] = ["e", "E", "é", "e ", "e\u{301}", "👍", "👎", "'; -- ?\\", "0"];

fn any_change(rng: &mut fastrand::Rng, users: i64) -> Change {
    let by = match rng.u8(..3) {
        0 => (i64::MAX - rng.i64(0..=users)).to_string(),
        1 => format!("user {}", rng.i64(0..=users)),
        _ => rng.choice(TWINS).unwrap().into(),
    };
    let (twin, on) = (rng.choice(TWINS).unwrap(), rng.u8(..3) > 0);
    let (of, kinds, action) = match rng.u8(..3) {
        0 => (format!("post:{}", rng.u8(1..=3)), 1, Action::On),
        1 => (format!("vote:{twin}"), 2, Action::Only),
        _ => (format!("emoji:{twin}"), 3, Action::On),
    };
    change(&by, &of, rng.usize(..kinds), if on { action } else { Action::Off })
}

async fn declare_both(it: &Fixture) {
    declare(it, "vote", &["up", "down"], true).await.unwrap();
    declare(it, "emoji", &["👍", "👎", "🎉"], false).await.unwrap();
}

async fn ask(
    it: &Fixture,
    asked: impl Iterator<Item = (&User, Vec<Target>)>,
    extent: Extent,
) -> Vec<Answer> {
    let about = |(user, targets): (&User, _)| Some(About { user: user.clone(), targets, extent });
    let questions =
        asked.map(|it| Question { counted: Vec::new(), about: about(it) }).collect_vec();
    it.store.read(&questions).await.unwrap()
}

async fn a_user_with_many_rows_hides_no_other_users(it: Fixture) {
    declare_both(&it).await;
    let sizes = [("a", 1), ("b", 5_000), ("c", MAX_WHOLE), ("d", MAX_WHOLE + 1), ("e", 2)];
    let rows = sizes.iter().flat_map(|&(by, size)| {
        (0..size).map(move |id| change(by, &format!("vote:{id}"), 0, Action::Only))
    });
    it.store.apply(&it.mode, &rows.collect_vec(), &[]).await.unwrap();
    let users = sizes.map(|(by, _)| by.parse::<User>().unwrap());
    let feed = ["vote:0", "vote:1", "vote:256", "vote:x"].map(target);
    for extent in [Extent::Usual, Extent::Whole, Extent::Usual, Extent::Whole] {
        let answers = ask(&it, users.iter().map(|user| (user, feed.to_vec())), extent).await;
        let whole = answers.iter().map(|answer| answer.is_whole).collect_vec();
        let is_tried = extent == Extent::Whole && !it.store.is_sharded();
        assert_eq!(whole, sizes.map(|(_, size)| is_tried && size <= MAX_WHOLE));
        let liked = answers.iter().map(|it| {
            feed.iter()
                .filter_map(|of| it.own.get(of))
                .filter(|own| own.kinds != Kinds::NONE)
                .count()
        });
        assert_eq!(liked.collect_vec(), [1, 3, 2, 3, 2]);
    }
}

async fn hosts_that_create_the_same_targets_never_deadlock(it: Fixture) {
    declare_both(&it).await;
    // Each batch is a window of the same list, so it has new targets and some that another has just made.
    join_all((0..4).map(async |host| {
        for round in 0..15 {
            let (first, by) = (20 * round + 7 * host, format!("{host} {round}"));
            let ids = (first..first + 40).map(|id| format!("vote:{}", id * 7_919 % 1_009));
            let changes = ids.map(|of| change(&by, &of, 0, Action::Only)).collect_vec();
            it.store.apply(&it.mode, &changes, &[]).await.unwrap();
        }
    }))
    .await;
    assert_eq!(it.database.number("SELECT COUNT(*) FROM thumbup_reaction").await, 4 * 15 * 40);
    assert_eq!(it.database.deadlocks().await, 0);
}

#[tokio::test]
async fn on_mysql_a_new_target_never_takes_over_one_with_the_same_number() {
    let it = Fixture::new(Database::start(Engine::Mysql).await).await;
    declare_both(&it).await;
    let same = "CREATE TRIGGER same BEFORE INSERT ON thumbup_target FOR EACH ROW SET NEW.id = -5";
    it.database.query(same).await;
    let vote =
        async |by, of| it.store.apply(&it.mode, &[change(by, of, 0, Action::Only)], &[]).await;
    vote("ann", "vote:a").await.unwrap();
    assert!(matches!(vote("bo", "vote:b").await, Err(Error::Conflict(_))));
    assert_eq!(
        it.database.query("SELECT name, counts FROM thumbup_target").await,
        [["vote:a", "1"]]
    );
}

#[tokio::test]
async fn a_blind_write_that_is_held_up_does_not_commit_by_itself() {
    let it = Fixture::new(Database::start(Engine::Postgres).await).await;
    declare_both(&it).await;
    let receipts = async |user| {
        it.store.apply(&it.mode, &[change(user, "vote:a", 0, Action::Only)], &[]).await.unwrap();
        it.database.number("SELECT COUNT(*) FROM thumbup_pending WHERE payload LIKE '[%'").await
    };
    assert_eq!([receipts("ann").await, receipts("bo").await], [0, 1]);
    let other = it.database.postgres().connect().await;
    other.batch_execute("BEGIN; LOCK TABLE thumbup.thumbup_setup").await.unwrap();
    let (late, ended) =
        tokio::join!(receipts("cy"), other.batch_execute("SELECT pg_sleep(1.5); END"));
    ended.unwrap();
    assert_eq!((late, receipts("di").await), (1, 2));
}

async fn seeded_batches_match_a_model(it: Fixture) {
    declare_both(&it).await;
    let (mut rng, mut model) =
        (fastrand::Rng::with_seed(1), BTreeMap::<(User, Target), Kinds>::new());

    // The largest batch is longer than one statement's list.
    for size in [0, 1, 5, 50, 6_000, 50] {
        let changes = (0..size).map(|_| any_change(&mut rng, size)).collect_vec();
        let asked = changes.iter().map(|it| (it.user.clone(), it.target.clone())).collect_vec();
        let expected = changes.iter().zip(&asked).map(|(change, pair)| {
            let held = model.entry(pair.clone()).or_default();
            let before = std::mem::replace(held, held.after(change.action, change.kind));
            (before != *held, *held)
        });
        let expected = expected.collect_vec();
        let committed = it.store.apply(&it.mode, &changes, &[]).await.unwrap();
        for (target, counts) in &committed.counts {
            let mut true_counts = Counts::default();
            let held = model.iter().filter(|((_, of), _)| of == target);
            held.for_each(|(_, kinds)| true_counts.shift(Kinds::NONE, *kinds));
            assert_eq!(*counts, true_counts, "{target}");
        }
        let outcomes = committed.outcomes.into_iter().map(|outcome| outcome.unwrap().live());
        let outcomes = outcomes.map(|it| it.map(|it| (it.changed, it.kinds)).unwrap_or_default());
        assert_eq!(outcomes.collect_vec(), expected);

        // The second read of each knows who has many rows.
        for extent in [Extent::Usual, Extent::Usual, Extent::Counted] {
            let each = asked.iter().map(|(by, of)| (by, vec![of.clone()]));
            for (pair, mut answer) in asked.iter().zip_eq(ask(&it, each, extent).await) {
                let own = answer.own.remove(&pair.1).unwrap_or_default();
                assert_eq!(own.kinds, model[pair]);
                if own.kinds != Kinds::NONE || extent == Extent::Counted {
                    assert_eq!(own.counts.as_ref(), committed.counts.get(&pair.1));
                }
            }
        }
    }

    model.retain(|_, kinds| *kinds != Kinds::NONE);
    let users = model.keys().map(|pair| pair.0.clone()).dedup().chain(["nobody".parse().unwrap()]);
    let users = users.collect_vec();
    // Shards answer only for the targets that are named.
    let named = model.keys().filter(|_| it.store.is_sharded()).cloned().into_group_map();
    let each = users.iter().map(|user| (user, named.get(user).cloned().unwrap_or_default()));
    let answers = ask(&it, each, Extent::Whole).await;
    assert!(answers.iter().all(|answer| answer.is_whole != it.store.is_sharded()));
    let read = users.iter().zip_eq(answers).flat_map(|(by, answer)| {
        answer.own.into_iter().map(|(of, own)| ((by.clone(), of), own.kinds))
    });
    assert_eq!(BTreeMap::from_iter(read), model);
    let thumbs = model.keys().filter_map(|(by, of)| by.number().zip(of.post())).collect_vec();
    let users = thumbs.iter().map(|like| like.0).dedup().collect_vec();
    assert_eq!(it.store.likes_of(&users).await.unwrap(), thumbs.iter().copied().collect());
    assert_eq!(it.store.likes_after(Some(thumbs[0])).await.unwrap(), thumbs[1..]);
}

/// On PostgreSQL these are blind writes.
async fn batches_without_posts_give_the_models_replies_events_and_trends(it: Fixture) {
    declare_both(&it).await;
    let with_events = Declaration { events: Some(true), ..Declaration::default() };
    for name in ["vote", "emoji"] {
        it.store.put_type(&it.mode, name, &with_events).await.unwrap().unwrap();
    }
    let (mut rng, mut model) =
        (fastrand::Rng::with_seed(3), BTreeMap::<(Target, User), Kinds>::new());
    let counts_of = |model: &BTreeMap<(Target, User), Kinds>, target: &Target| {
        let (mut counts, own) = (Counts::default(), model.iter().filter(|it| it.0.0 == *target));
        own.for_each(|(_, kinds)| counts.shift(Kinds::NONE, *kinds));
        counts
    };
    for size in [1, 2, 3, 10, 40, 600].repeat(6) {
        let changes = std::iter::repeat_with(|| any_change(&mut rng, 1));
        let changes = changes.filter(|it| it.target.post().is_none()).take(size);
        let changes = changes.map(|it| Change { unix_ms: now_ms(), ..it }).collect_vec();
        let committed = it.store.apply(&it.mode, &changes, &[]).await.unwrap();
        for (change, outcome) in changes.iter().zip_eq(committed.outcomes) {
            let held = model.entry((change.target.clone(), change.user.clone())).or_default();
            let before = std::mem::replace(held, held.after(change.action, change.kind));
            let written = outcome.unwrap().live().unwrap();
            assert_eq!((written.changed, written.kinds), (before != *held, *held));
        }
        for Change { target, .. } in &changes {
            assert_eq!(committed.counts[target], counts_of(&model, target), "{target}");
        }
    }
    model.retain(|_, kinds| *kinds != Kinds::NONE);
    let targets = model.keys().map(|it| &it.0).dedup().collect_vec();
    let rows = it.database.number("SELECT COUNT(*) FROM thumbup_target").await;
    assert_eq!((rows, it.database.miscounted().await), (targets.len() as i64, 0));
    let receipts = "SELECT COUNT(*) FROM thumbup_pending WHERE payload LIKE '[%'";
    assert_eq!(it.database.number(receipts).await > 25, it.store.engine_name() == "postgres");

    while it.store.fold_trends(&it.mode).await.unwrap() {}
    let (types, mut replayed) = (it.store.types().await.unwrap(), BTreeMap::<_, Kinds>::new());
    for event in it.store.events(None, 10_000).await.unwrap().unwrap().events {
        let EventKind::Reaction { added, target, kind, user, count } = event.what else {
            panic!("{event:?}")
        };
        let of = types.iter().find(|it| it.name == target.type_name()).unwrap();
        let (kind, action) =
            (of.kind(&kind).unwrap(), if added { Action::On } else { Action::Off });
        let held = replayed.entry((target.clone(), user)).or_default();
        assert_ne!(std::mem::replace(held, held.after(action, kind)).has(kind), added);
        assert_eq!(count, counts_of(&replayed, &target).get(kind));
    }
    replayed.retain(|_, kinds| *kinds != Kinds::NONE);
    assert_eq!(replayed, model);
    let trending = it.store.trending("emoji", Kinds::from_iter([Kind::LIKE]), 3_600).await.unwrap();
    let emoji = targets.into_iter().filter(|it| it.type_name() == "emoji");
    let likes = emoji.map(|it| (it.clone(), counts_of(&model, it).likes())).filter(|it| it.1 > 0);
    assert_eq!(BTreeMap::from_iter(trending.leaders), likes.collect());
}

async fn each_of_a_users_changes_in_one_batch_is_counted_in_its_own_reply(it: Fixture) {
    declare_both(&it).await;
    let votes = [("ann", 0), ("bob", 0), ("ann", 1)];
    let votes = votes.map(|(by, kind)| change(by, "vote:a", kind, Action::Only));
    let outcomes = it.store.apply(&it.mode, &votes, &[]).await.unwrap().outcomes;
    let counts = outcomes.into_iter().map(|it| it.unwrap().live().unwrap().counts);
    let counts = counts.map(|it| (it.get(votes[0].kind), it.get(votes[2].kind)));
    assert_eq!(counts.collect_vec(), [(2, 0), (1, 1), (1, 1)]);
}

async fn tallies(it: &Fixture) -> Vec<Tally> {
    let (mut all, mut next) = (Vec::new(), Some(-i64::MAX));
    while let Some(after) = next {
        let page;
        (page, next) = it.store.tallies(after).await.unwrap();
        all.extend(page);
    }
    all
}

async fn batches_at_once_keep_counts_equal_to_rows(it: Fixture) {
    declare_both(&it).await;
    join_all((0..6).map(async |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..5 {
            let likes = [0; 40].map(|_| any_change(&mut rng, 10));
            it.store.apply(&it.mode, &likes, &[]).await.unwrap();
        }
    }))
    .await;
    let all = tallies(&it).await;
    assert_eq!(all.len(), 3 + 2 * TWINS.len());
    for Tally { stored, rows } in all {
        assert!(rows.kinds() != Kinds::NONE && stored.unwrap().1 == rows);
    }
}

async fn a_missing_post_or_another_mode_stores_nothing(it: Fixture) {
    it.store.delete_post(&it.mode, post(2)).await.unwrap();
    let likes = [like(7, 2, true), like(7, 4, true)];
    let outcomes = it.store.apply(&it.mode, &likes, &[]).await.unwrap().outcomes;
    assert_eq!(outcomes.into_iter().map(Result::unwrap).collect_vec(), [Deleted, Absent]);
    let other = Mode { journal: false, ..it.mode.clone() };
    assert!(matches!(it.store.apply(&other, &[like(7, 1, true)], &[]).await, Err(Error::Setup(_))));
    assert_eq!(it.database.rows().await, 0);
}

async fn pages_are_in_order_of_time_with_no_gap(it: Fixture) {
    declare_both(&it).await;
    let mut rng = fastrand::Rng::with_seed(2);
    let users = (1..=20).flat_map(|n| [n.to_string(), format!("u{n}")]).collect_vec();
    let wanted = iproduct!(
        &users,
        [("post:1", 0), ("post:2", 0), ("emoji:a", 0), ("emoji:a", 2), ("vote:a", 1)]
    );
    let changes = wanted.map(|(by, (of, kind))| {
        let change = change(by, of, kind, Action::On);
        // Many share a time, but none with a row of the other table.
        let offset = if by.starts_with('u') || !of.starts_with("post") { 500 } else { 0 };
        Change { unix_ms: change.unix_ms + 1_000 * rng.i64(0..6) + offset, ..change }
    });
    let changes = changes.collect_vec();
    it.store.apply(&it.mode, &changes, &[]).await.unwrap();
    let all = changes.into_iter().map(|Change { user, target, kind, unix_ms, .. }| Reaction {
        user,
        target,
        kind,
        unix_ms,
    });
    let all = all.sorted_by_key(|it| it.unix_ms).rev().collect_vec();
    let only =
        |keep: &dyn Fn(&Reaction) -> bool| all.iter().filter(|it| keep(it)).cloned().collect_vec();

    for (of, kind) in [("post:1", 0), ("emoji:a", 2), ("emoji:a", 1), ("emoji:b", 0)] {
        let (of, kind) = (target(of), Kind::at(kind).unwrap());
        let (mut listed, mut next) = (Vec::new(), Some(Bookmark::FIRST));
        while let Some(from) = next {
            let from = from.to_string().parse().unwrap();
            let page = it.store.page_of_target(&of, kind, (from, 7)).await.unwrap();
            listed.extend(page.items);
            next = page.next;
        }
        assert_eq!(listed, only(&|it| it.target == of && it.kind == kind));
    }
    for (by, name) in iproduct!(["3", "u3"], [None, Some("post"), Some("emoji"), Some("emoj")]) {
        let by: User = by.parse().unwrap();
        let (mut listed, mut next) = (Vec::new(), Some(Bookmark::FIRST));
        while let Some(from) = next {
            let page = it.store.page_of_user(&by, name, (from, 1)).await.unwrap();
            listed.extend(page.items);
            next = page.next;
        }
        let mut expected =
            only(&|it| it.user == by && name.is_none_or(|name| name == it.target.type_name()));
        assert!(listed.is_sorted_by_key(|it| -it.unix_ms));
        // Two shards have no order within one moment.
        for list in [&mut listed, &mut expected].into_iter().filter(|_| it.store.is_sharded()) {
            list.sort_by_key(|it| (it.target.clone(), it.kind));
        }
        assert_eq!(listed, expected);
    }
    let asked = ["emoji:a", "emoji:b", "post:2", "post:3"].map(target);
    for (of, recent) in asked.iter().zip_eq(it.store.recent(&asked, 9).await.unwrap()) {
        assert_eq!(recent, only(&|it| it.target == *of).into_iter().take(9).collect_vec());
    }
}

async fn an_audit_finds_and_mends_a_wrong_count(it: Fixture) {
    declare_both(&it).await;
    let changes = (0..600).map(|n| change("ann", &format!("vote:{n}"), 1, Action::Only));
    let changes = changes.chain([change("ann", "post:1", 0, Action::On)]).collect_vec();
    it.store.apply(&it.mode, &changes, &[]).await.unwrap();
    it.database
        .query(match it.store.is_sharded() {
            true => "INSERT INTO thumb (id, userId, blogId) VALUES (1, 7, 1), (2, 8, 1), (3, 7, 9)",
            false => "INSERT INTO thumb (userId, blogId) VALUES (7, 1), (8, 1), (7, 9)",
        })
        .await;
    it.database.query("UPDATE thumbup_target SET counts = '4,x' WHERE name = 'vote:7'").await;
    let all = tallies(&it).await;
    let wrong =
        all.iter().filter(|it| it.stored.as_ref().is_none_or(|(_, counts)| *counts != it.rows));
    let wrong = wrong.map(|it| {
        (it.stored.as_ref().map(|(of, counts)| format!("{of} {}", counts)), it.rows.to_string())
    });
    let expected = [(Some("vote:7 4"), "0,1"), (Some("post:1 1"), "3"), (None, "1")];
    assert_eq!(
        wrong.collect_vec(),
        expected.map(|(stored, rows)| (stored.map(Into::into), rows.into()))
    );
    assert_eq!(all.len(), 604);

    assert_eq!(it.store.live_posts([1, 9].map(post).into_iter()).await.unwrap(), [post(1)].into());
    let mended = it.store.recount(&["post:1", "vote:7"].map(target)).await.unwrap();
    assert_eq!(
        (&mended[&target("post:1")], mended[&target("vote:7")].to_string()),
        (&likes(1, 3).1, "0,1".into())
    );
    assert_eq!(it.count(1).await, Live(3));
}
