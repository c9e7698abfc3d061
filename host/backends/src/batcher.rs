//! Turns concurrent calls into batches, with no timer: whatever arrives while one batch runs makes
//! up the next. A lone call is therefore not delayed, and batches grow with the load.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};

use crate::error::{Error, Result};
use crate::tasks;

const MAX_WAITING: usize = 16_384;
/// A smaller batch is not worth splitting.
const MIN_SPLIT: usize = 128;
const MAX_WAIT: Duration = Duration::from_secs(5);
const TOO_SLOW: Error = Error::Busy("a back end is too slow");

pub struct Batcher<Request, Reply> {
    queue: mpsc::Sender<(Request, oneshot::Sender<Result<Reply>>)>,
}

/// How much runs at once.
pub struct Shape<Request> {
    /// Batches at a time.
    pub lanes: usize,
    /// A batch ends with the request that takes it to this weight.
    pub max_weight: usize,
    pub weight: fn(&Request) -> usize,
}

impl<Request: Send + 'static, Reply: Send + 'static> Batcher<Request, Reply> {
    /// `run` gets one batch at a time, and returns a reply for each request, in order.
    pub fn spawn<F>(max_batch: usize, run: impl FnMut(Vec<Request>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Reply>>> + Send,
    {
        Self::shaped(Shape { lanes: 1, max_weight: max_batch, weight: |_| 1 }, run)
    }

    pub fn shaped<F>(
        shape: Shape<Request>,
        run: impl FnMut(Vec<Request>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<Reply>>> + Send,
    {
        let Shape { lanes, max_weight, weight } = shape;
        let (queue, waiting) = mpsc::channel::<(_, oneshot::Sender<_>)>(MAX_WAITING);
        let (batcher, shared) =
            (Self { queue: queue.clone() }, Arc::new(Mutex::new((waiting, run))));
        for _ in 0..lanes {
            let (shared, queue) = (shared.clone(), queue.downgrade());
            tasks::service::<Option<()>>("batcher", async move {
                let mut limit = usize::MAX;
                loop {
                    let mut turn = shared.lock().await;
                    let (mut requests, mut callers, mut total) = (Vec::new(), Vec::new(), 0);
                    while total < max_weight && callers.len() < limit {
                        let next = match callers.is_empty() {
                            true => Some(turn.0.recv().await?),
                            false => turn.0.try_recv().ok(),
                        };
                        let Some((request, caller)) = next else { break };
                        // A caller that gave up has been told that it failed, or is gone.
                        if !caller.is_closed() {
                            total += weight(&request);
                            requests.push(request);
                            callers.push(caller);
                        }
                    }
                    let batch = turn.1(requests);
                    drop(turn);
                    let mut replies = batch.await.map(Vec::into_iter);
                    // Callers who come straight back would end up in one batch, and the host would
                    // idle while it ran. Two halves take turns instead.
                    let waiting = MAX_WAITING - queue.upgrade()?.capacity();
                    limit = (callers.len() + waiting).div_ceil(2).max(MIN_SPLIT);
                    for caller in callers {
                        let _ = caller.send(match &mut replies {
                            Ok(replies) => Ok(replies.next().expect("a reply for each request")),
                            Err(error) => Err(error.clone()),
                        });
                    }
                }
            });
        }
        batcher
    }

    pub async fn call(&self, request: Request) -> Result<Reply> {
        tokio::time::timeout(MAX_WAIT, self.call_untimed(request)).await.unwrap_or(Err(TOO_SLOW))
    }

    /// For a caller with a deadline of its own. Every timer takes a lock that all threads share.
    pub async fn call_untimed(&self, request: Request) -> Result<Reply> {
        let (caller, reply) = oneshot::channel();
        self.queue.try_send((request, caller)).map_err(|_| Error::Busy("the queue is full"))?;
        reply.await.unwrap_or(Err(TOO_SLOW))
    }
}

#[cfg(test)]
mod tests {

    use futures_util::FutureExt;
    use futures_util::future::{join, join_all};
    use parking_lot::Mutex;
    use tokio::time::Instant;

    use super::*;
    use crate::clock::advance_ms;

    const FAILS: usize = usize::MAX;

    type Batches = Arc<Mutex<Vec<Vec<usize>>>>;

    /// Doubles numbers, taking so long for each batch, and records the batches.
    fn doubler(max_batch: usize, batch_ms: u64) -> (Batcher<usize, usize>, Batches) {
        let batches = Batches::default();
        let record = batches.clone();
        let batcher = Batcher::spawn(max_batch, move |numbers: Vec<usize>| {
            record.lock().push(numbers.clone());
            async move {
                advance_ms(batch_ms).await;
                let doubled = numbers.iter().map(|number| number.checked_mul(2));
                doubled.collect::<Option<_>>().ok_or(Error::Busy("too large"))
            }
        });
        (batcher, batches)
    }

    #[tokio::test(start_paused = true)]
    async fn a_lone_call_is_not_delayed_and_those_during_it_share_the_next_batch() {
        let ((batcher, batches), start) = (doubler(3, 100), Instant::now());
        let calls = (0..5).map(async |number| {
            advance_ms(10 * number as u64).await;
            (batcher.call(number).await.unwrap(), start.elapsed().as_millis())
        });
        assert_eq!(join_all(calls).await, [(0, 100), (2, 200), (4, 200), (6, 200), (8, 300)]);
        assert_eq!(*batches.lock(), [vec![0], vec![1, 2, 3], vec![4]]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_reaches_every_caller_of_its_batch_and_no_other() {
        let (batcher, _) = doubler(2, 100);
        let replies = join_all([1, FAILS, 3].map(|number| batcher.call(number))).await;
        assert!(matches!(
            replies[..],
            [Err(Error::Busy("too large")), Err(Error::Busy("too large")), Ok(6)]
        ));
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_gives_up_after_five_seconds_and_is_then_never_run() {
        let ((batcher, batches), start) = (doubler(1, 6_000), Instant::now());
        let replies = join(batcher.call(1), batcher.call(2)).await;
        assert!(matches!(replies, (Err(Error::Busy(_)), Err(Error::Busy(_)))));
        assert_eq!(start.elapsed().as_millis(), 5_000);
        advance_ms(60_000).await;
        assert_eq!(*batches.lock(), [[1]]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_queue_refuses_at_once_and_recovers() {
        let (batcher, batches) = doubler(1_000, 100);
        assert!((0..MAX_WAITING).all(|number| batcher.call(number).now_or_never().is_none()));
        let refusal = batcher.call(1).now_or_never();
        assert!(matches!(refusal, Some(Err(Error::Busy("the queue is full")))));
        advance_ms(1).await;
        assert_eq!(batcher.call(7).await.unwrap(), 14);
        assert_eq!(*batches.lock(), [[7]]);
    }

    #[tokio::test(start_paused = true)]
    async fn many_callers_who_come_straight_back_take_turns_in_two_halves() {
        for (callers, largest) in [(100, 100), (600, 300)] {
            let (batcher, batches) = doubler(1_000, 100);
            let batcher = Arc::new(batcher);
            let callers = (0..callers).map(|number| {
                let batcher = batcher.clone();
                tasks::job("caller", async move {
                    for _ in 0..5 {
                        assert_eq!(batcher.call(number).await.unwrap(), 2 * number);
                    }
                })
            });
            assert!(join_all(callers).await.into_iter().all(|ended| ended.unwrap().is_some()));
            assert_eq!(batches.lock()[2..].iter().map(Vec::len).max(), Some(largest));
        }
    }
}
