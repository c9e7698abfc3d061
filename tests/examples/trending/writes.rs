//! The store's transactions with the log and the folding, against the same without. A reaction older
//! than the longest window is not logged, which is how they are switched off. There is no HTTP here to
//! dilute the difference.

use std::time::{Duration, Instant};

use itertools::Itertools;
use thumbup_store::{Action, Change, Kind, PostId, Store, UserId};
use thumbup_tests::Database;

use crate::databases::{MODE, POSTS, mysql, set_up, store};

const ROUNDS: usize = 7;
/// As often as a host folds.
const ROUND: Duration = Duration::from_secs(2);
/// The two sides take turns this often, so that both meet the same noise.
const TURN: Duration = Duration::from_millis(50);

struct Side {
    age_ms: i64,
    likes: usize,
    time: Duration,
}

async fn round(store: &Store, (batch, posts): (usize, i64), user: &mut i64) -> [f64; 2] {
    let side = |age_ms| Side { age_ms, likes: 0, time: Duration::ZERO };
    let mut sides = [side(40 * 86_400_000), side(0)];
    while sides[1].time < ROUND {
        for side in &mut sides {
            let start = Instant::now();
            while start.elapsed() < TURN {
                let now_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
                let like = |_| {
                    *user += 1;
                    Change {
                        user: UserId::new(*user * 2_654_435_761 % (1 << 32) + 1).unwrap().into(),
                        target: PostId::new(fastrand::i64(1..=posts)).unwrap().into(),
                        kind: Kind::LIKE,
                        action: Action::On,
                        unix_ms: now_ms - side.age_ms,
                    }
                };
                store.apply(&MODE, &(0..batch).map(like).collect_vec(), &[]).await.unwrap();
                side.likes += batch;
            }
            side.time += start.elapsed();
        }
    }
    let start = Instant::now();
    while store.fold_trends(&MODE).await.unwrap() {}
    sides[1].time += start.elapsed();
    sides.map(|side| side.likes as f64 / side.time.as_secs_f64())
}

pub async fn run() {
    println!("| Database | Likes in a transaction | Posts | Without, a second | With | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, database) in [("MariaDB", mysql().await), ("SQLite", Database::sqlite())] {
        let (store, mut user) = (store(&database).await, 0);
        set_up(&store).await;
        for load @ (batch, posts) in [(1, POSTS), (256, 1), (256, POSTS)] {
            let mut rounds = Vec::new();
            for _ in 0..ROUNDS {
                let [without, with] = round(&store, load, &mut user).await;
                rounds.push((with / without, without, with));
            }
            rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ((low, ..), (ratio, without, with), (high, ..)) =
                (rounds[0], rounds[ROUNDS / 2], rounds[ROUNDS - 1]);
            println!(
                "| {name} | {batch} | {posts} | {without:.0} | {with:.0} | {ratio:.2} ({low:.2} to {high:.2}) |"
            );
        }
    }
}
