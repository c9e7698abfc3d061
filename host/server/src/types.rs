//! The declared types, as this host last read them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use itertools::Itertools;
use thumbup_store::{Definition, Mode, Objection, POST, Readers, Store, Type};
use tokio::time::Instant;

use crate::announcer::Announcer;
use crate::batcher::Batcher;
use crate::cache::Announcement;
use crate::error::Result;
use crate::tasks;
use crate::throttled_warning::ThrottledWarning;

const PERIOD: Duration = Duration::from_secs(1);
/// Between readings, however many requests name a type that does not exist.
const PAUSE: Duration = Duration::from_millis(50);

type ByName = HashMap<String, Arc<Type>>;

pub(crate) struct Types {
    store: Store,
    mode: Mode,
    announcer: Announcer,
    by_name: Arc<ArcSwap<ByName>>,
    readings: Batcher<(), ()>,
}

impl Types {
    pub(crate) async fn start(store: Store, mode: Mode, announcer: Announcer) -> Result<Arc<Self>> {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot read the types");
        let by_name = Arc::new(ArcSwap::from_pointee(read(&store).await?));
        let (source, shared, mut next) = (store.clone(), by_name.clone(), Instant::now());
        let readings = Batcher::spawn(usize::from(u16::MAX), move |callers: Vec<()>| {
            let (store, by_name, start) =
                (source.clone(), shared.clone(), next.max(Instant::now()));
            next = start + PAUSE;
            async move {
                tokio::time::sleep_until(start).await;
                by_name.store(read(&store).await?.into());
                Ok(callers)
            }
        });
        let types = Arc::new(Self { store, mode, announcer, by_name, readings });
        let kept = types.clone();
        tasks::service("types", async move {
            loop {
                tokio::time::sleep(PERIOD).await;
                kept.reload().await.unwrap_or_else(|error| FAILING.report(&error));
            }
        });
        Ok(types)
    }

    /// Reads the types as they are now.
    pub(crate) async fn reload(&self) -> Result<()> {
        self.readings.call(()).await
    }

    pub(crate) fn reload_soon(self: &Arc<Self>) {
        let types = self.clone();
        tasks::job("reading of types", async move { types.reload().await });
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Type>> {
        self.by_name.load().get(name).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Type>> {
        self.by_name.load().values().cloned().sorted_by(|a, b| a.name.cmp(&b.name)).collect()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.by_name.load().keys().cloned().sorted().collect()
    }

    /// Nobody but a back end may read a type that this host does not know.
    pub(crate) fn readers_of(&self, name: &str) -> Readers {
        self.by_name.load().get(name).map_or(Readers::Key, |it| it.definition.read)
    }

    pub(crate) fn post_readers(&self) -> Readers {
        self.readers_of(POST)
    }

    pub(crate) async fn put(
        &self,
        name: &str,
        new: &Definition,
    ) -> Result<Result<Type, Objection>> {
        let outcome = self.store.put_type(&self.mode, name, new).await?;
        if outcome.is_ok() {
            // Whatever fails here, every host's next reading makes up for.
            let _ = self.reload().await;
            self.announcer.announce(Announcement::Types).await;
        }
        Ok(outcome)
    }
}

async fn read(store: &Store) -> Result<ByName> {
    Ok(store.types().await?.into_iter().map(|it| (it.name.clone(), it.into())).collect())
}
