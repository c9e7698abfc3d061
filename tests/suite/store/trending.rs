//! Rankings, against what the test itself has counted.

use std::cmp::Reverse;
use std::collections::HashMap;

use futures_util::future::join;
use itertools::Itertools;
use thumbup_store::{Action, Change, Declaration, Kind, Kinds, Location, Stage, Store, Target};
use thumbup_tests::{Database, run};

use super::fixture::{Fixture, like, now_ms};

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;

on_every_engine!(
    each_window_ranks_the_reactions_made_in_it,
    a_burst_just_before_the_window_hides_nothing_in_it,
    the_leaders_of_a_crowded_window_are_found_and_counted,
);

async fn fold(it: &Fixture) {
    // Two hosts that fold at once must count nothing twice.
    let fold = async || while it.store.fold_trends(&it.mode).await.unwrap() {};
    join(fold(), fold()).await;
    assert_eq!(it.database.number("SELECT COUNT(*) FROM thumbup_trend_log").await, 0);
}

async fn ranking(store: &Store, name: &str, window: i64) -> Vec<(String, i64)> {
    let kinds = Kinds::from_iter([Kind::LIKE]);
    let trending = store.trending(name, kinds, window).await.unwrap();
    assert!(!trending.is_late);
    trending.leaders.into_iter().map(|(target, count)| (target.id().into(), count)).collect()
}

fn aged(change: Change, seconds: i64) -> Change {
    Change { unix_ms: now_ms() - seconds * 1_000, ..change }
}

async fn a_burst_just_before_the_window_hides_nothing_in_it(it: Fixture) {
    it.database.insert_posts(10..110).await;
    let burst = (10..110).cartesian_product(1..=20);
    let burst = burst.map(|(post, user)| aged(like(user, post, true), 30 * DAY + 2));
    let changes = burst.chain([aged(like(1, 1, true), HOUR)]).collect_vec();
    it.store.apply(&it.mode, &changes, &[]).await.unwrap();
    fold(&it).await;
    assert_eq!(ranking(&it.store, "post", 30 * DAY).await, [("1".into(), 1)]);
}

async fn each_window_ranks_the_reactions_made_in_it(it: Fixture) {
    // Around each edge, in the same bucket wherever that is wide enough.
    let ages =
        [0, HOUR - 100, HOUR + 5, DAY - 200, DAY + 5, 30 * DAY - 200, 30 * DAY + 5, 400 * DAY];
    let likes = (1..).zip(ages).map(|(user, age)| aged(like(user, 1, true), age));
    // Five a second for two hours, which is too many to count the rows.
    let viral = (0..36_000).map(|index| aged(like(index + 1, 2, true), 2 * HOUR + index / 5));
    for changes in likes.chain(viral).collect_vec().chunks(2_000) {
        it.store.apply(&it.mode, changes, &[]).await.unwrap();
    }
    fold(&it).await;
    let one = |count| ("1".to_owned(), count);
    assert_eq!(ranking(&it.store, "post", HOUR).await, [one(2)]);
    assert_eq!(ranking(&it.store, "post", DAY).await, [("2".into(), 36_000), one(4)]);
    assert_eq!(ranking(&it.store, "post", 30 * DAY).await, [("2".into(), 36_000), one(6)]);
    let rows_since = async |seconds: i64| {
        let since = now_ms() / 1_000 - seconds;
        let time = match *it.database {
            Database::Sqlite(_) => format!("datetime({since}, 'unixepoch')"),
            Database::Mysql(_) | Database::Vitess(_) => format!("FROM_UNIXTIME({since})"),
            Database::Postgres(_) => format!("to_timestamp({since})"),
        };
        it.database
            .number(&format!(
                "SELECT COUNT(*) FROM thumb WHERE blogId = 2 AND createTime >= {time}"
            ))
            .await
    };
    let (most, counted) =
        (rows_since(3 * HOUR).await, ranking(&it.store, "post", 3 * HOUR).await[0].1);
    assert!((rows_since(3 * HOUR).await..=most).contains(&counted), "{counted} of {most}");

    let unlikes = (1..=1_500).map(|user| aged(like(user, 2, false), 0)).collect_vec();
    it.store.apply(&it.mode, &unlikes, &[]).await.unwrap();
    fold(&it).await;
    assert_eq!(ranking(&it.store, "post", DAY).await[0], ("2".into(), 34_500));
}

async fn the_leaders_of_a_crowded_window_are_found_and_counted(it: Fixture) {
    it.store.put_type(&it.mode, "page", &Declaration::default()).await.unwrap().unwrap();
    let target = |id: u32| Target::new("page", &format!("{id:06}")).unwrap();
    let (mut rng, mut standing) = (fastrand::Rng::with_seed(1), Vec::<Change>::new());
    for round in 0..8 {
        let mut changes = Vec::new();
        for user in round * 2_000 + 1..=(round + 1) * 2_000 {
            if rng.u8(..5) == 0 && !standing.is_empty() {
                let old = standing.swap_remove(rng.usize(..standing.len()));
                changes.push(aged(Change { action: Action::Off, ..old }, 0));
            } else {
                let target = target(100_000_f64.powf(rng.f64()) as u32);
                standing.push(aged(Change { target, ..like(user, 1, true) }, 0));
                changes.extend(standing.last().cloned());
            }
        }
        it.store.apply(&it.mode, &changes, &[]).await.unwrap();
        fold(&it).await;
    }
    let overflowed = "SELECT COUNT(*) FROM thumbup_trend WHERE summary NOT LIKE '0 %'";
    assert!(it.database.number(overflowed).await > 0);
    let truth = |standing: &[Change]| {
        let counts: HashMap<String, _> = standing.iter().counts_by(|it| it.target.id().into());
        let counts = counts.into_iter().map(|(id, count)| (id, count as i64));
        counts.sorted_by_key(|(id, count)| (Reverse(*count), id.clone())).take(50).collect_vec()
    };
    assert_eq!(ranking(&it.store, "page", DAY).await[..50], truth(&standing));

    // So many deleted leaders would crowd out every finalist, if their counts stayed.
    let deleted = (1..=210).map(target).collect_vec();
    for target in &deleted {
        it.store.delete_targets(&it.mode, std::slice::from_ref(target)).await.unwrap();
    }
    it.purge().await;
    fold(&it).await;
    standing.retain(|it| !deleted.contains(&it.target));
    assert_eq!(ranking(&it.store, "page", DAY).await[..3], truth(&standing)[..3]);
}

#[tokio::test]
async fn likes_from_before_the_upgrade_are_ranked() {
    let database = crate::stored::load_sqlite("format-1.sqlite");
    let store = Store::open(Location::url(&database.url()), true, 4).await.unwrap();
    let Stage::Earlier(earlier) = store.stage().await.unwrap() else { panic!("not format 1") };
    let mode = earlier.setup.mode.clone();
    database.query("DELETE FROM thumb").await;
    let users = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)";
    database.query(&format!("{users} INSERT INTO thumb (userId, blogId) SELECT i, 1 FROM n")).await;

    let upgrade = async || run("upgrade", [format!("--database={}", database.url())]).await;
    assert!(upgrade().await.status.success());
    store.apply(&mode, &[aged(like(70_000, 1, true), 0)], &[]).await.unwrap();
    assert!(store.fold_trends(&mode).await.unwrap());
    assert!(store.trending("post", Kinds::from_iter([Kind::LIKE]), HOUR).await.unwrap().is_late);
    assert!(upgrade().await.status.success());
    while store.fold_trends(&mode).await.unwrap() {}
    assert_eq!(ranking(&store, "post", HOUR).await, [("1".into(), 60_001)]);
}
