//! The table's races, in every order in which two or three threads can take its locks.

use std::sync::Arc;

use futures_util::FutureExt;
use loom::sync::atomic::{AtomicU32, Ordering::SeqCst};
use loom::thread::JoinHandle;
use thumbup_core::{CachePolicy, Replacement};
use tokio::time::Instant;

use crate::hot_list::{FadingTopK, HotList};
use crate::load::{Joined, Need, Terms, Turn};
use crate::table::{Found, Table};

/// A source whose one value is a version number, behind a cache.
struct World {
    table: Arc<Table<u32, u32>>,
    version: AtomicU32,
}

/// A read that has its value, or will once another thread's load ends.
type Read = Result<u32, Turn<u32, u32>>;

impl World {
    fn read(&self, key: u32) -> Read {
        let (hash, now) = (self.table.hash(&key), Instant::now());
        if let Found::Fresh(value) = self.table.read(hash, &key, now) {
            return Ok(value);
        }
        let mut policy = CachePolicy::default();
        (policy.fresh_ms, policy.usable_ms) = (u64::MAX, u64::MAX);
        match self.table.join_for(Need::Miss, hash, &key, now) {
            Joined::Fresh(value) => Ok(value),
            Joined::Begun(fill) => {
                Ok(fill.finish(self.version.load(SeqCst), Some(Terms { hot: true, policy })))
            }
            Joined::Shared(turn) => Err(turn),
            Joined::Refreshing => unreachable!(),
        }
    }

    fn spawn<T: 'static + Send>(self: &Arc<Self>, act: fn(&Self) -> T) -> JoinHandle<T> {
        let world = self.clone();
        loom::thread::Builder::new().stack_size(1 << 16).spawn(move || act(&world)).unwrap()
    }
}

/// For when every thread has ended.
fn value(read: Read) -> Option<u32> {
    read.map_or_else(|mut turn| turn.outcome().now_or_never().expect("its load ended").ok(), Some)
}

fn explore(entries: u64, test: impl Fn(Arc<World>) + Send + Sync + Copy + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let run = move || {
            let (policy, hot) =
                (Replacement::new(entries, None, 0), FadingTopK::new(4, 1, u64::MAX));
            let table = Table::new(policy, Box::new(|_, _| 0), Some(HotList::new(hot)), true);
            test(Arc::new(World { table, version: AtomicU32::new(0) }));
        };
        loom::thread::Builder::new().stack_size(1 << 16).spawn(run).unwrap().join().unwrap();
    });
}

#[test]
fn readers_share_one_load_and_each_is_counted_once() {
    explore(2, |world| {
        let others = [(); 2].map(|()| world.spawn(|world| world.read(1)));
        let own = world.read(1);
        let others = others.map(|it| it.join().unwrap());
        assert_eq!((value(own), others.map(value)), (Some(0), [Some(0); 2]));
        let stats = world.table.stats();
        assert_eq!((stats.loads, stats.hits + stats.misses), (1, 3));
        assert_eq!(world.table.hot_keys(), [(1, 3)]);
    });
}

#[test]
fn no_read_after_an_invalidation_gets_what_was_loaded_before() {
    let ways: [fn(&Table<u32, u32>); 2] = [|table| table.invalidate(&1), Table::invalidate_all];
    for invalidate in ways {
        explore(2, move |world| {
            let others = [(); 2].map(|()| world.spawn(|world| world.read(1)));
            world.version.store(1, SeqCst);
            invalidate(&world.table);
            let later = world.read(1);
            assert!(others.map(|it| it.join().unwrap()).into_iter().all(|it| value(it).is_some()));
            assert_eq!([value(later), value(world.read(1))], [Some(1); 2]);
        });
    }
}

#[test]
fn the_limit_holds_while_entries_are_stored_hit_and_invalidated() {
    explore(1, |world| {
        assert_eq!(value(world.read(1)), Some(0));
        let reader = world.spawn(|world| [1, 2].map(|key| world.read(key)));
        let writer = world.spawn(|world| world.table.invalidate(&1));
        assert_eq!(value(world.read(3)), Some(0));
        assert!(world.table.stats().entries <= 1);
        assert_eq!(reader.join().unwrap().map(value), [Some(0); 2]);
        writer.join().unwrap();
        assert_eq!(world.table.stats().entries + world.table.room(), 1);
        assert_eq!(world.table.hot_keys().iter().map(|it| it.1).sum::<u64>(), 4);
    });
}

#[test]
fn a_load_that_is_given_up_answers_its_readers_and_frees_its_key() {
    explore(2, |world| {
        let quitter = world.spawn(|world| drop(world.table.join(1)));
        let writer = world.spawn(|world| world.table.invalidate(&1));
        let read = world.read(1);
        [quitter, writer].into_iter().for_each(|thread| thread.join().unwrap());
        let has_joined = read.is_err();
        assert_eq!(value(read).is_none(), has_joined);
        assert_eq!(value(world.read(1)), Some(0));
    });
}
