//! Gathers items into batches, stores each, and tells the caches.

mod types;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use thumbup_backends::deployment::Deployment;
use thumbup_backends::invalidation;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{
    Declaration, Error, Fate, ImportRow, Importer, LOOKAHEAD, Manner, Party, PostRecord, Reaction,
    Sanction, Type, User, UserIds,
};
use thumbup_tools::records::Fault;

use super::items::Item;
use super::kinds::Usage;
use super::pace::Pace;
use super::summary::Summary;

/// With their text at its longest, these take 35 MB.
const MAX_POSTS: usize = 500;
/// Every writer waits while these are stored.
const MAX_SANCTIONS: usize = 100;
/// For so long a database that is away or locked is tried again.
const RETRY_LIMIT: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Types {
    pub(super) stored: HashMap<String, Type>,
    /// Each is stored at the first row that needs it.
    pub(super) declarations: HashMap<String, Declaration>,
    pub(super) usage: HashMap<String, Usage>,
}

pub(super) struct Loader<'a> {
    pub(super) summary: Summary,
    deployment: &'a Deployment,
    importer: Importer,
    manner: Manner,
    user_ids: UserIds,
    has_dropped_zeros: bool,
    types: Types,
    /// What waits for a batch, and the line of each.
    rows: (Vec<ImportRow>, Vec<u64>),
    posts: (Vec<PostRecord>, Vec<u64>),
    sanctions: Vec<(Party, Sanction)>,
    /// Whether the last row was a reaction that waits there too.
    follows: bool,
    pace: Pace,
    started: Instant,
}

impl<'a> Loader<'a> {
    pub(super) async fn new(
        deployment: &'a Deployment,
        importer: Importer,
        manner: Manner,
        types: Types,
        summary: Summary,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            summary,
            importer,
            user_ids: deployment.store.settings().await?.user_ids,
            has_dropped_zeros: false,
            deployment,
            manner,
            types,
            rows: Default::default(),
            posts: Default::default(),
            sanctions: Vec::new(),
            follows: false,
            pace: Pace::new(),
            started: Instant::now(),
        })
    }

    pub(super) async fn take(&mut self, items: Vec<(u64, Item)>) -> anyhow::Result<()> {
        for (line, item) in items {
            let follows = std::mem::take(&mut self.follows);
            match item {
                Item::Reaction { user, target, kind, unix_ms, has_time } => {
                    match self.kind(&target, &kind).await? {
                        Ok(kind) => {
                            let reaction =
                                Reaction { user: self.resolve(user), target, kind, unix_ms };
                            self.rows.0.push(ImportRow { reaction, follows });
                            self.rows.1.push(line);
                            self.summary.totals.timeless += u64::from(!has_time);
                            self.follows = true;
                        }
                        Err(fault) => self.summary.refuse(line, fault),
                    }
                }
                Item::Post(_)
                | Item::Type(_)
                | Item::Sanction(..)
                | Item::NumericUserIds
                | Item::GuestKey(_)
                    if self.manner.withdraw => {}
                Item::Post(mut record) => {
                    if let Some(draft) = &mut record.draft {
                        draft.author_id = draft.author_id.take().map(|it| self.resolve(it));
                    }
                    self.posts.0.push(*record);
                    self.posts.1.push(line);
                }
                Item::Sanction(party, sanction) => {
                    let party = if let Party::User(user) = party {
                        Party::User(self.resolve(user))
                    } else {
                        party
                    };
                    self.sanctions.push((party, sanction));
                    if self.sanctions.len() >= MAX_SANCTIONS {
                        self.store_sanctions().await?;
                    }
                }
                Item::Type(declared) => self.take_type(line, *declared).await?,
                Item::NumericUserIds => self.take_numeric_user_ids().await?,
                Item::GuestKey(_) if self.manner.dry_run => {}
                Item::GuestKey(key) => {
                    self.commit().await?;
                    self.deployment.store.add_guest_key(&key).await?;
                }
                Item::Refused(fault) => self.summary.refuse(line, fault),
                Item::LeftOut => self.summary.totals.left_out += 1,
            }
        }
        if self.posts.0.len() >= MAX_POSTS {
            self.store_posts().await?;
        }
        while self.rows.0.len() >= self.pace.rows() + LOOKAHEAD {
            self.store_rows(self.pace.rows()).await?;
        }
        Ok(())
    }

    pub(super) async fn end_file(&mut self) -> anyhow::Result<()> {
        self.follows = false;
        self.store_posts().await?;
        while !self.rows.0.is_empty() {
            self.store_rows(self.pace.rows().min(self.rows.0.len())).await?;
        }
        self.summary.show_progress();
        Ok(())
    }

    /// Rows of a file that has not ended are left for the next run.
    pub(super) async fn finish(&mut self) -> anyhow::Result<()> {
        self.importer.commit().await?;
        if let Err(error) = self.tell_caches().await {
            tracing::warn!("the rows are stored, and a host will tell Redis of them: {error}");
        }
        Ok(())
    }

    fn resolve(&mut self, given: User) -> User {
        let user = self.user_ids.resolve(given.clone());
        if user != given && !std::mem::replace(&mut self.has_dropped_zeros, true) {
            self.summary.note(&format!(
                "this database reads digits as a number, so the user {given} is {user}"
            ));
        }
        user
    }

    async fn take_numeric_user_ids(&mut self) -> anyhow::Result<()> {
        if self.user_ids == UserIds::Exact {
            self.commit().await?;
            match self.deployment.store.make_user_ids_numeric(self.manner.dry_run).await? {
                true => self.user_ids = UserIds::Numeric,
                false => self.summary.note("this database is in use, and keeps 007 and 7 apart"),
            }
        }
        Ok(())
    }

    /// One that stands here is left as it is.
    async fn store_sanctions(&mut self) -> anyhow::Result<()> {
        if self.sanctions.is_empty() {
            return Ok(());
        }
        self.commit().await?;
        self.look_for_hosts().await;
        let add = async |it: &mut Self| it.importer.add_sanctions(&it.sanctions).await;
        let (counts, took) = self.with_retries(add).await?;
        let ([new, earlier], totals) = (counts?.map(|it| it as u64), &mut self.summary.totals);
        totals.sanctions += new;
        totals.earlier += earlier;
        totals.present += std::mem::take(&mut self.sanctions).len() as u64 - new - earlier;
        if let Deployment { store, journal: Some(journal), .. } = self.deployment
            && !self.manner.dry_run
        {
            store.refresh_restrictions().await?;
            let version = store.restrictions().version();
            // Without this, hosts hear of them within a second.
            let _ = journal.restrict(version).await;
        }
        self.after_batch(0, took).await;
        Ok(())
    }

    /// Bans and locks go before them, and both before any reaction.
    async fn store_posts(&mut self) -> anyhow::Result<()> {
        self.store_sanctions().await?;
        while !self.posts.0.is_empty() {
            self.look_for_hosts().await;
            let count = self.posts.0.len().min(self.pace.rows());
            let add = async |it: &mut Self| it.importer.add_posts(&it.posts.0[..count]).await;
            let (fates, took) = self.with_retries(add).await?;
            let posts = self.posts.0.drain(..count).zip(self.posts.1.drain(..count));
            for ((post, line), fate) in posts.zip(fates) {
                let totals = &mut self.summary.totals;
                match fate {
                    Fate::Added if post.draft.is_some() => totals.posts += 1,
                    Fate::Added => totals.deleted_posts += 1,
                    Fate::Refused(error) => self.summary.refuse(line, refusal(&error)),
                    _ => totals.present += 1,
                }
            }
            self.after_batch(count, took).await;
        }
        Ok(())
    }

    async fn store_rows(&mut self, count: usize) -> anyhow::Result<()> {
        self.store_posts().await?;
        self.look_for_hosts().await;
        let count = count.min(self.pace.rows());
        let add = async |it: &mut Self| {
            let rows = &it.rows.0[..it.rows.0.len().min(count + LOOKAHEAD)];
            it.importer.add_reactions(rows, count, it.pace.is_alone()).await
        };
        let (fates, took) = self.with_retries(add).await?;
        let has_written = fates.iter().any(|fate| !matches!(fate, Fate::Earlier | Fate::Gone));
        let rows = self.rows.0.drain(..count).zip(self.rows.1.drain(..count));
        for ((ImportRow { reaction, .. }, line), fate) in rows.zip(fates) {
            let of_post = |why| format!("is of post {}, {why}", reaction.target.id()).into();
            match fate {
                Fate::Added | Fate::Withdrawn => self.summary.totals.reactions += 1,
                Fate::Replaced => self.summary.totals.replaced += 1,
                Fate::Outdated if reaction.unix_ms == self.manner.undated_ms => {
                    let fault =
                        "has no time, and its user has another kind there; see --default-time";
                    self.summary.refuse(line, fault.into());
                }
                Fate::Outdated => self.summary.totals.outdated += 1,
                Fate::Gone => self.summary.totals.gone += 1,
                Fate::Present => self.summary.totals.present += 1,
                Fate::Earlier => self.summary.totals.earlier += 1,
                Fate::Erased => self.summary.totals.erased += 1,
                Fate::PostDeleted => self.summary.refuse(line, of_post("which has been deleted")),
                Fate::NoSuchPost => {
                    let why = "which does not exist; create it, or use a type other than post";
                    self.summary.refuse(line, of_post(why));
                }
                Fate::Refused(error) => self.summary.refuse(line, refusal(&error)),
            }
        }
        // Rows that are only recognised go far faster, and must not set the size of those that follow.
        self.after_batch(if has_written { count } else { 0 }, took).await;
        Ok(())
    }

    async fn after_batch(&mut self, rows: usize, took: Duration) {
        self.summary.show_progress();
        let (rest, since) = (self.pace.after(rows, took, self.started.elapsed()), Instant::now());
        if !self.manner.dry_run && !self.importer.is_holding_back() {
            self.try_to_tell_caches().await;
            tokio::time::sleep_until((since + rest).into()).await;
        }
    }

    async fn commit(&mut self) -> anyhow::Result<()> {
        if self.importer.is_holding_back() {
            self.importer.commit().await?;
            self.try_to_tell_caches().await;
        }
        Ok(())
    }

    async fn look_for_hosts(&mut self) {
        if !self.pace.has_seen_host() && self.deployment.store.has_hosts().await.unwrap_or(true) {
            self.pace.note_host();
        }
    }

    /// Also says how long the try that succeeded took.
    async fn with_retries<T>(
        &mut self,
        mut attempt: impl AsyncFnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<(T, Duration), Error> {
        static WAITING: ThrottledWarning = ThrottledWarning::new("trying again");
        let (first, can_repeat) = (Instant::now(), !self.importer.is_holding_back());
        loop {
            let start = Instant::now();
            match attempt(self).await {
                Err(error @ (Error::Database(_) | Error::Locked(_) | Error::Busy))
                    if can_repeat && first.elapsed() < RETRY_LIMIT =>
                {
                    WAITING.report(&error);
                    // If another import has the lock, this makes the two take turns.
                    let _ = self.deployment.store.announce_host().await;
                }
                Err(Error::Conflict(_)) if can_repeat && first.elapsed() < RETRY_LIMIT => {}
                outcome => return outcome.map(|value| (value, start.elapsed())),
            }
            self.pace.note_host();
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn try_to_tell_caches(&self) {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot tell Redis of new rows yet");
        self.tell_caches().await.unwrap_or_else(|error| FAILING.report(&error));
    }

    /// What this leaves undone stays as a job, for the hosts.
    async fn tell_caches(&self) -> thumbup_backends::error::Result<()> {
        let Deployment { store, l2: Some(l2), journal, .. } = self.deployment else {
            return Ok(());
        };
        if self.manner.dry_run {
            return Ok(());
        }
        // Counts and users stay in Redis for longer than a second only where a journal has run.
        let may_be_cached = self.pace.has_seen_host()
            || store.cursors().await?.iter().any(|(_, cursor)| cursor.latest_epoch > 0);
        while let Some(stale) = store.next_invalidation().await? {
            if may_be_cached {
                invalidation::drop_from_redis(&stale, Some(l2), journal.as_deref()).await?;
            }
            store.finish_invalidation(&stale).await?;
        }
        Ok(())
    }
}

fn refusal(error: &Error) -> Fault {
    format!("was not stored, since {error}").into()
}
