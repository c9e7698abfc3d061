//! What a job on very many reactions does to somebody else's.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join;
use serde_json::json;
use thumbup_tests::{Host, Stack, sleep_ms};

/// Declares the type `comment`, and imports pairs of an id and a user.
pub async fn import(stack: &Stack, pairs: impl Iterator<Item = (String, String)>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = pairs.map(|(id, user)| format!("{id},{user},2021-03-04\n"));
    std::fs::write(&file, format!("id,user_id,created_at\n{}", String::from_iter(rows))).unwrap();
    let output =
        stack.run("import", &["--type=comment", "--declare", file.path().to_str().unwrap()]).await;
    assert!(output.status.success(), "{output:?}");
}

/// One client likes the targets that the job is working on, until `meanwhile` ends.
async fn print_latencies(
    what: &str,
    host: &Host,
    target: impl Fn() -> String,
    meanwhile: impl Future<Output = ()>,
) {
    let (is_over, start) = (Cell::new(false), Instant::now());
    let liking = async {
        let mut latencies = Vec::new();
        while !is_over.get() {
            let (user, sent) = (format!("new{}", fastrand::u64(..)), Instant::now());
            host.react(&user, &format!("comment/{}/like", target()), true).await.ok();
            latencies.push(sent.elapsed());
            sleep_ms(fastrand::u64(..10)).await;
        }
        latencies
    };
    let (mut latencies, ()) = join(liking, async {
        meanwhile.await;
        is_over.set(true);
    })
    .await;
    latencies.sort_unstable();
    let ms =
        |percent| Duration::as_secs_f64(&latencies[(latencies.len() - 1) * percent / 100]) * 1e3;
    let seconds = start.elapsed().as_secs_f64();
    println!("| {what} | {seconds:.0} s | {:.1} | {:.1} | {:.1} |", ms(50), ms(99), ms(100));
}

pub async fn run(name: &str, stack: Stack, rows: usize) {
    let of_user = (0..rows).map(|id| (format!("c{id}"), "heavy".into()));
    import(&stack, of_user.chain((0..rows).map(|user| ("viral".into(), format!("u{user}"))))).await;
    let host = stack.host().await;
    let any = || format!("c{}", fastrand::usize(..rows));
    let job = async |method, path, body: serde_json::Value| {
        while host.send(method, path, body.clone()).await.status != 204 {
            sleep_ms(500).await;
        }
    };
    print_latencies(&format!("{name} | None"), &host, any, sleep_ms(5_000)).await;
    let merge = job("POST", "/v1/targets/comment/viral/merge", json!({"into": "renamed"}));
    print_latencies("| Merge of the target", &host, || "renamed".into(), merge).await;
    print_latencies("| Ban of the user", &host, any, job("PUT", "/v1/users/heavy/ban", json!({})))
        .await;
    let merged = host.call("GET", "/v1/reactions/comment/renamed").await.ok();
    assert!(merged["counts"]["like"].as_u64() > Some(rows as u64));
}
