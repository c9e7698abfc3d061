//! Jobs whose host is killed midway, while clients write to what they work on, and beside other jobs.
//!
//! Each run has users and targets of its own, so it knows exactly which rows must be left.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::plan::Fault;
use super::work::THREAD;
use super::world::World;
use crate::{Client, Database, eventually, sleep_ms};

/// Enough for a job to take several steps.
const ROWS: usize = 1_500;
const NO_BODY: Value = Value::Null;
/// Vitess has no view `reactions`.
const THREADS_ON_SHARDS: &str = "(SELECT type, SUBSTRING(name, 8) id, ELT(kind + 1, 'up', 'down') kind, \
     userId user_id FROM thumbup_reaction JOIN thumbup_target t ON t.id = target) r";

/// A target's id, a kind and a user.
type Row = [String; 3];

pub(super) async fn inject(fault: Fault, world: &mut World, rng: &mut Rng) {
    let (mark, host) = (format!("{:08x}", rng.u32(..)), rng.usize(..2));
    let mut run = Run { world, mark, host, pause_ms: rng.u64(..30) };
    let outcome = match fault {
        Fault::KillBan => run.ban().await,
        Fault::KillMergeOfTargets => run.merge_targets().await,
        _ => run.merge_users().await,
    };
    world.history.lock().unwrap().violations.extend(outcome.err());
}

struct Run<'a> {
    world: &'a mut World,
    /// Ends each of its ids.
    mark: String,
    /// The one that is asked, and killed.
    host: usize,
    pause_ms: u64,
}

/// Sends one new reaction after another, to each host in turn.
struct Racer(Arc<AtomicBool>, JoinHandle<Vec<(Row, Instant, u16)>>);

/// What a racer was told.
struct Race {
    acknowledged: BTreeSet<Row>,
    in_doubt: BTreeSet<Row>,
    last_sent_with_success: Option<Instant>,
}

impl Racer {
    fn start(world: &World, row: impl Fn(usize) -> Row + Send + 'static) -> Self {
        let hosts = world.hosts.each_ref().map(|host| Client::clone(host));
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let racing = async move {
            let mut sent = Vec::new();
            while !stopped.load(Relaxed) {
                let ([id, kind, user], at) = (row(sent.len()), Instant::now());
                let reply = hosts[sent.len() % 2]
                    .react(&user, &format!("{THREAD}/{id}/{kind}"), true)
                    .await;
                sent.push(([id, kind, user], at, reply.status));
                sleep_ms(5).await;
            }
            sent
        };
        Self(stop, tokio::spawn(racing))
    }

    async fn stop(self) -> Race {
        self.0.store(true, Relaxed);
        let sent = self.1.await.unwrap();
        assert!(sent.iter().all(|it| [0, 200, 403, 409, 503].contains(&it.2)), "{sent:?}");
        let with = |statuses: &'static [u16]| sent.iter().filter(|it| statuses.contains(&it.2));
        Race {
            acknowledged: with(&[200]).map(|it| it.0.clone()).collect(),
            in_doubt: with(&[0, 503]).map(|it| it.0.clone()).collect(),
            last_sent_with_success: with(&[200]).map(|it| it.1).max(),
        }
    }
}

impl Race {
    fn expect_none_after(&self, answered: Instant, what: &str) -> Result<(), String> {
        let is_right = self.last_sent_with_success.is_none_or(|sent| sent < answered);
        is_right.then_some(()).ok_or(format!("a change was acknowledged after {what}"))
    }

    /// With this part of each row replaced.
    fn moved(self, part: usize, to: &str) -> Self {
        let all = |rows| moved(rows, part, to);
        Self { acknowledged: all(self.acknowledged), in_doubt: all(self.in_doubt), ..self }
    }
}

fn moved(rows: BTreeSet<Row>, part: usize, to: &str) -> BTreeSet<Row> {
    rows.into_iter().update(|row| row[part] = to.into()).collect()
}

impl Run<'_> {
    async fn ban(&mut self) -> Result<(), String> {
        let (user, path) = (self.id("user"), format!("/v1/users/{}/ban", self.id("user")));
        let votes = self.rows(0..ROWS, ["t#", "up", "user"]);
        self.import(&votes, 2020).await;
        let racer = self.racer(["new#", "up", "user"]);
        let answered = self.begin("PUT", &path, NO_BODY, &user).await;
        self.kill().await;
        let more = self.rows(0..300, ["imported#", "up", "user"]);
        self.import(&more, 2020).await;
        self.finish("PUT", &path, NO_BODY).await;
        let race = racer.stop().await;
        race.expect_none_after(answered.await.unwrap(), "the ban")?;
        self.expect(BTreeSet::new(), None).await?;

        self.begin("DELETE", &path, NO_BODY, &user).await;
        self.kill().await;
        self.finish("DELETE", &path, NO_BODY).await;
        self.expect(&votes | &more, Some(&race)).await
    }

    async fn merge_targets(&mut self) -> Result<(), String> {
        let (from, into) = (self.id("from"), self.id("into"));
        let (path, body) = (format!("/v1/targets/{THREAD}/{from}"), json!({"into": into}));
        let [ups, downs] = [(0..ROWS, "from", "up"), (1_000..2_000, "into", "down")]
            .map(|(users, id, kind)| self.rows(users, [id, kind, "u#"]));
        let erased = self.rows(0..1, ["from", "up", "erased"]);
        self.import(&(&ups | &erased), 2020).await;
        self.import(&downs, 2021).await;
        let racer = self.racer(["from", "up", "new#"]);
        self.begin("POST", &format!("{path}/merge"), body.clone(), &from).await;
        self.kill().await;
        let (more, ban) = (self.rows(0..300, ["from", "up", "imported#"]), self.id("u999"));
        self.finish("PUT", &format!("/v1/users/{ban}/ban"), NO_BODY).await;
        self.import(&more, 2020).await;
        self.finish("DELETE", &format!("/v1/users/{}", self.id("erased")), NO_BODY).await;
        // Once the merge is over, the source takes reactions again, until it is locked.
        self.finish("PUT", &format!("{path}/lock"), NO_BODY).await;
        let locked = Instant::now();
        self.finish("POST", &format!("{path}/merge"), body).await;
        self.finish("DELETE", &format!("/v1/users/{ban}/ban"), NO_BODY).await;
        let race = racer.stop().await.moved(0, &into);
        race.expect_none_after(locked, "the lock")?;
        let ups = moved(&self.rows(0..1_000, ["from", "up", "u#"]) | &more, 0, &into);
        self.expect(&ups | &downs, Some(&race)).await
    }

    async fn merge_users(&mut self) -> Result<(), String> {
        let (from, into) = (self.id("from"), self.id("into"));
        let (path, body) = (format!("/v1/users/{from}/merge"), json!({"into": into}));
        let [ups, downs] = [(0..ROWS, "up", "from"), (1_000..ROWS, "down", "into")]
            .map(|(ids, kind, user)| self.rows(ids, ["t#", kind, user]));
        self.import(&ups, 2021).await;
        self.import(&downs, 2020).await;
        let racer = self.racer(["new#", "up", "from"]);
        self.begin("POST", &path, body.clone(), &from).await;
        self.kill().await;
        let ban = format!("/v1/users/{into}/ban");
        self.finish("PUT", &format!("/v1/targets/{THREAD}/{}/lock", self.id("t999")), NO_BODY)
            .await;
        self.finish("PUT", &ban, NO_BODY).await;
        self.finish("DELETE", &ban, NO_BODY).await;
        let race = racer.stop().await.moved(2, &into);
        self.finish("POST", &path, body).await;
        self.expect(moved(ups, 2, &into), Some(&race)).await
    }

    fn id(&self, name: &str) -> String {
        format!("{name}-{}", self.mark)
    }

    /// `#` stands for the row's number.
    fn pattern(&self, [id, kind, user]: [&str; 3]) -> impl Fn(usize) -> Row + use<> {
        let parts = [self.id(id), kind.into(), self.id(user)];
        move |number| parts.each_ref().map(|part| part.replace('#', &number.to_string()))
    }

    fn rows(&self, numbers: Range<usize>, parts: [&str; 3]) -> BTreeSet<Row> {
        numbers.map(self.pattern(parts)).collect()
    }

    fn racer(&self, parts: [&str; 3]) -> Racer {
        Racer::start(self.world, self.pattern(parts))
    }

    async fn import(&self, rows: &BTreeSet<Row>, year: u32) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rows = rows.iter().map(|row| format!("{THREAD},{},{year}-01-01\n", row.join(",")));
        std::fs::write(&file, format!("type,id,kind,user_id,reacted_at\n{}", rows.format("")))
            .unwrap();
        let output = self.world.run("import", &[file.path().to_str().unwrap()]).await;
        assert!(output.status.success(), "{output:?}");
    }

    /// Returns once the job has taken a step with the imported rows of this user or target. The task gives the time of
    /// the first answer, by either host.
    async fn begin(
        &self,
        method: &'static str,
        path: &str,
        body: Value,
        owner: &str,
    ) -> JoinHandle<Instant> {
        let rows = format!(
            "SELECT COUNT(*) FROM thumbup_reaction r JOIN thumbup_target t ON t.id = r.target \
             WHERE (userId = '{owner}' OR name = '{THREAD}:{owner}') AND createTime < 1700000000000"
        );
        let (before, path) = (self.world.database.number(&rows).await, path.to_owned());
        let hosts = [self.host, 1 - self.host].map(|at| Client::clone(&self.world.hosts[at]));
        let body = if body.is_null() { json!({}) } else { body };
        let answer = tokio::spawn(async move {
            for host in hosts.iter().cycle().take(100) {
                if host.send(method, &path, body.clone()).await.status / 100 == 2 {
                    return Instant::now();
                }
                sleep_ms(100).await;
            }
            panic!("{path} is never answered")
        });
        eventually("the job has begun", async || self.world.database.number(&rows).await != before)
            .await;
        answer
    }

    async fn kill(&mut self) {
        sleep_ms(self.pause_ms).await;
        self.world.hosts[self.host].restart().await;
    }

    async fn finish(&self, method: &str, path: &str, body: Value) {
        self.world.hosts[1 - self.host].finish(method, path, body).await;
    }

    /// The rows must be these and the racer's, and the last count that the feed gives of each target must be right.
    async fn expect(&self, mut rows: BTreeSet<Row>, race: Option<&Race>) -> Result<(), String> {
        self.world.wait_for_flush().await;
        let view = match self.world.database {
            Database::Vitess(_) => THREADS_ON_SHARDS,
            _ => "reactions",
        };
        let sql = format!(
            "SELECT id, kind, user_id FROM {view} WHERE type = '{THREAD}' AND id LIKE '%{}'",
            self.mark
        );
        let stored = self.world.database.query(&sql).await.into_iter();
        let stored: BTreeSet<Row> = stored.map(|row| row.try_into().unwrap()).collect();
        rows.extend(race.into_iter().flat_map(|it| &it.acknowledged | &(&it.in_doubt & &stored)));
        if let Some(row) = stored.symmetric_difference(&rows).next() {
            return Err(format!("after a job, {row:?} is stored: {}", stored.contains(row)));
        }
        let Some((_, cursor)) = &self.world.feed else { return Ok(()) };
        let (counts, mut told) =
            (stored.iter().counts_by(|[id, kind, _]| (&**id, &**kind)), BTreeMap::new());
        let events = self.world.hosts[0].feed(cursor.clone()).await.0;
        for data in events.iter().map(|it| &it["data"]).filter(|it| it["count"].is_number()) {
            let [id, kind] = ["id", "kind"].map(|field| data[field].as_str().unwrap());
            told.extend(id.ends_with(&self.mark).then_some(((id, kind), &data["count"])));
        }
        let wrong =
            told.iter().find(|(of, count)| ***count != counts.get(*of).copied().unwrap_or(0));
        match wrong {
            None if told.is_empty() => Err("a job has told of no count".into()),
            None => Ok(()),
            Some(wrong) => Err(format!("after a job, the feed's last count is wrong: {wrong:?}")),
        }
    }
}
