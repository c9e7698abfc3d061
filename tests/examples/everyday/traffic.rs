//! The data that every server starts with, and the requests that it gets.

use std::io::Write;

use itertools::Itertools;
use serde_json::json;
use thumbup_tests::{JWT_SECRET, KEY, claims, hs256};

pub const FEED: usize = 20;
const FEEDS_PER_LIKE: u32 = 20;
const MOST_REACTIONS: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    Everyday,
    Anonymous,
    SpreadLikes,
    OneTarget,
}

pub struct Data {
    pub targets: usize,
    /// A user and a target.
    pub reactions: Vec<(usize, usize)>,
    /// The header lines of each user.
    credentials: Vec<String>,
    /// For Zipf's law with exponent 1: the sum of the weights up to each rank.
    sums: Vec<f64>,
}

impl Data {
    /// There is a user for each four targets. Each has four reactions, or with `has_heavy_users` a
    /// number that follows Zipf's law.
    pub fn new(targets: usize, has_heavy_users: bool, has_tokens: bool) -> Self {
        let users = targets / 4;
        let reactions = (0..users).flat_map(|user| {
            let count = if has_heavy_users { (MOST_REACTIONS / (user + 1)).max(4) } else { 4 };
            (0..count).map(move |nth| (user, (4 * user + nth) % targets + 1))
        });
        let credentials = (0..users).map(|user| match has_tokens {
            true => format!(
                "Authorization: Bearer {}\r\n",
                hs256(JWT_SECRET, &claims(json!({"sub": format!("u{user}")})))
            ),
            false => format!("Authorization: Bearer {KEY}\r\nX-User-Id: u{user}\r\n"),
        });
        let sums = (1..=targets).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self {
            targets,
            reactions: reactions.collect(),
            credentials: credentials.collect(),
            sums: sums.collect(),
        }
    }

    /// For wrk: a NUL byte ends each.
    pub fn requests(&self, load: Load, count: usize, seed: u64) -> Vec<u8> {
        let (mut rng, mut out) = (fastrand::Rng::with_seed(seed), Vec::new());
        for index in 0..count {
            let user = &self.credentials[rng.usize(..self.credentials.len())];
            let like = |id| format!("PUT /v1/reactions/comment/{id}/like");
            let (line, headers) = match load {
                Load::Everyday if rng.u32(0..=FEEDS_PER_LIKE) == 0 => {
                    (like(self.popular(&mut rng)), user.clone())
                }
                Load::Everyday => (self.feed(&mut rng), user.clone()),
                Load::Anonymous => (self.feed(&mut rng), String::new()),
                Load::SpreadLikes => (like(rng.usize(1..=self.targets)), user.clone()),
                Load::OneTarget => (
                    like(1),
                    format!("Authorization: Bearer {KEY}\r\nX-User-Id: {seed}-{index}\r\n"),
                ),
            };
            write!(out, "{line} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\0").unwrap();
        }
        out
    }

    fn feed(&self, rng: &mut fastrand::Rng) -> String {
        let ids = std::iter::repeat_with(|| self.popular(rng)).unique().take(FEED);
        format!("GET /v1/reactions/comment?id={}", ids.format("&id="))
    }

    /// The ranks are scattered over the ids, as popular targets are over a table.
    fn popular(&self, rng: &mut fastrand::Rng) -> usize {
        let point = rng.f64() * self.sums[self.targets - 1];
        self.sums.partition_point(|&sum| sum < point) * 7_919 % self.targets + 1
    }
}
