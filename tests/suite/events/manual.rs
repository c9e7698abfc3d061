//! The programs in the guide, as they are written there.

use std::process::Command;

use thumbup_tests::{KEY, Kind, Stack};

use super::{declare, feed_of, like_post};

#[tokio::test]
async fn the_guides_programs_notify_once_for_a_burst_and_bridge_every_event() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    declare(&host).await;
    like_post(&host, 1..=1_000).await;
    like_post(&host, 1_001..=1_200).await;
    assert!(host.unlike(7, 1).await && host.like(7, 2).await);
    let last = feed_of(&host, 1_202).await.pop().unwrap();

    let blocks = include_str!("../../../docs/guides/events.md").split("```js\n").skip(1);
    let functions =
        blocks.filter_map(|rest| rest.split("```").next()).filter(|it| it.starts_with("async"));
    let calls = format!(
        r#"const [api, key] = ["{}", "{KEY}"];
        console.log(await notifyAuthors(api, key, "", console.log));
        let [cursor, sent] = ["", 0];
        const save = (next) => {{
          cursor = next;
          if (sent >= 1202) process.exit(console.log(cursor, sent));
        }};
        await bridge(api, key, {{ load: () => cursor, save }}, (all) => {{ sent += all.length; }});"#,
        host.base
    );
    let program = String::from_iter(functions.chain([&*calls]));
    let output =
        Command::new("node").args(["--input-type=module", "-e", &program]).output().unwrap();
    let cursor = last["id"].as_str().unwrap();
    let expected = format!("99 1199 more liked your post 1\n{cursor}\n{cursor} 1202\n");
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
}
