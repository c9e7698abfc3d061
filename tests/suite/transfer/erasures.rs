//! An erased user comes back through neither command.

use serde_json::json;
use thumbup_store::{Location, Mode, Store};
use thumbup_tests::eventually;

use super::*;

on_each_engine!(
    an_import_that_is_under_way_drops_a_user_who_is_erased,
    an_export_leaves_out_a_user_who_is_being_erased,
);

async fn an_import_that_is_under_way_drops_a_user_who_is_erased(stack: Stack) {
    let host = stack.host().await;
    host.declare("comment", json!({"kinds": ["like"]})).await;
    let mut child = spawn(&stack, "import");
    let mut pipe = child.stdin.take().unwrap();
    let first = format!("{HEADER}comment,a,like,ann,2021-03-04\n{}", rows(0..15_000));
    let mut pipe =
        tokio::task::spawn_blocking(move || pipe.write_all(first.as_bytes()).map(|()| pipe))
            .await
            .unwrap()
            .unwrap();
    // That is more than a pipe holds, so the import has begun.
    eventually("she is erased", async || host.call("DELETE", "/v1/users/ann").await.status == 204)
        .await;
    // The second has no time, and so counts as made now.
    pipe.write_all(b"comment,b,like,ann,2021-03-04\ncomment,c,like,ann,\n").unwrap();
    drop(pipe);
    let ran = Ran::of(child).await;
    assert!(
        ran.status == Some(0) && ran.out.contains("their user has just been erased"),
        "{ran:?}"
    );
    assert!(!export(&stack, "").await.contains("ann"));
    assert_eq!((stored(&stack).await, stack.database.miscounted().await), (15_000, 0));
}

async fn an_export_leaves_out_a_user_who_is_being_erased(stack: Stack) {
    let host = stack.host().await;
    host.put_post(1, json!({"author_id": "734001"})).await;
    assert!(host.like(734_001, 1).await && host.like(8, 1).await);
    host.declare("comment", json!({"kinds": ["like"]})).await;
    host.react("734001", "comment/a/like", true).await.ok();
    // With no host, the job stays at its start.
    drop(host);
    let store = Store::open(Location::url(&stack.database.url()), false, 1).await.unwrap();
    let mode: Mode = store.setup().await.unwrap().unwrap().mode;
    store.begin_erasure(&mode, &"734001".parse().unwrap()).await.unwrap();
    assert!(!export(&stack, "").await.contains("734001"));
    assert_eq!(reactions(&stack).await.len(), 1);
}
