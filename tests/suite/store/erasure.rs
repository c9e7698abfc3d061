//! What an erasure does to changes that arrive late.

use thumbup_store::{Change, Entry, Error, JournalSlice, Position, Presence, Refusal};

use super::fixture::{Fixture, like, now_ms, user};

on_every_engine!(a_change_from_before_an_erasure_is_void_and_no_other);

async fn a_change_from_before_an_erasure_is_void_and_no_other(it: Fixture) {
    it.store.begin_erasure(&it.mode, &user(7).into()).await.unwrap();
    let afresh = Change { unix_ms: now_ms() + 1, ..like(7, 2, true) };
    let changes = [like(7, 1, true), like(8, 1, true), afresh];
    let outcomes = it.store.apply(&it.mode, &changes, &[]).await.unwrap().outcomes;
    assert!(matches!(outcomes[..], [Err(Error::Refused(Refusal::Erased, _)), Ok(_), Ok(_)]));
    assert_eq!([it.count(1).await, it.count(2).await], [Presence::Live(1); 2]);

    let changes = Ok(vec![like(7, 3, true), like(8, 3, true)]);
    let entries = [Entry { position: Position { epoch: 1, seq: 2 }, changes }];
    let slice = JournalSlice { entries: &entries, trimmed: Position::default() };
    let flushed = it.store.flush(&it.mode, &[(0, slice)].into(), false).await.unwrap();
    assert_eq!(
        (flushed.users_to_reload, it.count(3).await),
        (vec![user(7).into()], Presence::Live(1))
    );
    assert_eq!(it.store.count_dead_letters().await.unwrap(), 0);
}
