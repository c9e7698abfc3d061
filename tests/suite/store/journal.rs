//! Flushes, epochs and the set-up.

use thumbup_store::Presence::Live;
use thumbup_store::{Change, Entry, Error, Flushed, JournalSlice, Mode, Position, Setup};

use super::fixture::{Fixture, like, likes, user};

on_every_engine!(
    an_entry_is_applied_once_however_often_it_is_flushed,
    what_cannot_be_stored_becomes_a_dead_letter,
    epochs_only_grow_and_a_switch_skips_the_old_journal,
);

fn entry(seq: i64, changes: &[Change]) -> Entry {
    Entry { position: Position { epoch: 1, seq }, changes: Ok(changes.into()) }
}

async fn flush(it: &Fixture, entries: &[Entry], trimmed: i64) -> Flushed {
    let slice = JournalSlice { entries, trimmed: Position { epoch: 1, seq: trimmed } };
    it.store.flush(&it.mode, &[(5, slice)].into(), true).await.unwrap()
}

async fn an_entry_is_applied_once_however_often_it_is_flushed(it: Fixture) {
    let entries = [entry(2, &[like(7, 1, true), like(8, 1, true)]), entry(3, &[like(7, 1, false)])];
    assert_eq!(flush(&it, &entries, 0).await.counts, [likes(1, 1)].into());
    let again = flush(&it, &entries[..1], 0).await;
    assert_eq!((again.counts, again.seen), ([likes(1, 1)].into(), vec![(5, entries[0].position)]));
    assert!(!again.rolled_back && !again.blocked);
    let cursors = it.store.cursors().await.unwrap();
    assert_eq!((cursors.len(), cursors[5].1.applied), (16, entries[1].position));
    assert!(flush(&it, &[entry(9, &[])], 8).await.rolled_back);
}

async fn what_cannot_be_stored_becomes_a_dead_letter(it: Fixture) {
    it.database.query("CREATE UNIQUE INDEX one_like_each ON thumb (userId)").await;
    let undecodable = Entry { changes: Err(" '; --".into()), ..entry(4, &[]) };
    let entries = [entry(3, &[like(7, 1, true), like(7, 2, true), like(8, 2, true)]), undecodable];
    let flushed = flush(&it, &entries, 0).await;
    assert_eq!(
        (flushed.undecodable, flushed.refusals.len(), flushed.users_to_reload),
        (1, 1, vec![user(7).into()])
    );
    assert_eq!([it.count(1).await, it.count(2).await], [Live(1), Live(1)]);
    let again = flush(&it, &entries, 0).await;
    assert_eq!(
        (again.undecodable, again.refusals.len(), again.users_to_reload),
        (0, 0, vec![user(7).into()])
    );
    assert_eq!(it.store.count_dead_letters().await.unwrap(), 2);
}

async fn epochs_only_grow_and_a_switch_skips_the_old_journal(it: Fixture) {
    let (store, mode) = (&it.store, &it.mode);
    let reserve = async |known, is_recovery| {
        let reserved = store.reserve_epochs(mode, &[(5, known)].into(), is_recovery).await.unwrap();
        reserved.epochs.first().map(|it| (it.previous, it.cursor.latest_epoch))
    };
    assert_eq!(reserve(0, true).await, Some((0, 1)));
    assert_eq!(reserve(0, true).await, None, "another host has begun one");
    assert_eq!(reserve(4, true).await, Some((1, 5)));
    store.outdate_epochs().await.unwrap();
    store.update_setup(mode, |setup| setup.draining = true).await.unwrap();
    assert_eq!([reserve(6, true).await, reserve(0, false).await], [None, Some((6, 7))]);

    for (at_least, beats) in [(0, 1), (2, 1), (1, 2)] {
        assert_eq!(store.heartbeat(mode, at_least).await.unwrap(), beats);
    }
    assert_eq!(store.count_heartbeats().await.unwrap(), 2);

    let first = store.expect_mode(mode).await.unwrap();
    let kept = store.create_setup(&Setup::generate(mode.clone()).unwrap()).await.unwrap();
    assert_eq!((kept.deployment, kept.seed), (first.deployment, first.seed));
    let next = Mode { switches: 1, ..mode.clone() };
    store.update_setup(mode, |setup| setup.mode = next.clone()).await.unwrap();
    assert!(matches!(store.heartbeat(mode, 0).await, Err(Error::Setup(_))));
    assert_eq!(store.cursors().await.unwrap()[5].1.applied, Position { epoch: 8, seq: 0 });
    store.migrate().await.unwrap();
    assert_eq!(store.setup().await.unwrap().unwrap().mode, next);
}
