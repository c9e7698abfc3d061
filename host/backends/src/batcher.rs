//! Turns concurrent calls into batches, with no timer: whatever arrives while one batch runs makes
//! up the next. A lone call is therefore not delayed, and batches grow with the load.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::tasks;

const MAX_WAITING: usize = 16_384;
/// A smaller batch is not worth splitting: with one lane, and with more.
const MIN_SPLIT: [usize; 2] = [128, 12];
const MAX_WAIT: Duration = Duration::from_secs(5);
const TOO_SLOW: Error = Error::Busy("a back end is too slow");

type Caller<Reply> = oneshot::Sender<Result<Reply>>;
type Running<Batch, Reply> = (Pin<Box<Batch>>, Vec<Caller<Reply>>);

pub struct Batcher<Request, Reply> {
    queue: mpsc::Sender<(Request, Caller<Reply>)>,
}

/// How much runs at once.
pub struct Shape<Request> {
    /// Batches at a time.
    pub lanes: usize,
    /// Fewer requests than this wait until no batch runs.
    pub min_overlap: usize,
    /// A batch ends with the request that takes it to this weight.
    pub max_weight: usize,
    pub weight: fn(&Request) -> usize,
}

impl<Request: Send + 'static, Reply: Send + 'static> Batcher<Request, Reply> {
    /// `run` gets one batch at a time, and returns a reply for each request, in order.
    pub fn spawn<F>(max_batch: usize, run: impl FnMut(Vec<Request>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Reply>>> + Send + 'static,
    {
        Self::shaped(Shape { lanes: 1, min_overlap: 1, max_weight: max_batch, weight: |_| 1 }, run)
    }

    pub fn shaped<F>(
        shape: Shape<Request>,
        mut run: impl FnMut(Vec<Request>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<Reply>>> + Send + 'static,
    {
        let (queue, waiting) = mpsc::channel(MAX_WAITING);
        let (next, running) = Default::default();
        let mut lanes =
            Lanes { shape, waiting, next, weight: 0, running, half: None, is_after_lull: true };
        tasks::service("batcher", poll_fn(move |context| lanes.poll(context, &mut run)));
        Self { queue }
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

impl Batcher<(), ()> {
    /// Runs `refresh` once for all who wait, and no more often than once in `pause`.
    pub fn paced<F>(pause: Duration, refresh: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let mut next = Instant::now();
        Self::spawn(usize::from(u16::MAX), move |callers| {
            let (start, refresh) = (next.max(Instant::now()), refresh());
            next = start + pause;
            async move {
                tokio::time::sleep_until(start).await;
                refresh.await.map(|()| callers)
            }
        })
    }
}

/// One task runs them all, since waking another thread would cost a lone request a tenth of its time.
struct Lanes<Request, Reply, Batch> {
    shape: Shape<Request>,
    waiting: mpsc::Receiver<(Request, Caller<Reply>)>,
    /// The batch that is being formed, and its weight.
    next: Vec<(Request, Caller<Reply>)>,
    weight: usize,
    running: Vec<Running<Batch, Reply>>,
    /// Half of all the callers that there were when a batch last ended.
    ///
    /// Callers who come straight back would end up in one batch, and the host would idle while it ran. Two
    /// halves take turns instead. Each batch has a fixed cost, so a second lane waits for a whole half.
    half: Option<usize>,
    /// No batch has ended since there was nothing to do, so those callers may have gone.
    is_after_lull: bool,
}

impl<Request, Reply, Batch: Future<Output = Result<Vec<Reply>>>> Lanes<Request, Reply, Batch> {
    /// Ends when the batcher has been dropped and no batch runs.
    fn poll(
        &mut self,
        context: &mut Context,
        mut run: impl FnMut(Vec<Request>) -> Batch,
    ) -> Poll<()> {
        loop {
            self.answer_finished(context);
            if self.running.len() == self.shape.lanes {
                return Poll::Pending;
            }
            let least = match self.running[..] {
                [] => 1,
                _ if self.is_after_lull => self.shape.min_overlap,
                _ => self.shape.min_overlap.max(self.half.unwrap_or(0)),
            };
            if !self.fill(context) && self.next.len() < least {
                if !self.running.is_empty() {
                    return Poll::Pending;
                }
                self.is_after_lull = true;
                return if self.waiting.is_closed() { Poll::Ready(()) } else { Poll::Pending };
            }
            // A caller that gave up has been told that it failed, or is gone.
            let (requests, callers): (Vec<_>, Vec<_>) =
                self.next.drain(..).filter(|it| !it.1.is_closed()).unzip();
            self.weight = 0;
            if !callers.is_empty() {
                self.running.push((Box::pin(run(requests)), callers));
            }
        }
    }

    /// Returns whether the next batch is full.
    fn fill(&mut self, context: &mut Context) -> bool {
        let min_split = MIN_SPLIT[usize::from(self.shape.lanes > 1)];
        let most = self.half.map_or(usize::MAX, |half| half.max(min_split));
        while self.weight < self.shape.max_weight && self.next.len() < most {
            // Polling alone would cut a batch short when the task has had its share of the thread.
            let arrival = self.waiting.try_recv().map(|it| Poll::Ready(Some(it)));
            let Poll::Ready(Some(arrival)) =
                arrival.unwrap_or_else(|_| self.waiting.poll_recv(context))
            else {
                return false;
            };
            self.weight += (self.shape.weight)(&arrival.0);
            self.next.push(arrival);
        }
        true
    }

    fn answer_finished(&mut self, context: &mut Context) {
        let in_batches: usize = self.running.iter().map(|it| it.1.len()).sum();
        self.running.retain_mut(|(batch, callers)| {
            let Poll::Ready(replies) = batch.poll_unpin(context) else { return true };
            self.half = Some((in_batches + self.next.len() + self.waiting.len()).div_ceil(2));
            self.is_after_lull = false;
            let mut replies = replies.map(Vec::into_iter);
            for caller in callers.drain(..) {
                let _ = caller.send(match &mut replies {
                    Ok(replies) => Ok(replies.next().expect("a reply for each request")),
                    Err(error) => Err(error.clone()),
                });
            }
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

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
    async fn a_second_lane_waits_for_half_of_the_callers() {
        let (shape, start) =
            (Shape { lanes: 2, min_overlap: 2, max_weight: 100, weight: |_| 1 }, Instant::now());
        let batcher = Batcher::shaped(shape, async |calls: Vec<()>| {
            advance_ms(100).await;
            Ok(calls)
        });
        let calls = [0, 10, 20, 30, 40, 50, 105, 125, 130].map(async |at_ms| {
            advance_ms(at_ms).await;
            batcher.call(()).await.map(|()| start.elapsed().as_millis()).unwrap()
        });
        // The fourth to sixth find both lanes busy, and the last three wait until they are three.
        assert_eq!(join_all(calls).await, [100, 120, 120, 200, 200, 200, 230, 230, 230]);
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
