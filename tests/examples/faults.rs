//! The fault suite at length. Prints Markdown, and fails if a promise is broken.
//!
//! `cargo run --release -p thumbup-tests --example faults -- [SEED] [PASSES] [LIKES_PER_FAULT]`

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use thumbup_tests::Engine::{Postgres, Sqlite, Vitess};
use thumbup_tests::Topology::{Cluster, Sentinel, Standalone};
use thumbup_tests::faults::{Fault, Plan};

/// A plan is mostly waiting, but more at once would starve each other on two cores.
const AT_ONCE: usize = 3;

#[tokio::main]
async fn main() {
    let argument =
        |index, default| std::env::args().nth(index).map_or(default, |n| n.parse().unwrap());
    let (seed, passes, between) = (argument(1, 1), argument(2, 2), argument(3, 4_000));
    let plans = [
        Plan { events: true, sinks: true, ..Plan::new(seed, Some(Standalone), true) },
        Plan { events: true, ..Plan::new(seed, Some(Standalone), false) },
        Plan::new(seed, Some(Sentinel), true),
        Plan::new(seed, Some(Sentinel), false),
        Plan::new(seed, Some(Cluster), true),
        Plan::new(seed, Some(Cluster), false),
        Plan { engine: Postgres, events: true, ..Plan::new(seed, Some(Standalone), true) },
        Plan { engine: Postgres, events: true, pooler: true, ..Plan::new(seed, None, false) },
        Plan { engine: Sqlite, ..Plan::new(seed, Some(Standalone), true) },
        Plan { engine: Sqlite, ..Plan::new(seed, None, false) },
        Plan { engine: Vitess, events: true, ..Plan::new(seed, Some(Standalone), false) },
    ];
    let runs = plans.iter().enumerate().map(async |(index, plan)| {
        let pass = |pass| Plan { seed: seed + pass, ..plan.clone() }.every_fault();
        let mut faults: Vec<_> = (0..passes).flat_map(pass).collect();
        if passes > 1 && plan.engine != Sqlite && plan.redis == Some(Standalone) {
            faults.push(Fault::DatabaseAway { seconds: 60 });
        }
        (index, plan.run(&faults, between).await)
    });
    let reports: BTreeMap<_, _> = stream::iter(runs).buffer_unordered(AT_ONCE).collect().await;

    println!(
        "| Plan | Faults | Acknowledged | Failed | States checked | In doubt | Lost as allowed |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (plan, report) in plans.iter().zip(reports.values()) {
        match report {
            Err(violations) => println!("BROKEN: {violations}"),
            Ok(r) => println!(
                "| {plan} | {} | {} | {} | {} | {} | {} |",
                r.faults,
                r.acknowledged,
                r.failed,
                r.checked_exactly,
                r.checked_in_doubt,
                r.lost_as_allowed
            ),
        }
    }
    assert!(reports.values().all(Result::is_ok));
}
