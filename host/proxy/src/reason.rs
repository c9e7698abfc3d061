//! Why a read went to Redis.

/// `web/app/proxy/view.ts` puts each into words, by its name, and so does the help of `uncached_reads_total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reason {
    /// By `--only` or `--never`.
    Excluded,
    /// Its reply depends on more than its keys' values, or it is too long.
    Command,
    /// Its connection is new, has a transaction, a subscription or tracking of its own, or has sent a command that
    /// the proxy cannot follow.
    Connection,
    /// Its pipeline also has commands for Redis.
    Pipeline,
    /// It is below `--min-rate`, and so is its key or it is not repeated.
    Cold,
    /// Its key has just changed, or changes or expires about as often as it is read.
    Changing,
    /// The reply was an error or too large, or the client may not ask for `PTTL`.
    Reply,
    /// Redis does not tell the proxy when the key changes.
    Untracked,
    /// Its connection leads to another server than the one that is tracked.
    OtherServer,
    /// Redis has hashes whose fields expire.
    FieldExpiry,
    /// The [budget](crate::budget) is spent, or it is a small part of a read that goes to Redis anyway.
    Cost,
}

impl Reason {
    /// Each one's name in the metrics, in the order above.
    pub(crate) const LABELS: [&str; 11] = [
        "excluded",
        "command",
        "connection",
        "pipeline",
        "cold",
        "changing",
        "reply",
        "untracked",
        "other_server",
        "field_expiry",
        "cost",
    ];
}

const _: () = assert!(Reason::Cost as usize + 1 == Reason::LABELS.len());
