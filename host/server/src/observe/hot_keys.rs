//! The host's detectors: what each access adds to them, and the windows that give their rates.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thumbup_cache::internal::{Sampler, Tally};
use thumbup_core::TopK;
use tokio::sync::Notify;

use super::key::Key;
use super::measures::{self, Detectors, Measure, Reading, WINDOW, Window};
use super::recall::{CHECKS_PER_PERIOD, RecallMeter};
use crate::observe::metrics::METRICS;

const WINDOWS_PER_FADE: u64 = 20;
const WINDOWS_PER_CHECK: u64 = WINDOWS_PER_FADE / CHECKS_PER_PERIOD as u64;

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Clone, PartialEq)]
struct Sample {
    /// `None` for targets that are not named.
    key: Option<Key>,
    measure: Measure,
    weight: u32,
}

impl Sample {
    fn of(key: Key, access: Access) -> Self {
        let measure = match access {
            Access::Read => Measure::Reads,
            Access::Write => Measure::Writes,
        };
        Self { key: Some(key), measure, weight: 1 }
    }
}

struct Counter {
    detectors: Detectors,
    meter: RecallMeter,
    name: String,
    /// Whether the last key to be accessed is hot.
    hot: bool,
}

impl Tally for Counter {
    type Sample = Sample;

    fn add(&mut self, samples: &[Sample]) {
        let mut named = None;
        for &Sample { ref key, measure, weight } in samples {
            let (weight, is_access) =
                (weight.into(), matches!(measure, Measure::Reads | Measure::Writes));
            if !matches!(key, Some(Key::Mine(..))) {
                self.detectors.add_to_total(measure, weight);
                self.detectors.add_to_total(Measure::Accesses, if is_access { weight } else { 0 });
            }
            let Some(key) = key else { continue };
            if named.replace(key) != Some(key) {
                key.write(&mut self.name);
            }
            self.detectors.add(measure, &self.name, weight);
            if is_access {
                self.hot = self.detectors.add(Measure::Accesses, &self.name, weight);
                let _ = self.meter.reference().add(self.name.as_bytes(), weight);
            }
        }
    }

    fn on_dropped() {
        METRICS.dropped_samples.inc();
    }
}

pub(crate) struct HotKeys {
    sampler: Sampler<Counter>,
    /// The last whole window, and the detectors as they stood when the next began.
    windows: Mutex<(Arc<Window>, Detectors)>,
    window_ended: Notify,
}

impl HotKeys {
    pub(crate) fn new(accesses: TopK) -> Self {
        let meter = RecallMeter::new(&accesses, fastrand::u64(..));
        let detectors = Detectors::new(accesses);
        let (before, after) = (detectors.clone(), detectors.clone());
        let (start, length) = (Instant::now(), Duration::ZERO);
        let window =
            Window { start, before, after, length, until_fade: WINDOWS_PER_FADE, recall: None };
        Self {
            windows: Mutex::new((window.into(), detectors.clone())),
            sampler: Sampler::new(Counter { detectors, meter, name: String::new(), hot: false }),
            window_ended: Notify::new(),
        }
    }

    /// Measures rates and fades counts, for ever.
    pub(crate) async fn keep_time(self: Arc<Self>) {
        for until_fade in (0..WINDOWS_PER_FADE).rev().cycle() {
            tokio::time::sleep(WINDOW).await;
            self.end_window(Instant::now(), until_fade);
            self.window_ended.notify_waiters();
        }
    }

    pub(crate) async fn next_window(&self) {
        self.window_ended.notified().await;
    }

    pub(crate) fn last_window(&self) -> Arc<Window> {
        self.windows.lock().0.clone()
    }

    pub(crate) fn count(&self, key: Key, access: Access) {
        self.sampler.record(Sample::of(key, access));
    }

    /// Counts an access, and says whether the key is hot. While another thread has the detector the
    /// answer is no: a key that really is hot will ask again in a moment.
    pub(crate) fn count_and_check(&self, key: Key, access: Access) -> bool {
        self.sampler.record_now(Sample::of(key, access)).is_some_and(|counter| counter.hot)
    }

    /// Counts reads that were answered elsewhere. Without a key, they go only into the total.
    pub(crate) fn count_reads(&self, key: Option<Key>, reads: u64) {
        let weight = reads.try_into().unwrap_or(u32::MAX);
        self.sampler.record(Sample { key, measure: Measure::Reads, weight });
    }

    pub(crate) fn count_bytes(&self, key: Key, bytes: usize) {
        let weight = bytes.try_into().unwrap_or(u32::MAX);
        self.sampler.record(Sample { key: Some(key), measure: Measure::Bytes, weight });
    }

    pub(crate) fn count_time(&self, key: Key, waited: Duration) {
        let weight = waited.as_micros().try_into().unwrap_or(u32::MAX);
        self.sampler.record(Sample { key: Some(key), measure: Measure::Time, weight });
    }

    /// A copy of the detector that includes every access so far.
    pub(crate) fn snapshot(&self) -> TopK {
        self.sampler.drained().detectors.of(Measure::Accesses).clone()
    }

    pub(crate) fn reading(&self) -> Reading {
        let (last, before) = &*self.windows.lock();
        let (start, after) = (last.start + last.length, self.sampler.drained().detectors.clone());
        let (length, until_fade) = (start.elapsed(), last.until_fade);
        let current =
            Window { start, before: before.clone(), after, length, until_fade, recall: None };
        Reading { last: last.clone(), current }
    }

    /// Takes such keys out of the detectors, and out of the copies that give the rates.
    pub(crate) fn forget(&self, is_erased: impl Fn(&str) -> bool) {
        let (last, before) = &mut *self.windows.lock();
        let mut counter = self.sampler.drained();
        let Counter { detectors, meter, .. } = &mut *counter;
        let copies = [&*detectors, before, &last.before, &last.after];
        let listed =
            copies.into_iter().flat_map(Detectors::keys).chain(measures::keys(meter.reference()));
        let erased: HashSet<String> = listed.filter(|key| is_erased(key)).map(Into::into).collect();
        for key in &erased {
            let window = Arc::make_mut(last);
            for copy in [&mut *detectors, before, &mut window.before, &mut window.after] {
                copy.remove(key);
            }
            meter.reference().remove(key.as_bytes());
        }
    }

    fn end_window(&self, now: Instant, until_fade: u64) {
        let (last, before) = &mut *self.windows.lock();
        let mut counter = self.sampler.drained();
        let after = counter.detectors.clone();
        if until_fade.is_multiple_of(WINDOWS_PER_CHECK) {
            counter.meter.check(after.of(Measure::Accesses));
        }
        if until_fade == 0 {
            counter.detectors.fade();
            counter.meter.reference().fade();
        }
        let recall = counter.meter.recall();
        let before = std::mem::replace(before, counter.detectors.clone());
        drop(counter);
        let start = last.start + last.length;
        *last = Window { start, before, after, length: now - start, until_fade, recall }.into();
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
    fn what_a_busy_detector_drops_is_in_the_metric() {
        let (hot, key) = hot_keys();
        let before = METRICS.dropped_samples.get();
        let busy = hot.sampler.drained();
        (0..10_000).for_each(|_| assert!(!hot.count_and_check(key.clone(), Access::Read)));
        drop(busy);
        let dropped = METRICS.dropped_samples.get() - before;
        assert!(dropped > 0 && hot.count_and_check(key.clone(), Access::Read));
        assert_eq!(hot.snapshot().estimate(b"thumb:7:42"), 10_001 - dropped);
    }

    #[test]
    fn a_request_with_a_user_counts_once_in_the_total() {
        let (hot, mine) = hot_keys();
        for access in [Access::Read, Access::Write] {
            hot.count(Key::parse("post:42").unwrap(), access);
            hot.count(mine.clone(), access);
        }
        hot.count_reads(None, 5);
        let start = hot.windows.lock().0.start;
        hot.end_window(start + WINDOW, 1);
        let total = hot.reading().total_rates();
        assert_eq!(Measure::ALL.map(|measure| total.of(measure)), [7.0, 6.0, 1.0, 0.0, 0.0]);
    }

    #[test]
    fn a_forgotten_key_leaves_the_detectors_that_count_it_without_listing_it() {
        let (hot, mine) = hot_keys();
        for key in (1..=10).map(|post| Key::parse(&format!("post:{post}")).unwrap()) {
            hot.count_reads(Some(key), 100);
        }
        hot.count(mine, Access::Write);
        assert_eq!(hot.reading().count("thumb:7:42"), 1);
        hot.forget(|key| key.starts_with("thumb:7:"));
        assert_eq!(["thumb:7:42", "post:1"].map(|key| hot.reading().count(key)), [0, 100]);
    }

    #[test]
    fn a_rate_is_true_across_a_fade() {
        let (hot, key) = hot_keys();
        let start = hot.windows.lock().0.start;
        for second in 1..=3 {
            (0..100).for_each(|_| hot.count(key.clone(), Access::Read));
            hot.end_window(start + WINDOW * second, u64::from(second != 2));
            assert_eq!(hot.reading().rates("thumb:7:42").of(Measure::Reads), 100.0);
        }
        assert_eq!(hot.reading().count("thumb:7:42"), 200);
    }
}
