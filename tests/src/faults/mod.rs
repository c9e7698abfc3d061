//! The fault suite. Two hosts take seeded reactions and retries while things break around them.
//! After each round of faults the traffic stops, and a checker compares what was acknowledged with
//! the rows, the counts and what both hosts answer.

mod checker;
mod events;
mod fault;
mod history;
mod moderation;
mod plan;
mod redis_fault;
mod shard_fault;
mod traffic;
mod work;
mod world;

use fastrand::Rng;

use self::checker::{verify, verify_events, verify_tables};
pub use self::plan::{Fault, Plan};
use self::traffic::Traffic;
use self::world::World;
use crate::eventually;

#[derive(Debug, Default)]
pub struct Report {
    pub faults: usize,
    pub acknowledged: u64,
    pub failed: u64,
    pub lost_as_allowed: u64,
    pub checked_exactly: u64,
    pub checked_in_doubt: u64,
}

impl Plan {
    /// Every fault that applies, in an order that the seed decides.
    pub fn every_fault(&self) -> Vec<Fault> {
        let mut faults = Fault::all_for(self);
        Rng::with_seed(self.seed).shuffle(&mut faults);
        faults
    }

    /// Injects the faults a few at a time, with at least `between` acknowledged likes after each.
    /// Returns the broken promises, if there are any.
    pub async fn run(&self, mut faults: &[Fault], between: u64) -> Result<Report, String> {
        let (mut world, mut rng) = (World::start(self).await, Rng::with_seed(self.seed));
        let total = faults.len();
        while !faults.is_empty() {
            let round = faults.split_off(..rng.usize(1..=3).min(faults.len())).unwrap();
            eprintln!("{self}: {round:?}");
            let clients = world.hosts.each_ref().map(|host| (**host).clone());
            let traffic = Traffic::start(clients, &world.history, &mut rng);
            let_traffic_flow(&world, 300).await;
            for fault in round {
                fault.inject(&mut world, &mut rng).await;
                let_traffic_flow(&world, between).await;
                verify_tables(&world).await;
            }
            traffic.stop().await;
            verify(&world).await;
            let told = verify_events(&mut world).await;
            world.history.lock().unwrap().violations.extend(told.err());
            if faults.is_empty() {
                world.run_check().await;
            }
            let violations = &world.history.lock().unwrap().violations;
            if !violations.is_empty() {
                let first = violations[..violations.len().min(5)].join("; ");
                return Err(format!("{self}, {round:?}: {} violations: {first}", violations.len()));
            }
        }
        let history = world.history.lock().unwrap();
        Ok(Report {
            faults: total,
            acknowledged: history.acknowledged,
            failed: history.failed,
            lost_as_allowed: history.lost,
            checked_exactly: history.checked_exactly,
            checked_in_doubt: history.checked_in_doubt,
        })
    }
}

/// Also shows that the hosts recover by themselves.
async fn let_traffic_flow(world: &World, likes: u64) {
    let acknowledged = || world.history.lock().unwrap().acknowledged;
    let goal = acknowledged() + likes;
    eventually("likes are acknowledged", async || acknowledged() >= goal).await;
}
