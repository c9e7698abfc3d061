//! What the clients were told, and so what the database may hold.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::time::{Duration, Instant};

use super::work::{Change, Reaction, Target, Type};

/// Longer than any deadline in the host, and any delay that a fault adds.
const DOUBT: Duration = Duration::from_secs(15);

#[derive(Default)]
struct State {
    /// The last acknowledged state.
    acknowledged: bool,
    /// Redis may have lost that acknowledgement, and the other state came before it.
    may_be_lost: bool,
    /// For off and on, when one last failed. It may take effect at any time.
    failed: [Option<Instant>; 2],
    /// Whether a request has named it since the last check.
    touched: bool,
}

impl State {
    fn certain(&self) -> Option<bool> {
        let doubted = self.may_be_lost || self.failed[usize::from(!self.acknowledged)].is_some();
        (!doubted).then_some(self.acknowledged)
    }
}

#[derive(Default)]
pub struct History {
    states: HashMap<Reaction, State>,
    /// While open, or if it closed after a request began, that request's change may be lost.
    loss_window: Option<Option<Instant>>,
    pub live_posts: Vec<i64>,
    pub deleted_posts: HashSet<i64>,
    /// Each with a type that it has reacted to.
    pub recent_users: BTreeSet<(String, &'static Type)>,
    pub violations: Vec<String>,
    pub acknowledged: u64,
    pub failed: u64,
    /// Acknowledged states that were lost, each within a window that allowed it.
    pub lost: u64,
    /// States that had only one possible value when they were checked.
    pub checked_exactly: u64,
    pub checked_in_doubt: u64,
}

impl History {
    /// The state that every answer must show, if only one is possible.
    fn certain(&self, reaction: &Reaction) -> Option<bool> {
        let certain = self.states.get(reaction).map_or(Some(false), State::certain);
        certain.filter(|_| self.is_live(reaction.1))
    }

    pub fn is_live(&self, target: Target) -> bool {
        !matches!(target, Target::Post(post) if self.deleted_posts.contains(&post))
    }

    /// `changed` is what the reply said, unless the request raced with its own copy.
    pub fn acknowledge(&mut self, change: &Change, sent: Instant, changed: Option<bool>) {
        let mut differs = change.effects().map(|(it, on)| self.certain(&it).map(|was| was != on));
        let is_wrong = match changed {
            Some(true) => differs.all(|it| it == Some(false)),
            Some(false) => differs.any(|it| it == Some(true)),
            None => false,
        };
        if is_wrong {
            self.violations.push(format!("{change:?} said changed: {}", changed == Some(true)));
        }

        let at_risk = self.loss_window.is_some_and(|closed| closed.is_none_or(|at| sent <= at));
        for (reaction, on) in change.effects() {
            let state = self.states.entry(reaction).or_default();
            state.may_be_lost = at_risk && state.certain() != Some(on);
            (state.acknowledged, state.touched) = (on, true);
        }
        self.acknowledged += 1;
        self.recent_users.insert((change.user.clone(), change.target.of()));
    }

    /// The status is 0 if no reply came.
    pub fn refuse(&mut self, change: &Change, status: Option<u64>, said: &str) {
        match status {
            Some(0 | 503) => self.fail(change),
            Some(410) if !self.is_live(change.target) => {}
            _ => self.violations.push(format!("{change:?} got {said}")),
        }
    }

    fn fail(&mut self, change: &Change) {
        for (reaction, on) in change.effects() {
            let state = self.states.entry(reaction).or_default();
            (state.failed[usize::from(on)], state.touched) = (Some(Instant::now()), true);
        }
        self.failed += 1;
        self.recent_users.insert((change.user.clone(), change.target.of()));
    }

    /// Takes the kinds that a reply gave as the user's, after an acknowledged change.
    pub fn observe(&mut self, change: &Change, own: &[&str], how: &str) {
        let Change { user, target, .. } = change;
        self.expect_one_kind(target.of(), own.len(), &(user, target));
        let mut kinds = target.of().kinds.iter().enumerate();
        let is_wrong = kinds.any(|(kind, name)| {
            self.certain(&(user.clone(), *target, kind)) == Some(!own.contains(name))
        });
        if is_wrong {
            self.violations.push(format!("{change:?} was {how} as {own:?}"));
        }
    }

    /// No fault excuses a second kind, not even in a state that is in doubt.
    pub fn expect_one_kind(&mut self, of: &Type, own_kinds: usize, whose: &dyn Debug) {
        if of.exclusive && own_kinds > 1 {
            self.put_first("a reply has two exclusive kinds", format!("{whose:?}"));
        }
    }

    /// Reports a violation once, and ahead of the many that follow from it.
    pub fn put_first(&mut self, what: &str, example: String) {
        if !self.violations.iter().any(|it| it.starts_with(what)) {
            self.violations.insert(0, format!("{what}: {example}"));
        }
    }

    pub fn open_loss_window(&mut self) {
        self.loss_window = Some(None);
    }

    pub fn close_loss_window(&mut self) {
        self.loss_window = self.loss_window.map(|closed| closed.or(Some(Instant::now())));
    }

    /// Compares the rows with the history, and then takes them as the new starting point.
    pub fn settle(&mut self, rows: &HashSet<Reaction>) {
        let unknown = rows.iter().filter(|row| !self.states.contains_key(row));
        self.violations
            .extend(unknown.map(|row| format!("{row:?} is a row that nobody asked for")));
        let mut states = std::mem::take(&mut self.states);
        states.retain(|&(_, target, _), _| self.is_live(target));
        for (reaction, state) in &mut states {
            let stored = rows.contains(reaction);
            if state.touched {
                match state.certain() {
                    Some(_) => self.checked_exactly += 1,
                    None => self.checked_in_doubt += 1,
                }
            }
            if state.certain() == Some(!stored) {
                self.violations
                    .push(format!("{reaction:?} was acknowledged as {} but is {stored}", !stored));
            }
            let explained = state.failed[usize::from(stored)].is_some();
            self.lost += u64::from(state.may_be_lost && stored != state.acknowledged && !explained);
            let failed = state.failed.map(|at| at.filter(|at| at.elapsed() < DOUBT));
            *state = State { acknowledged: stored, may_be_lost: false, failed, touched: false };
        }
        self.states = states;
        self.recent_users.clear();
    }
}
