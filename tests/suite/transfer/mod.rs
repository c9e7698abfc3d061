//! `import` and `export`.

mod again;
mod erasures;
mod exporting;
mod formats;
mod live;
mod meanings;
mod moving;
mod refusals;

use std::io::Write;
use std::process::{Child, Stdio};

use itertools::Itertools;
use serde_json::Value;
use thumbup_tests::{Kind, Stack, thumbup};

const HEADER: &str = "type,id,kind,user_id,reacted_at\n";

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Ran {
    async fn of(child: Child) -> Self {
        let output =
            tokio::task::spawn_blocking(|| child.wait_with_output()).await.unwrap().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { status: output.status.code(), out, err }
    }

    #[track_caller]
    fn says(&self, status: i32, summary: &str) -> &Self {
        assert_eq!((self.status, self.out.trim_end()), (Some(status), summary), "{}", self.err);
        self
    }

    #[track_caller]
    fn notes(&self, text: &str) -> &Self {
        assert!(self.err.contains(text), "no {text:?} in {self:?}");
        self
    }

    #[track_caller]
    fn fails_with(&self, cause: &str) {
        assert_eq!(self.notes(cause).status, Some(2), "{self:?}");
    }
}

/// `line` is a command and its flags, with spaces between them.
fn spawn(stack: &Stack, line: &str) -> Child {
    let (mut command, mut words) = (thumbup(&std::env::temp_dir()), line.split_whitespace());
    command.args(words.next()).args(stack.args(&[])).args(words).stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

async fn import(stack: &Stack, flags: &str, input: impl Into<Vec<u8>>) -> Ran {
    let mut child = spawn(stack, &format!("import {flags}"));
    let (mut pipe, input) = (child.stdin.take().unwrap(), input.into());
    // It may refuse before it has read everything.
    std::thread::spawn(move || pipe.write_all(&input));
    Ran::of(child).await
}

async fn export(stack: &Stack, flags: &str) -> String {
    let ran = Ran::of(spawn(stack, &format!("export {flags}"))).await;
    assert_eq!(ran.status, Some(0), "{}", ran.err);
    ran.out
}

/// Each as `<type> <id> <kind> <user> <time>`.
async fn reactions(stack: &Stack) -> Vec<String> {
    let text = export(stack, "").await;
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let fields = ["type", "id", "kind", "user_id", "reacted_at"];
    let lines = lines.filter(|line| line.get("thumbup").is_none());
    lines.map(|line| fields.iter().map(|it| line[it].as_str().unwrap()).join(" ")).collect()
}

async fn sqlite() -> Stack {
    Stack::start(Kind::Sqlite).await
}

/// Lines in which these users like one of seven comments.
fn rows(users: impl IntoIterator<Item = u32>) -> String {
    let row = |user| format!("comment,c{},like,u{user},2021-03-04 05:06:07\n", user % 7);
    users.into_iter().map(row).collect()
}

async fn stored(stack: &Stack) -> i64 {
    stack.database.number("SELECT COUNT(*) FROM thumbup_reaction").await
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    packed.finish().unwrap()
}
