//! Kinds of any length and spelling, and the deletion of a type.

use serde_json::json;
use thumbup_tests::Stack;

async fn a_type_without_reactions_can_be_deleted(stack: Stack) {
    let hosts = [stack.host().await, stack.host().await];
    let (long, path) = ("👨🏻‍❤️‍💋‍👨🏼".repeat(3), "/v1/types/junk");
    hosts[0]
        .declare("junk", json!({"kinds": ["caf\u{e9}", long], "events": true, "guests": true}))
        .await;
    assert_eq!(
        hosts[1].react("ann", "junk/a/cafe\u{301}", true).await.ok()["mine"],
        json!(["caf\u{e9}"])
    );
    hosts[1].react("ann", &format!("junk/a/{long}"), true).await.ok();
    let refusal = hosts[0].call("DELETE", path).await;
    assert!(refusal.status == 409 && refusal.text().contains("has reactions"));
    let has_event =
        async || hosts[0].feed(String::new()).await.0.iter().any(|it| it["data"]["kind"] == long);
    thumbup_tests::eventually("the long kind is in the feed", has_event).await;

    assert_eq!(hosts[0].call("DELETE", "/v1/reactions/junk/a").await.status, 204);
    for _ in 0..2 {
        assert_eq!(hosts[0].call("DELETE", path).await.status, 204);
    }
    assert_eq!(hosts[0].react("ann", "junk/a/caf\u{e9}", true).await.status, 404);
    // The other host may still go by the old type.
    hosts[0].declare("junk", json!({"kinds": ["new", "caf\u{e9}"]})).await;
    hosts[1].react("bo", "junk/b/caf\u{e9}", true).await.ok();
    let read = hosts[0].as_user("bo", "GET", "/v1/reactions/junk/b").await.ok();
    assert_eq!(
        (&read["mine"], &hosts[0].call("GET", path).await.ok()["guests"]),
        (&json!(["caf\u{e9}"]), &json!(false))
    );
    assert_eq!(hosts[0].call("DELETE", "/v1/types/post").await.status, 409);
}

on_every_stack!(a_type_without_reactions_can_be_deleted);
