//! Feeds one detector from every thread without making any of them wait.
//!
//! A thread notes samples in a buffer of its own, and empties it into the detector only if nobody
//! else is doing so. If the detector stays busy until the buffer is full, samples are dropped.
//! Caffeine records its reads in the same way.

use std::ops::DerefMut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use crate::sync::Padded;

const BUFFERS: usize = 64;
const DRAIN_AT: usize = 256;
const DROP_AT: usize = 8_192;

type Buffer<S> = Padded<Mutex<Vec<S>>>;

/// What a [`Sampler`] feeds.
pub trait Tally {
    /// One access.
    type Sample;

    /// Counts one thread's samples, oldest first.
    fn add(&mut self, samples: &[Self::Sample]);

    /// Called for each sample that is dropped.
    fn on_dropped() {}
}

/// A [`Tally`] that threads share.
pub struct Sampler<T: Tally> {
    buffers: Box<[Buffer<T::Sample>; BUFFERS]>,
    tally: Padded<Mutex<T>>,
}

impl<T: Tally> Sampler<T> {
    /// Starts with empty buffers.
    pub fn new(tally: T) -> Self {
        let empty = |_| Padded(Mutex::new(Vec::new()));
        Self { buffers: Box::new(std::array::from_fn(empty)), tally: Padded(Mutex::new(tally)) }
    }

    /// Has the sample counted sooner or later.
    #[inline]
    pub fn record(&self, sample: T::Sample) {
        let mut buffer = self.buffers[thread_index()].0.lock();

        buffer.push(sample);
        if buffer.len() >= DRAIN_AT {
            self.try_drain(&mut buffer);
        }
    }

    /// Has the sample counted at once, and lends the tally. While another thread has that, it
    /// gives `None`, and the sample is counted later.
    pub fn record_now(&self, sample: T::Sample) -> Option<impl DerefMut<Target = T>> {
        let mut buffer = self.buffers[thread_index()].0.lock();
        buffer.push(sample);
        self.try_drain(&mut buffer)
    }

    /// Waits for the tally, and lends it.
    pub fn lock(&self) -> impl DerefMut<Target = T> {
        self.tally.0.lock()
    }

    /// Waits for the tally, and lends it with every sample so far counted.
    pub fn drained(&self) -> impl DerefMut<Target = T> {
        let mut tally = self.tally.0.lock();
        for buffer in self.buffers.iter() {
            let taken = std::mem::take(&mut *buffer.0.lock());
            tally.add(&taken);
        }
        tally
    }

    #[inline(never)]
    fn try_drain(&self, buffer: &mut Vec<T::Sample>) -> Option<MutexGuard<'_, T>> {
        let mut tally = self.tally.0.try_lock();
        if let Some(tally) = &mut tally {
            tally.add(buffer);
            buffer.clear();
        } else if buffer.len() > DROP_AT {
            buffer.pop();

            T::on_dropped();
        }
        tally
    }
}

#[inline]
fn thread_index() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static INDEX: usize = THREADS.fetch_add(1, Relaxed));
    INDEX.with(|index| index % BUFFERS)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Sum(usize);

    impl Tally for Sum {
        type Sample = usize;

        fn add(&mut self, samples: &[usize]) {
            self.0 += samples.iter().sum::<usize>();
        }
    }

    #[test]
    fn a_busy_tally_makes_nobody_wait_and_its_backlog_is_bounded() {
        let sampler = Sampler::new(Sum(0));
        let busy = sampler.drained();
        (0..DROP_AT + 10).for_each(|_| assert!(sampler.record_now(1).is_none()));
        drop(busy);

        assert_eq!(sampler.record_now(1).unwrap().0, DROP_AT + 1);
    }

    #[test]
    fn every_threads_samples_are_counted() {
        let sampler = Sampler::new(Sum(0));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..1_001).for_each(|_| sampler.record(1)));
            }
        });
        assert_eq!(sampler.drained().0, 8_008);
    }
}
