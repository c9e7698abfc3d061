//! `export`, and the move to another engine.

use std::io::Read;

use serde_json::json;
use thumbup_tests::Host;

use super::*;

/// Ids that a collation would merge or sort otherwise, and one that a terminal would obey.
const IDS: [&str; 9] = ["a", "A", "a ", "á", "10", "9", "👍", "a\"\\", "\u{202e}x"];

#[tokio::test]
async fn an_export_comes_out_of_another_engine_as_the_same_bytes() {
    let first = sqlite().await;
    let host = first.host().await;
    // The kinds' places differ from their order, as they will not in the copy.
    host.declare("emoji", json!({"kinds": ["gone", "🎉", "❤️"]})).await;
    host.declare("emoji", json!({"kinds": ["❤️", "🎉"], "read": "user"})).await;
    host.declare("emoji-2", json!({"kinds": ["up", "down"], "exclusive": true})).await;
    host.declare("post", json!({"guests": true})).await;
    host.create_posts([2, 10, 11]).await;
    let text = json!({"title": "Größe 👍", "content": "a\n\u{1}\u{9b}2J ", "cover_img": "x", "author_id": 7});
    host.put_post(i64::MAX, text).await.ok();
    host.put_post(10, json!({"author_id": "007 ann's"})).await.ok();
    let pairs = IDS.iter().cartesian_product(IDS).cartesian_product(["🎉", "❤"]);
    let emoji = pairs.map(
        |((id, user), kind)| json!({"type": "emoji", "id": id, "kind": kind, "user_id": user}),
    );
    let likes = ["2", "10", "11"].iter().cartesian_product(IDS);
    let likes =
        likes.map(|(id, user)| json!({"type": "post", "id": id, "kind": "like", "user_id": user}));
    host.send("POST", "/v1/reactions", json!({"items": emoji.chain(likes).collect_vec()}))
        .await
        .ok();
    assert_eq!(host.call("DELETE", "/v1/posts/11").await.status, 204);
    assert_eq!(host.call("DELETE", "/v1/reactions/emoji/9").await.status, 204);
    // More than a page for one target, whose pages end inside a user, and a count that has drifted.
    let viral = (0..2_600).cartesian_product(["🎉", "❤"]).skip(1);
    let viral = viral.map(|(user, kind)| format!("emoji,viral,{kind},u{user},1616691967123\n"));
    let many = (0..1_000).map(|id| format!("emoji-2,{id},up,7,1616691967\n"));
    let likes = (100..5_300).map(|user| format!("post,2,like,{user},1616691967\n"));
    import(&first, "", HEADER.to_owned() + &viral.chain(many).chain(likes).join("")).await;
    first.database.query("UPDATE thumbup_target SET counts = '0' WHERE name = 'emoji:viral'").await;
    first.database.query("UPDATE blog SET createTime = '2019-01-02 03:04:05'").await;

    let original = export(&first, "").await;
    assert!(!original.contains(['\u{202e}', '\u{9b}', '\u{1}']));
    let mut copies = Vec::new();
    for kind in [Kind::Mysql, Kind::Postgres, Kind::Sqlite] {
        let (copy, source) = (Stack::start(kind).await, copies.last().unwrap_or(&original));
        // 8 * 9 * 2 emoji, 2 * 9 likes, and then 5,199, 1,000 and 5,200.
        import(&copy, "", &**source)
            .await
            .says(0, "Added 11,561 reactions, 3 posts, 1 deleted post.");
        assert_eq!(copy.database.miscounted().await, 0);
        copies.push(export(&copy, "").await);
        assert!(*copies.last().unwrap() == original, "{kind:?} gives other bytes");
        let host = copy.host().await;
        assert_eq!(host.read(11).await.status, 410);
        assert_eq!(host.read(10).await.ok()["author_id"], "007 ann's");
        assert_eq!(host.read(2).await.ok()["created_at"], "2019-01-02T03:04:05Z");
        assert_eq!(host.call("GET", "/v1/types/emoji").await.ok()["read"], "user");

        host.declare("post", json!({"listed": false})).await;
        let ran = import(&copy, "", &*original).await;
        ran.says(0, "Added 0 reactions; 4 there already; 11,561 imported before.");
        ran.notes("the type post has other rules here, and keeps them");
    }

    let one_type = export(&first, "--type emoji-2").await;
    assert_eq!(one_type.lines().filter(|line| line.contains(r#":"emoji-2","#)).count(), 1_001);
    assert_eq!(one_type.lines().count(), 1_001);
    Ran::of(spawn(&first, "export --type emojis")).await.fails_with("but emoji, emoji-2, post");
}

async fn an_export_is_of_one_moment_and_holds_up_no_writer(stack: Stack) {
    let last = "zebra,1,like,7,2021-03-04\n";
    import(&stack, "--declare", [HEADER, &rows(0..6_000), last].concat()).await;
    let (host, before) = (stack.host().await, export(&stack, "").await);
    // It stops at the full pipe, long before its last type.
    let (mut child, mut start) = (spawn(&stack, "export"), [0]);
    child.stdout.as_mut().unwrap().read_exact(&mut start).unwrap();
    host.react("7", "zebra/1/like", false).await.ok();
    host.react("8", "zebra/2/like", true).await.ok();
    host.create_posts([1]).await;
    assert!(Ran::of(child).await.out == before[1..]);
    assert!(export(&stack, "").await != before);
}

on_each_engine!(an_export_is_of_one_moment_and_holds_up_no_writer);

/// Leaves user 7's like of post 1 in the journal alone.
async fn like_and_die(stack: &Stack, mut host: Host) {
    host.create_posts([1]).await;
    assert!(host.like(6, 1).await && !host.unlike(7, 1).await);
    stack.database.expect_rows(1).await;
    let _lock = stack.database.hold_up_flushes().await;
    assert!(host.like(7, 1).await);
    host.process.kill();
    assert_eq!(stack.database.rows().await, 1);
}

#[tokio::test]
async fn an_export_has_what_only_the_journal_had() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    like_and_die(&stack, stack.host().await).await;
    assert!(reactions(&stack).await[1].starts_with("post 1 like 7 "));
}
