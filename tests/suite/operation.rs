//! What is shipped for operators: the log, the files in `deploy`, and the API's description.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;
use thumbup_tests::{JWT_FLAGS, KEY, Kind, Reply, Stack, run, thumbup, token};

use crate::starting::{assert_refused, listening};

const EXAMPLE: &str = include_str!("../../deploy/thumbup.toml");

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{out}{err}");
    out.into()
}

#[tokio::test]
async fn the_example_has_every_setting_and_each_loads() {
    let folder = tempfile::tempdir().unwrap();
    let with = |config: &str, args: &[&str]| {
        fs::write(folder.path().join("a.toml"), config).unwrap();
        let mut command = thumbup(folder.path());
        command.args(args).arg("--config=a.toml");
        command
    };
    let lines = EXAMPLE.lines().filter_map(|line| line.strip_prefix('#'));
    let lines = lines.filter(|line| line.starts_with(char::is_alphabetic)).collect_vec();
    let names = lines.iter().map(|line| line.split(' ').next().unwrap());
    let names = names.sorted().join(", ");
    let unknown = with("a = 1", &["serve"]).output().unwrap();
    assert!(String::from_utf8_lossy(&unknown.stderr).ends_with(&format!(" are {names}\n")));
    succeeds(&mut with(&lines.join("\n"), &["completions", "bash"]));

    let help = succeeds(thumbup(folder.path()).args(["serve", "--help"]));
    let (mut defaults, entries) = (Vec::new(), help.split("\n      --").collect_vec());
    for line in lines {
        let (name, value) = line.split_once(" = ").unwrap();
        let entry =
            entries.iter().find(|it| it.contains(&format!("THUMBUP_{}]", name.to_uppercase())));
        if let Some((_, default)) = entry.unwrap().split_once("]\n          [default: ") {
            assert!(default.starts_with(&format!("{}]", value.trim_matches('"'))), "{line}");
            defaults.push(line);
        }
    }
    assert!(defaults.len() > 20);
    listening(with(&defaults.join("\n"), &["serve", "--listen=127.0.0.1:0"]), &folder).await;
    let misspelt = with("", &["serve"]).env("THUMBUP_REDIS_URL", "secret").output().unwrap();
    assert_refused(&misspelt, "did you mean THUMBUP_REDIS?");
}

#[tokio::test]
async fn only_variables_that_nothing_reads_get_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let others = "WATCH_URL FROM_REDIS PORT REDIS_PORT SERVICE_HOST REDIS_SERVICE_PORT \
                  SERVICE_PORT_HTTP_ALT PORT_8080_TCP REDIS_PORT_6379_TCP_ADDR";
    let unknown = ["CONFIG_FILE", "FROM_REDIS_URL", "PORTAL", "SERVICE_NAME"];
    let config = "cors_origins = ['https://a.example', 'https://b.example']\n\
                  trusted_proxies = ['127.0.0.1', '10.0.0.0/8']";
    fs::write(folder.path().join("a.toml"), config).unwrap();
    let mut command = thumbup(folder.path());
    command.args(["serve", "--listen=127.0.0.1:0"]).env("THUMBUP_CONFIG", "a.toml");
    command.envs(others.split(' ').chain(unknown).map(|name| (format!("THUMBUP_{name}"), "x")));
    let log = listening(command, &folder).await.0.log();
    let warned = log.lines().filter_map(|line| line.split_once(" is not a setting"));
    let warned = warned.map(|(start, _)| start.split_once("THUMBUP_").unwrap().1);
    assert_eq!(warned.sorted().collect_vec(), unknown);
}

#[tokio::test]
async fn every_command_has_examples_and_completions() {
    let text = async |command, arg| String::from_utf8(run(command, [arg]).await.stdout).unwrap();
    let completions = text("completions", "fish").await;
    let commands =
        "demo serve check switch adopt upgrade import export sinks proxy top watch replay";
    for command in commands.split(' ') {
        assert!(text(command, "--help").await.contains(&format!("Examples:\n  thumbup {command}")));
        assert!(completions.contains(&format!("-a \"{command}\"")));
    }
}

#[tokio::test]
async fn the_json_log_ties_lines_to_requests_and_holds_no_secret() {
    let mut stack = Stack::start(Kind::SqliteJournal).await;
    let flags = [&JWT_FLAGS[..], &["--log-format=json", "--access-log"]].concat();
    let host = stack.host_with(&flags).await;
    host.create_posts([1]).await;
    let cookie = host.log_in(7).await;
    let read = host.anonymous("GET", "/v1/posts/1?secret").header("cookie", &cookie);
    let made = Reply::of(read.header("x-request-id", "not \"plain\"")).await;
    stack.redis.as_mut().unwrap().process.kill();
    let like = host.anonymous("PUT", "/v1/posts/1/like").bearer_auth(token(7));
    assert_eq!(
        Reply::of(like.header("x-request-id", "ours-1")).await.header("x-request-id"),
        "ours-1"
    );
    assert_eq!(host.call("GET", "/readyz").await.status, 503);
    assert_eq!(host.metric("thumbup_refused_likes_total").await, 1);

    let log = host.process.log();
    let lines =
        log.lines().filter(|line| !line.starts_with("Listening") && !line.starts_with("Dashboard"));
    let lines = lines.map(|line| serde_json::from_str::<Value>(line).unwrap()).collect_vec();
    let of = |id: &str| lines.iter().filter(|line| line["request_id"] == id).collect_vec();
    assert_eq!(of(made.header("x-request-id"))[0]["path"], "/v1/posts/1");
    let ours = of("ours-1");
    assert!(
        ours.iter().any(|line| line["level"] == "WARN")
            && ours.iter().any(|line| line["status"] == 503)
    );
    let failed = run("serve", ["--log-format=json", "--listen=x"]).await;
    assert_eq!(serde_json::from_slice::<Value>(&failed.stderr).unwrap()["level"], "ERROR");
    for secret in [KEY, "secret", "plain", &token(7), cookie.split('.').next_back().unwrap()] {
        assert!(!log.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn promtool_accepts_the_metrics_and_the_alerts_fire() {
    let (stack, folder) = (Stack::start(Kind::Sqlite).await, tempfile::tempdir().unwrap());
    let (webhook, mut metrics) = (thumbup_tests::Webhook::start().await, String::new());
    let host = stack.host_with(&webhook.flags().each_ref().map(String::as_str)).await;
    thumbup_tests::eventually("the sink's metrics are there", async || {
        metrics = host.call("GET", "/metrics").await.text();
        metrics.contains("thumbup_sink_lag_seconds")
    })
    .await;
    fs::write(folder.path().join("metrics"), &metrics).unwrap();
    let promtool = |args: &str| {
        let input = fs::File::open(folder.path().join("metrics")).unwrap();
        succeeds(Command::new("promtool").args(args.split(' ')).stdin(input));
    };
    promtool("check metrics");
    promtool("check rules ../deploy/alerts.yml");
    promtool("test rules data/alerts.test.yml");
    let rules =
        include_str!("../../deploy/alerts.yml").lines().filter(|it| !it.contains("summary"));
    // A name in backticks is a table's.
    let words =
        rules.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_`".contains(c)));
    for name in words.filter(|word| word.starts_with("thumbup_")) {
        assert!(metrics.contains(&format!("\n{name}")), "{name}");
    }
}

/// The schema comes from the list's type, while a post on its own is sent from the cache.
#[tokio::test]
async fn a_post_is_the_same_alone_and_in_a_list() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&JWT_FLAGS).await;
    host.create_posts([1]).await;
    for credential in [KEY, &token(7)] {
        let read =
            async |path| Reply::of(host.anonymous("GET", path).bearer_auth(credential)).await;
        let (post, list) = (read("/v1/posts/1").await.text(), read("/v1/posts").await.text());
        assert_eq!(list, format!(r#"{{"items":[{post}],"next_cursor":null}}"#));
    }
}

#[tokio::test]
async fn openapi_keeps_the_names_in_generated_clients_and_tells_of_stale_lists() {
    let stack = Stack::start(Kind::Sqlite).await;
    let document = stack.host().await.call("GET", "/openapi.json").await.ok();
    let schemas = document["components"]["schemas"].as_object().unwrap();
    let released = "Advice Blog Counts Draft GivenId HotKeys Id JavaBlog JavaBlogs JavaOutcome \
                    JavaThumb JavaUser Likers Login Outcome OwnLikes Post Posts Problem Rates Rule \
                    Rules Status";
    for name in released.split(' ') {
        assert!(schemas.contains_key(name), "{name}");
    }
    for list in [&schemas["Posts"], &schemas["JavaBlogs"]] {
        assert_eq!(list["properties"]["stale"]["type"], "boolean");
        assert!(!list["required"].as_array().unwrap().contains(&"stale".into()));
    }
}

#[tokio::test]
async fn schemathesis_finds_no_failure_and_no_mismatch() {
    let (stack, folder) = (Stack::start(Kind::SqliteJournal).await, tempfile::tempdir().unwrap());
    let flags =
        [&JWT_FLAGS[..], &["--dev-login", "--user-rate=0", "--edge-key=a-key-for-the-edge"]]
            .concat();
    let host = stack.host_with(&flags).await;
    stack.database.query("INSERT INTO `user` VALUES (1, 'a')").await;
    host.create_posts(1..=30).await;
    // A long poll would outlast its patience, and so would a stream.
    fs::write(folder.path().join("schemathesis.toml"), "[parameters]\n\"query.wait\" = 0").unwrap();
    // `cargo xtask test` installs it in the target folder.
    let program =
        std::env::current_exe().unwrap().ancestors().nth(3).unwrap().join("python/bin/st");
    for (credential, paths) in
        [(KEY, "."), (&token(7), "login|like|reactions|/api"), ("a-key-for-the-edge", "edge")]
    {
        let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                      response_schema_conformance,response_headers_conformance";
        let mut st = Command::new(&program);
        st.current_dir(&folder).args([
            "run",
            &format!("{}/openapi.json", host.base),
            "--checks",
            checks,
        ]);
        st.args([
            "--header",
            &format!("Authorization: Bearer {credential}"),
            "--include-path-regex",
            paths,
            "--exclude-operation-id",
            "followCounts",
        ]);
        succeeds(
            st.args("--seed 1 --max-examples 15 --phases examples,coverage,fuzzing".split(' ')),
        );
    }
}
