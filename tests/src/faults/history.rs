//! What the clients were told, and so what the database may hold.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

/// A user and a post.
pub type Pair = (i64, i64);

/// Longer than any deadline in the host, and any delay that a fault adds.
const DOUBT: Duration = Duration::from_secs(15);

#[derive(Default)]
struct Like {
    /// The last acknowledged state.
    acknowledged: bool,
    /// Redis may have lost that acknowledgement, and the other state came before it.
    may_be_lost: bool,
    /// For unlike and like, when one last failed. It may take effect at any time.
    failed: [Option<Instant>; 2],
    /// Whether a request has named it since the last check.
    touched: bool,
}

impl Like {
    fn certain(&self) -> Option<bool> {
        let doubted = self.may_be_lost || self.failed[usize::from(!self.acknowledged)].is_some();
        (!doubted).then_some(self.acknowledged)
    }
}

#[derive(Default)]
pub struct History {
    likes: HashMap<Pair, Like>,
    /// While open, or if it closed after a request began, that request's like may be lost.
    loss_window: Option<Option<Instant>>,
    pub live_posts: Vec<i64>,
    pub deleted_posts: HashSet<i64>,
    pub recent_users: BTreeSet<i64>,
    pub violations: Vec<String>,
    pub acknowledged: u64,
    pub failed: u64,
    /// Acknowledged states that were lost, each within a window that allowed it.
    pub lost: u64,
    /// Pairs that were in doubt when they were checked, and pairs that were not.
    pub checked: [u64; 2],
}

impl History {
    /// The state that every answer must show, if only one is possible.
    pub fn certain(&self, pair: Pair) -> Option<bool> {
        self.likes.get(&pair).map_or(Some(false), Like::certain)
    }

    pub fn acknowledge(&mut self, pair: Pair, liked: bool, sent: Instant) {
        let at_risk = self.loss_window.is_some_and(|closed| closed.is_none_or(|at| sent <= at));
        let like = self.likes.entry(pair).or_default();
        like.may_be_lost = at_risk && like.certain() != Some(liked);
        (like.acknowledged, like.touched) = (liked, true);
        self.acknowledged += 1;
        self.recent_users.insert(pair.0);
    }

    pub fn fail(&mut self, pair: Pair, liked: bool) {
        let like = self.likes.entry(pair).or_default();
        (like.failed[usize::from(liked)], like.touched) = (Some(Instant::now()), true);
        self.failed += 1;
        self.recent_users.insert(pair.0);
    }

    pub fn open_loss_window(&mut self) {
        self.loss_window = Some(None);
    }

    pub fn close_loss_window(&mut self) {
        self.loss_window = self.loss_window.map(|closed| closed.or(Some(Instant::now())));
    }

    /// Compares the rows with the history, and then takes them as the new starting point.
    pub fn settle(&mut self, rows: &HashSet<Pair>) {
        let unknown = rows.iter().filter(|pair| !self.likes.contains_key(pair));
        self.violations
            .extend(unknown.map(|pair| format!("{pair:?} has a row that nobody asked for")));
        self.likes.retain(|(_, post), _| !self.deleted_posts.contains(post));
        for (pair, like) in &mut self.likes {
            let stored = rows.contains(pair);
            if like.touched {
                self.checked[usize::from(like.certain().is_some())] += 1;
            }
            if like.certain() == Some(!stored) {
                self.violations
                    .push(format!("{pair:?} was acknowledged as {} but is {stored}", !stored));
            }
            let explained = like.failed[usize::from(stored)].is_some();
            self.lost += u64::from(like.may_be_lost && stored != like.acknowledged && !explained);
            let failed = like.failed.map(|at| at.filter(|at| at.elapsed() < DOUBT));
            *like = Like { acknowledged: stored, may_be_lost: false, failed, touched: false };
        }
        self.recent_users.clear();
    }
}
