//! What the traffic reacts to, and who reacts.

use std::fmt;

use fastrand::Rng;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    pub name: &'static str,
    /// By their place, which is what a row holds.
    pub kinds: &'static [&'static str],
    pub exclusive: bool,
}

pub static POST: Type = Type { name: "post", kinds: &["like"], exclusive: false };
pub static VOTE: Type = Type { name: "vote", kinds: &["up", "down"], exclusive: true };
pub static EMOJI: Type = Type { name: "emoji", kinds: &["👍", "👎", "🎉"], exclusive: false };

/// A type like [`VOTE`] that only moderation uses, and checks by itself.
pub const THREAD: &str = "thread";

/// Both types have these. Some collation of MySQL takes each for another of them.
const IDS: [&str; 6] = ["cafe", "Cafe", "café", "cafe ", "cafe😀", "cafe😁"];
/// The same for users, but a header cannot end in a space.
const NAMES: [&str; 5] = ["ana", "Ana", "aná", "ana😀", "ana😁"];
/// Above 2^53, where Lua's numbers and JSON's would mix them up.
const FIRST_USER: usize = 1 << 60;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Post(i64),
    Named(&'static Type, &'static str),
}

impl Target {
    /// Half are posts, and half of each type's are its first.
    pub fn pick(posts: &[i64], rng: &mut Rng) -> Self {
        let all = Self::all([&POST, &POST, &VOTE, &EMOJI][rng.usize(..4)], posts);
        all[if rng.bool() { 0 } else { rng.usize(..all.len()) }]
    }

    pub fn all(of: &'static Type, posts: &[i64]) -> Vec<Self> {
        match *of == POST {
            true => posts.iter().copied().map(Self::Post).collect(),
            false => IDS.map(|id| Self::Named(of, id)).into(),
        }
    }

    /// Reads `thumbup_target.name`.
    pub fn named(name: &str) -> Option<Self> {
        let mut all = [&VOTE, &EMOJI].into_iter().flat_map(|of| Self::all(of, &[]));
        all.find(|target| format!("{}:{}", target.of().name, target.id()) == name)
    }

    pub fn of(self) -> &'static Type {
        match self {
            Self::Post(_) => &POST,
            Self::Named(of, _) => of,
        }
    }

    pub fn id(self) -> String {
        match self {
            Self::Post(post) => post.to_string(),
            Self::Named(_, id) => id.into(),
        }
    }

    /// The HTTP client escapes all but a space at the end.
    pub fn id_in_url(self) -> String {
        self.id().replace(' ', "%20")
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.of().name, self.id())
    }
}

/// Three of a client's every eight users have a number, and five have names that look alike.
pub fn user(client: usize, index: usize) -> String {
    match NAMES.get(index % 8) {
        Some(name) => format!("{name}-{client}-{}", index / 8),
        None => (FIRST_USER + index * 1_000 + client).to_string(),
    }
}

/// A user, a target and a kind's place: one row.
pub type Reaction = (String, Target, usize);

#[derive(Clone, Debug)]
pub struct Change {
    pub user: String,
    pub target: Target,
    pub kind: usize,
    pub on: bool,
}

impl Change {
    pub fn kind_name(&self) -> &'static str {
        self.target.of().kinds[self.kind]
    }

    /// The state in which it leaves each reaction that it has a say in.
    pub fn effects(&self) -> impl Iterator<Item = (Reaction, bool)> {
        let of = self.target.of();
        let kinds = (0..of.kinds.len()).filter(|&it| it == self.kind || self.on && of.exclusive);
        kinds.map(|kind| ((self.user.clone(), self.target, kind), self.on && kind == self.kind))
    }
}

/// Whether it is a row of `thumb`. Those go through the routes for posts.
pub fn is_numbered_like(user: &str, of: &Type) -> bool {
    *of == POST && user.parse::<i64>().is_ok()
}
