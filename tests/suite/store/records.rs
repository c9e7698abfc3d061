//! Posts, rules, logins and users.

use itertools::Itertools;
use thumbup_store::Presence::{Absent, Deleted, Live};
use thumbup_store::{Among, Draft, RuleRow, Target};

use super::fixture::{Fixture, like, post, user};

on_every_engine!(
    a_post_keeps_its_text_and_its_deletion_is_for_good,
    rules_logins_and_users_are_kept_within_their_limits,
);

const TEXT: &str = "'); DROP TABLE blog; -- ? \\ \"👍\" ";

async fn a_post_keeps_its_text_and_its_deletion_is_for_good(it: Fixture) {
    let (store, mode, id) = (&it.store, &it.mode, post(i64::MAX));
    let text = || TEXT.to_owned();
    let author_id = Some(user(i64::MAX - 1).into());
    let draft = Draft { title: text(), content: text(), cover_img: text(), author_id };
    let put = async || {
        let saved = store.put_post(mode, id, &draft).await.unwrap().0;
        saved.map(|saved| (saved.created, saved.like_count))
    };
    assert_eq!(put().await, Live((true, 0)));
    store.apply(mode, &[like(7, i64::MAX, true)], &[]).await.unwrap();
    assert_eq!(put().await, Live((false, 1)));
    let (read, _) = store.posts(&[id]).await.unwrap().remove(0).live().unwrap();
    assert_eq!(format!("{:?}", read.draft), format!("{draft:?}"));
    assert_eq!(store.titles(&[post(4), id]).await.unwrap(), [Absent, Live(text())]);
    assert_eq!(store.post_ids_down_from(i64::MAX, 2).await.unwrap(), [id, post(3)]);
    store.check_writable().await.unwrap();

    let delete = async || store.delete_post(mode, id).await.unwrap().0;
    assert_eq!([delete().await, delete().await], [Live(()), Deleted]);
    assert_eq!((put().await, it.count(i64::MAX).await), (Deleted, Deleted));
    assert_eq!(store.post_ids_after(Among::Live, 1, 9).await.unwrap(), [post(2), post(3)]);
    assert_eq!(store.post_ids_after(Among::Deleted, 0, 9).await.unwrap(), [id]);
    assert_eq!(store.count_ids().await.unwrap(), 4);
    it.purge().await;
    assert_eq!(it.database.rows().await, 0);

    for _ in 0..4 {
        let stale = store.next_invalidation().await.unwrap().unwrap();
        assert_eq!(stale.edited, [id.into()]);
        store.finish_invalidation(&stale).await.unwrap();
    }
    assert!(store.next_invalidation().await.unwrap().is_none());
}

async fn rules_logins_and_users_are_kept_within_their_limits(it: Fixture) {
    let store = &it.store;
    let rule = |key: &str, action: &str| RuleRow {
        key: key.into(),
        action: action.into(),
        until_unix_ms: 10,
    };
    for (key, action, fits) in [(TEXT, "pin", true), (TEXT, "bar", true), ("other", "pin", false)] {
        assert_eq!(store.set_rule(&rule(key, action), 0, 1).await.unwrap(), fits);
    }
    store.lift_rule(TEXT, "pin").await.unwrap();
    assert_eq!(store.rules(9).await.unwrap(), [rule(TEXT, "bar")]);
    assert_eq!(store.rules(10).await.unwrap(), []);
    store.lift_rule(TEXT, "bar").await.unwrap();
    assert_eq!(store.rules(0).await.unwrap(), []);

    for key in ["a:x", "a:X", "a:x "] {
        store.set_rule(&rule(key, "pin"), 0, 9).await.unwrap();
    }
    assert_eq!(store.rules(0).await.unwrap().len(), 3);

    let long = (0..999).map(|n| Target::new("a", &format!("{n:é>100} ")).unwrap()).collect_vec();
    for (targets, kept) in [(&[post(3).into(), long[0].clone()][..], 2), (&long, 109)] {
        store.save_hot_targets(targets).await.unwrap();
        assert_eq!(store.hot_targets().await.unwrap(), targets[..kept]);
    }

    for offered in ["first", "second"] {
        assert_eq!(store.create_signing_key(&it.mode, offered).await.unwrap(), "first");
    }
    for (hash, until) in [("a", 10), ("b", 20), ("c", 30)] {
        store.add_login(7, hash, 0..until, 2).await.unwrap();
    }
    store.remove_login("c").await.unwrap();
    let expiries = store.login_expiries(&["a", "b", "c"].map(String::from)).await.unwrap();
    assert_eq!(expiries, [("b".into(), 20)].into());

    assert!(!store.has_users().await.unwrap());
    store.create_sample_users(2).await.unwrap();
    assert!(store.has_users().await.unwrap());
    assert_eq!(store.username(user(2)).await.unwrap().as_deref(), Some("user2"));
    assert_eq!(store.username(user(3)).await.unwrap(), None);
}
