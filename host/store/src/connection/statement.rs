//! One statement on its way, with any that were deferred before it. It owns its connection, so it can
//! outlive a caller who leaves.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::pool::{Connection, Server};
use crate::error::{Error, Fault, Result};
use crate::row::{Output, Sql};

/// How long a cancelled statement may take to end, before its connection is closed under it.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a server is asked whether it is still committing.
const PROBE_PAUSE: Duration = Duration::from_secs(1);

/// The connection, if it can be used again, and the result.
pub(super) type Finished = (Option<Connection>, Result<Output>);

type Cancel = BoxFuture<'static, ()>;

pub(super) struct Statement {
    server: Arc<Server>,
    commits: bool,
    finished: BoxFuture<'static, Finished>,
    /// Known once there is a connection.
    cancel: Arc<Mutex<Option<Cancel>>>,
    deadline: Option<Instant>,
}

impl Statement {
    /// A session's first statement connects if there is no connection. Unless it commits, it is repeated if
    /// the server has closed the idle one.
    pub(super) fn new(
        server: Arc<Server>,
        mut connection: Option<Connection>,
        is_first: bool,
        script: Arc<[Sql]>,
        time_limit: Duration,
    ) -> Self {
        let commits = script.iter().any(|it| it.commits);
        let may_repeat = is_first && !commits;
        let cancel = Arc::new(Mutex::new(None));
        let (canceller, shared) = (cancel.clone(), server.clone());
        let finished = async move {
            let run = |connection| run(&server, connection, &canceller, script.clone());
            if let Some(connection) = connection.take() {
                match run(connection).await {
                    (None, Err(Error::Database(_))) if may_repeat => {}
                    finished => return finished,
                }
            } else if !is_first {
                return (None, Err(Error::database("the connection was lost")));
            }
            match server.connect().await {
                Ok(connection) => run(connection).await,
                Err(error) => (None, Err(error)),
            }
        };
        let deadline = Instant::now().checked_add(time_limit);
        Self { server: shared, commits, finished: finished.boxed(), cancel, deadline }
    }

    /// `None` once the deadline has passed.
    pub(super) async fn finish(&mut self) -> Option<Finished> {
        match self.deadline {
            Some(deadline) => timeout_at(deadline, &mut self.finished).await.ok(),
            None => Some((&mut self.finished).await),
        }
    }

    /// Stops the database's work on it, which closing the connection alone would not.
    ///
    /// A commit is waited for instead. One that waits for a standby takes a cancellation as leave to go on
    /// without it, and readers would then see what a failover can lose.
    pub(super) async fn give_up(mut self) {
        let Some(cancel) = self.cancel.lock().take() else { return };
        if self.commits {
            tokio::select! {
                _ = &mut self.finished => {}
                () = while_committing(&self.server) => {}
            }
        } else {
            let _ = timeout(CANCEL_TIMEOUT, cancel.then(|()| &mut self.finished)).await;
        }
    }
}

/// A commit keeps its place in the pool for this long, so stuck ones cannot use up the server's connections.
/// It ends if the server is silent or another has taken over, since no reply will come then.
async fn while_committing(server: &Server) {
    let Some(query) = server.engine.dialect().slow_commits else {
        return std::future::pending().await;
    };
    while has_rows(server, query).await {
        sleep(PROBE_PAUSE).await;
    }
}

/// On a new connection, since the pool may have none left.
async fn has_rows(server: &Server, query: &str) -> bool {
    let Ok(Connection { driver, .. }) = server.connect().await else { return false };
    let reply = timeout(CANCEL_TIMEOUT, driver.run([Sql::plain(query)].into())).await;
    matches!(reply, Ok((_, Ok(output))) if !output.rows.is_empty())
}

async fn run(
    server: &Server,
    Connection { driver, opened }: Connection,
    cancel: &Mutex<Option<Cancel>>,
    script: Arc<[Sql]>,
) -> Finished {
    *cancel.lock() = Some(driver.canceller());
    let (driver, output) = driver.run(script.clone()).await;
    *cancel.lock() = None;
    if output.as_ref().is_ok_and(|output| has_written(&script, output)) {
        server.note_write();
    }
    if let Err(Error::Lasting(fault, _)) = &output {
        server.learn_of(*fault);
        if *fault == Fault::ReadOnly {
            return (None, output);
        }
    }
    (driver.map(|driver| Connection { driver, opened }), output)
}

/// `output` is only the last statement's. Those that were deferred until a commit are writes.
fn has_written(script: &[Sql], output: &Output) -> bool {
    let commits_writes = script.iter().any(|it| it.commits && (it.is_call || script.len() > 1));
    commits_writes || output.changed > 0 && output.rows.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_is_sent_with_its_commit_counts_as_a_write() {
        let sql = |text: &str| Sql::new(text, Vec::new());
        let (update, nothing) = ("UPDATE blog SET thumbCount = 1", Output::default());
        assert!(has_written(&[sql(update), sql("COMMIT")], &nothing));
        assert!(has_written(&[sql(update)], &Output { rows: Vec::new(), changed: 1 }));
        assert!(!has_written(&[sql("COMMIT")], &nothing));
        assert!(!has_written(&[sql(update), sql("ROLLBACK")], &nothing));
    }
}
