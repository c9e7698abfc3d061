//! The host's detector, fed by every thread without making any of them wait.
//!
//! A thread notes accesses in a buffer of its own, and empties it into the detector only if nobody
//! else is doing so. If the detector stays busy until the buffer is full, samples are dropped and
//! counted.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use thumbup_core::TopK;

use super::Key;
use crate::metrics::METRICS;

const BUFFERS: usize = 64;
const DRAIN_AT: usize = 128;
const DROP_AT: usize = 4_096;
const RATE_WINDOW: Duration = Duration::from_secs(1);
const WINDOWS_PER_FADE: u64 = 20;

/// Alone on its cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Buffer(Mutex<Vec<Key>>);

struct Detector {
    top: TopK,
    name: String,
}

impl Detector {
    /// Returns whether the last key is hot.
    fn drain(&mut self, buffer: &mut Vec<Key>) -> bool {
        buffer.drain(..).fold(false, |_, key| {
            key.write(&mut self.name);
            self.top.add(self.name.as_bytes(), 1).is_ok_and(|added| added.hot)
        })
    }
}

/// The detector as it stood when the current window began, and the rates of the window before.
struct Window {
    start: Instant,
    before: TopK,
    rates: HashMap<Vec<u8>, f64>,
}

pub(crate) struct HotKey {
    pub(crate) name: String,
    pub(crate) count: u64,
    pub(crate) per_second: f64,
}

pub(crate) struct HotKeys {
    buffers: [Buffer; BUFFERS],
    detector: Mutex<Detector>,
    window: Mutex<Window>,
}

impl HotKeys {
    pub(crate) fn new(top: TopK) -> Self {
        let window = Window { start: Instant::now(), before: top.clone(), rates: HashMap::new() };
        Self {
            buffers: std::array::from_fn(|_| Buffer::default()),
            detector: Mutex::new(Detector { top, name: String::new() }),
            window: Mutex::new(window),
        }
    }

    /// Measures rates and fades counts, for ever.
    pub(crate) async fn keep_time(self: Arc<Self>) {
        for window in 1.. {
            tokio::time::sleep(RATE_WINDOW).await;
            self.end_window(Instant::now(), window % WINDOWS_PER_FADE == 0);
        }
    }

    /// Counts an access.
    pub(crate) fn count(&self, key: Key) {
        self.note(key, DRAIN_AT);
    }

    /// Counts an access, and says whether the key is hot. While another thread has the detector the
    /// answer is no: a key that really is hot will ask again in a moment.
    pub(crate) fn count_and_check(&self, key: Key) -> bool {
        self.note(key, 1)
    }

    fn note(&self, key: Key, drain_at: usize) -> bool {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static INDEX: usize = THREADS.fetch_add(1, Relaxed) % BUFFERS);

        let mut buffer = self.buffers[INDEX.with(|index| *index)].0.lock();
        buffer.push(key);
        if buffer.len() >= drain_at
            && let Some(mut detector) = self.detector.try_lock()
        {
            return detector.drain(&mut buffer);
        }
        if buffer.len() > DROP_AT {
            buffer.pop();
            METRICS.dropped_samples.inc();
        }
        false
    }

    /// A copy of the detector that includes every access so far.
    pub(crate) fn snapshot(&self) -> TopK {
        self.drained().top.clone()
    }

    /// The hottest keys first.
    pub(crate) fn list(&self, limit: usize) -> Vec<HotKey> {
        let window = self.window.lock();
        let top = self.snapshot();
        let seconds = window.start.elapsed().max(RATE_WINDOW).as_secs_f64();
        let hot = top.list().into_iter().take(limit).map(|item| {
            let so_far = item.count.saturating_sub(window.before.estimate(item.key)) as f64;
            HotKey {
                name: String::from_utf8_lossy(item.key).into(),
                count: item.count,
                // The window under way gives a lower bound, which shows a surge at once.
                per_second: window.rates.get(item.key).unwrap_or(&0.0).max(so_far / seconds),
            }
        });
        hot.collect()
    }

    fn end_window(&self, now: Instant, fade: bool) {
        let mut window = self.window.lock();
        let mut top = {
            let mut detector = self.drained();
            let copy = detector.top.clone();
            if fade {
                detector.top.fade();
            }
            copy
        };
        let seconds = now.duration_since(window.start).as_secs_f64();
        let rates = top.list().into_iter().map(|item| {
            let hits = item.count.saturating_sub(window.before.estimate(item.key));
            (item.key.to_vec(), hits as f64 / seconds)
        });
        let rates = rates.collect();
        if fade {
            top.fade();
        }
        *window = Window { start: now, before: top, rates };
    }

    fn drained(&self) -> MutexGuard<'_, Detector> {
        let mut detector = self.detector.lock();
        for buffer in &self.buffers {
            let mut taken = std::mem::take(&mut *buffer.0.lock());
            detector.drain(&mut taken);
        }
        detector
    }
}

#[cfg(test)]
mod tests {
    use thumbup_core::Config;

    use super::*;

    fn hot_keys() -> (HotKeys, Key) {
        let top = TopK::new(Config::new(10).min_count(3)).unwrap();
        (HotKeys::new(top), Key::parse("thumb:7:42").unwrap())
    }

    #[test]
    fn a_busy_detector_makes_nobody_wait_and_drops_are_counted() {
        let (hot, key) = hot_keys();
        let dropped = METRICS.dropped_samples.get();
        let busy = hot.detector.lock();
        (0..DROP_AT + 10).for_each(|_| assert!(!hot.count_and_check(key)));
        drop(busy);
        assert_eq!(METRICS.dropped_samples.get() - dropped, 10);
        assert!(hot.count_and_check(key));
        assert_eq!(hot.snapshot().estimate(b"thumb:7:42"), DROP_AT as u64 + 1);
    }

    #[test]
    fn every_threads_accesses_are_counted() {
        let (hot, key) = hot_keys();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..1_001).for_each(|_| hot.count(key)));
            }
        });
        assert_eq!(hot.list(1)[0].count, 8_008);
    }

    #[test]
    fn a_rate_is_true_across_a_fade() {
        let (hot, key) = hot_keys();
        let start = hot.window.lock().start;
        for second in 1..=3 {
            (0..100).for_each(|_| hot.count(key));
            hot.end_window(start + RATE_WINDOW * second, second == 2);
            assert_eq!(hot.list(1)[0].per_second, 100.0);
        }
        assert_eq!(hot.list(1)[0].count, 200);
    }
}
