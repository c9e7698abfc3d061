//! What Redis knows of a connection: its user, database and protocol, and its transaction.
//!
//! Whatever keeps a client from the cache begins when its command is sent. Whatever admits it waits
//! for Redis's yes.

use crate::command::{Effect, Kind, is_script, may_be_renamed};
use crate::resp::{Request, encode, number};

/// A client sets two: its library's name and version.
const MAX_LABELS: usize = 4;
const MAX_LABEL_BYTES: usize = 512;

/// What a command does to the connection, if Redis accepts it.
pub(super) enum Change {
    Hello {
        login: Option<Login>,
        is_resp3: Option<bool>,
    },
    Auth(Login),
    Select(i64),
    Reset,
    /// The command itself, for a cluster's other nodes.
    Tracking(Vec<u8>),
    /// A `CLIENT SETINFO`.
    Label(Vec<u8>),
    /// It leaves a transaction, or stays in it if it is refused.
    Discard,
    MayClose,
    /// It may be a renamed `AUTH`, `HELLO` or `SELECT`.
    Unknown {
        /// It has the word `AUTH`, as a `HELLO` that logs in does.
        has_login: bool,
    },
}

pub(super) struct Login {
    user: Vec<u8>,
    /// The `AUTH` that repeats it on another node of a cluster.
    command: Vec<u8>,
}

impl Login {
    fn new(credentials: &[&[u8]]) -> Self {
        let user = if let [user, _] = credentials { user } else { &b"default"[..] };
        Self { user: user.into(), command: encode(&[&[&b"AUTH"[..]], credentials].concat()) }
    }
}

#[derive(Default)]
pub(super) struct Mode {
    login: Option<Login>,
    db: i64,
    pub(super) is_resp3: bool,
    /// Redis has accepted a command, so the connection needs no password or has given it.
    is_admitted: bool,
    pub(super) has_had_reply: bool,
    /// Its user, database or protocol may have changed, by an unknown command or one that failed halfway.
    is_uncertain: bool,
    /// What the open transaction will change.
    pub(super) transaction: Option<Effect>,
    pub(super) is_watching: bool,
    /// Redis must see the client's reads, to tell it of changes.
    pub(super) has_own_tracking: bool,
    tracking: Option<Vec<u8>>,
    labels: Vec<Vec<u8>>,
    /// Its connection has a name or other state, or the client may know its id.
    is_pinned: bool,
}

impl Mode {
    pub(super) fn may_use_cache(&self) -> bool {
        self.is_admitted
            && !self.is_uncertain
            && !self.has_own_tracking
            && !self.is_in_transaction()
    }

    /// Whether the [handshake](Self::handshake) would give another connection all its state.
    pub(super) fn can_be_repeated(&self) -> bool {
        !(self.is_pinned || self.is_uncertain || self.has_own_tracking || self.is_in_transaction())
    }

    /// What only a connection of its own is told, after the handshake.
    pub(super) fn labels(&self) -> impl Iterator<Item = Vec<u8>> {
        self.labels.iter().cloned()
    }

    /// Also after `WATCH`, which prepares one.
    pub(super) fn is_in_transaction(&self) -> bool {
        self.transaction.is_some() || self.is_watching
    }

    /// Writes what sets its replies apart from another connection's.
    pub(super) fn identify(&self, cache_key: &mut Vec<u8>) {
        let user = self.login.as_ref().map_or(&b"default"[..], |login| &login.user);
        cache_key.push(self.is_resp3.into());
        cache_key.extend_from_slice(&self.db.to_le_bytes());
        cache_key.extend_from_slice(&(user.len() as u32).to_le_bytes());
        cache_key.extend_from_slice(user);
    }

    /// The commands that bring another connection into this mode.
    pub(super) fn handshake(&self) -> Vec<Vec<u8>> {
        let commands = [
            self.login.as_ref().map(|login| login.command.clone()),
            self.is_resp3.then(|| encode(&["HELLO", "3"])),
            (self.db != 0).then(|| encode(&["SELECT", &self.db.to_string()])),
            self.tracking.clone(),
        ];
        commands.into_iter().flatten().collect()
    }

    /// Takes note of a command that is being sent. An `EXEC` is given its transaction's `effect`.
    pub(super) fn send(
        &mut self,
        request: &Request<'_>,
        kind: Kind,
        effect: &mut Effect,
    ) -> Option<Change> {
        self.transaction.iter_mut().for_each(|all| all.add(effect));
        let args = request.args.get(1..).unwrap_or_default();
        match kind {
            Kind::Multi if args.is_empty() => _ = self.transaction.get_or_insert_default(),
            Kind::Watch => self.is_watching = true,
            Kind::Unwatch if args.is_empty() => self.is_watching = false,
            Kind::Exec => {
                *effect = self.transaction.take()?;
                self.is_watching = false;
            }
            Kind::Discard => {
                self.transaction.take()?;
                self.is_watching = false;
                return Some(Change::Discard);
            }
            Kind::Reset => {
                (self.transaction, self.is_watching) = (None, false);
                return Some(Change::Reset);
            }
            Kind::Tracking => {
                self.has_own_tracking = true;
                return Some(Change::Tracking(request.raw.into()));
            }
            Kind::Auth => return Some(Change::Auth(Login::new(args))),
            Kind::Hello => {
                self.is_pinned |= (2..request.args.len()).any(|at| request.has(at, "setname"));
                return Some(hello(args));
            }
            Kind::Select => return Some(Change::Select(number(args.first()?)?)),
            Kind::Closing => return Some(Change::MayClose),
            Kind::Plain if request.has(0, "client") && self.is_label(request) => {
                return Some(Change::Label(request.raw.into()));
            }
            Kind::Plain => self.is_pinned |= request.has(0, "client") || request.has(0, "readonly"),
            Kind::Unknown if !is_script(request) => {
                // A module's command may keep anything on its connection.
                self.is_pinned = true;
                let has_login = args.iter().any(|it| it.eq_ignore_ascii_case(b"auth"));
                return may_be_renamed(request).then_some(Change::Unknown { has_login });
            }
            _ => {}
        }
        None
    }

    fn is_label(&self, request: &Request<'_>) -> bool {
        let is_small = request.is_whole() && request.raw.len() <= MAX_LABEL_BYTES;
        request.has(1, "setinfo") && is_small && self.transaction.is_none()
    }

    /// Takes note of a reply.
    pub(super) fn answer(&mut self, change: Option<Change>, is_error: bool) {
        (self.is_admitted, self.has_had_reply) = (self.is_admitted || !is_error, true);
        match (change, is_error) {
            // HELLO logs in before it has checked its other arguments.
            (
                Some(Change::Hello { login: Some(_), .. } | Change::Unknown { has_login: true }),
                true,
            )
            | (Some(Change::Discard | Change::Reset), true)
            | (Some(Change::Unknown { .. }), false) => self.is_uncertain = true,
            (None | Some(Change::Discard), _) | (_, true) => {}
            (Some(Change::Hello { login, is_resp3 }), _) => {
                self.login = login.or(self.login.take());
                self.is_resp3 = is_resp3.unwrap_or(self.is_resp3);
            }
            (Some(Change::Auth(login)), _) => self.login = Some(login),
            (Some(Change::Select(db)), _) => self.db = db,
            (Some(Change::Label(_)), _) if self.labels.len() == MAX_LABELS => self.is_pinned = true,
            (Some(Change::Label(command)), _) => self.labels.push(command),
            (Some(Change::Tracking(command)), _) => {
                (self.tracking, self.has_own_tracking) = (Some(command), true);
            }
            (Some(Change::MayClose), _) => self.is_admitted = false,
            (Some(Change::Reset), _) => {
                let (transaction, labels) =
                    (self.transaction.take(), std::mem::take(&mut self.labels));
                let Self { is_watching, is_pinned, .. } = *self;
                *self = Self {
                    transaction,
                    labels,
                    is_watching,
                    is_pinned,
                    has_had_reply: true,
                    ..Self::default()
                };
            }
        }
    }
}

/// `HELLO [version [AUTH user password] [SETNAME name]]`
fn hello(args: &[&[u8]]) -> Change {
    let (mut login, mut options) = (None, args.get(1..).unwrap_or_default());
    while let [option, rest @ ..] = options {
        let is_auth = option.eq_ignore_ascii_case(b"auth");
        let Some((values, rest)) = rest.split_at_checked(1 + usize::from(is_auth)) else { break };
        (login, options) = (is_auth.then(|| Login::new(values)).or(login), rest);
    }
    Change::Hello { login, is_resp3: args.first().map(|version| *version == b"3") }
}
