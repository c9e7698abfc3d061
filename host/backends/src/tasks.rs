//! Owns every background task, so that none fails unnoticed or is cut off by a clean stop.

use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

static TRACKER: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
static STOPPING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static FAILED: SetOnce<&'static str> = SetOnce::const_new();

/// Starts a task that the host cannot do without. It runs until [`stop`], and its panic is a
/// [`failure`] of the whole process. The handle gives `None` unless it ran to its end.
pub fn service<T: Send + 'static>(
    name: &'static str,
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<Option<T>> {
    TRACKER.spawn(async move {
        let ended = guarded(name, STOPPING.run_until_cancelled(work)).await;
        if ended.is_none() {
            fail(name);
        }
        ended.flatten()
    })
}

/// Starts a short task that must finish even if its client leaves. A panic is logged and fails only
/// this task, so that no request can bring the host down.
pub fn job<T: Send + 'static>(
    name: &'static str,
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<Option<T>> {
    TRACKER.spawn(guarded(name, work))
}

async fn guarded<T>(name: &'static str, work: impl Future<Output = T>) -> Option<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.inspect_err(|_| tracing::error!("the task {name:?} panicked; this is a bug")).ok()
}

/// Has the host stop, since this task cannot go on.
pub fn fail(name: &'static str) {
    let _ = FAILED.set(name);
}

/// Waits for [`stop`].
pub async fn stopping() {
    STOPPING.cancelled().await;
}

/// Waits until a task has failed, and gives its name.
pub async fn failure() -> &'static str {
    FAILED.wait().await
}

/// Ends the services, and gives the jobs some time to finish.
pub async fn stop(deadline: Duration) {
    STOPPING.cancel();
    TRACKER.close();
    let _ = tokio::time::timeout(deadline, TRACKER.wait()).await;
}
