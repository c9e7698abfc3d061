//! A store with its tables, a set-up and the posts 1 to 3.

use std::sync::Arc;

use thumbup_store::{
    Action, Change, Counts, Draft, Kind, Location, Mode, PostId, Presence, Setup, Store, Target,
    Task, UserId,
};
use thumbup_tests::Database;

pub struct Fixture {
    pub store: Store,
    pub mode: Mode,
    pub database: Arc<Database>,
}

impl Fixture {
    pub async fn new(database: impl Into<Arc<Database>>) -> Self {
        let database = database.into();
        let store = Store::open(Location::url(&database.url()), true, 4).await.unwrap();
        assert!(store.setup().await.unwrap().is_none());
        store.migrate().await.unwrap();
        let mode = Mode { journal: true, redis: "cache thumb".into(), switches: 0 };
        store.create_setup(&Setup::generate(mode.clone()).unwrap()).await.unwrap();
        store.create_posts(&[1, 2, 3].map(|id| (post(id), Draft::default()))).await.unwrap();
        Self { store, mode, database }
    }

    /// Carries out every purge that is due.
    pub async fn purge(&self) {
        while let Some(job) = self.store.claim_job(None).await.unwrap() {
            let Some(Task::Purge(purge)) = &job.task else { panic!("another job") };
            while self.store.purge(purge).await.unwrap() {}
            self.store.release_job(&job, true).await.unwrap();
        }
    }

    pub async fn count(&self, id: i64) -> Presence<i64> {
        self.store.counts(&[post(id).into()]).await.unwrap().remove(0).map(|counts| counts.likes())
    }
}

pub fn post(id: i64) -> PostId {
    PostId::new(id).unwrap()
}

pub fn user(id: i64) -> UserId {
    UserId::new(id).unwrap()
}

pub fn like(by: i64, of: i64, liked: bool) -> Change {
    let (user, action) = (user(by).into(), if liked { Action::On } else { Action::Off });
    Change { user, target: post(of).into(), kind: Kind::LIKE, action, unix_ms: 1_700_000_000_000 }
}

pub fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub fn likes(of: i64, count: i64) -> (Target, Counts) {
    (post(of).into(), Counts::of_post(count))
}
