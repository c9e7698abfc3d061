//! The declared types, as this host last read them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use itertools::Itertools;
use thumbup_backends::batcher::Batcher;
use thumbup_backends::error::Result;
use thumbup_backends::l2::Announcement;
use thumbup_store::{Declaration, Mode, Objection, POST, Readers, Store, Type};

use crate::delivery::announcer::Announcer;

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
        let by_name = Arc::new(ArcSwap::from_pointee(read(&store).await?));
        let (source, shared) = (store.clone(), by_name.clone());
        let readings = Batcher::paced(PAUSE, move || {
            let (store, by_name) = (source.clone(), shared.clone());
            async move { read(&store).await.map(|all| by_name.store(all.into())) }
        });
        Ok(Arc::new(Self { store, mode, announcer, by_name, readings }))
    }

    /// Reads the types as they are now.
    pub(crate) async fn reload(&self) -> Result<()> {
        self.readings.call(()).await
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Type>> {
        self.by_name.load().get(name).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Type>> {
        self.by_name.load().values().cloned().sorted_by(|a, b| a.name.cmp(&b.name)).collect()
    }

    /// Nobody but a back end may read a type that this host does not know.
    pub(crate) fn readers_of(&self, name: &str) -> Readers {
        self.by_name.load().get(name).map_or(Readers::Key, |it| it.definition.read)
    }

    pub(crate) fn post(&self) -> Arc<Type> {
        self.get(POST).expect("it is built in")
    }

    pub(crate) fn post_readers(&self) -> Readers {
        self.readers_of(POST)
    }

    pub(crate) async fn put(
        &self,
        name: &str,
        new: &Declaration,
    ) -> Result<Result<Type, Objection>> {
        Ok(self.spread(self.store.put_type(&self.mode, name, new).await?).await)
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<Result<(), Objection>> {
        Ok(self.spread(self.store.delete_type(&self.mode, name).await?).await)
    }

    async fn spread<T>(&self, outcome: Result<T, Objection>) -> Result<T, Objection> {
        if outcome.is_ok() {
            // Whatever fails here, the change log makes up for.
            let _ = self.reload().await;
            self.announcer.announce(Announcement::Log).await;
        }
        outcome
    }
}

async fn read(store: &Store) -> Result<ByName> {
    Ok(store.types().await?.into_iter().map(|it| (it.name.clone(), it.into())).collect())
}
