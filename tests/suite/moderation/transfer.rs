//! Bans and locks in an export.

use thumbup_tests::Kind;

use super::*;

#[tokio::test]
async fn a_move_carries_bans_locks_and_hidden_reactions() {
    let old = Site::start(Stack::start(Kind::Mysql).await).await;
    let host = &old.hosts[0];
    old.vote("a up ann, a up bo, b up 7, c up cy, c up gone").await;
    assert!(host.like(7, 1).await);
    host.declare("vote", json!({"write": "key"})).await;
    host.finish("PUT", "/v1/users/7/ban", NO_BODY).await;
    host.finish("PUT", "/v1/users/bo/ban", json!({"keep_reactions": true})).await;
    host.finish("PUT", "/v1/users/gone/ban", NO_BODY).await;
    host.finish("DELETE", "/v1/users/gone", NO_BODY).await;
    assert_eq!(host.call("PUT", "/v1/targets/vote/c/lock").await.status, 204);
    let export =
        async |stack: &Stack| String::from_utf8(stack.run("export", &[]).await.stdout).unwrap();
    let (lines, file) = (export(&old.stack).await, tempfile::NamedTempFile::new().unwrap());
    assert!(!lines.contains("gone"), "{lines}");
    std::fs::write(&file, &lines).unwrap();

    for kind in [Kind::Sqlite, Kind::PostgresJournal] {
        let new = Stack::start(kind).await;
        let import = async || {
            let output = new.run("import", &[file.path().to_str().unwrap()]).await;
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        assert_eq!(import().await, "Added 5 reactions, 2 posts, 4 bans and locks.\n");
        assert!(import().await.starts_with("Added 0 reactions; "));
        assert_eq!(export(&new).await, lines);
        let host = new.host().await;
        for (user, id) in [("7", "a"), ("bo", "b"), ("gone", "a"), ("ann", "c")] {
            assert_eq!(
                host.react(user, &format!("vote/{id}/up"), true).await.status,
                403,
                "{user}"
            );
        }
        let votes = async |id| {
            host.as_user(7, "GET", &format!("/v1/reactions/vote/{id}")).await.ok()["counts"]["up"]
                .clone()
        };
        assert_eq!([votes("a").await, votes("b").await], [2, 0]);
        host.finish("DELETE", "/v1/users/7/ban", NO_BODY).await;
        assert_eq!(votes("b").await, 1);
        assert!(!host.like(7, 1).await);
        assert!(import().await.starts_with("Added 0 reactions; "));
        assert!(host.unlike(7, 1).await, "the ban stays lifted");
    }
}
