//! A move from an application that keeps voting.

use std::collections::BTreeMap;

use super::*;

on_each_engine!(two_dumps_and_their_difference_leave_each_users_last_vote);

/// From a user and a post to a vote, and when its row was made.
type Votes = BTreeMap<(u32, u32), (i32, u32)>;

/// A change keeps the row's time, as an `UPDATE` does.
fn vote(rng: &mut fastrand::Rng, votes: &mut Votes, clock: &mut u32) {
    for _ in 0..400 {
        let (pair, value) = ((rng.u32(1..40), rng.u32(1..10)), rng.i32(-1..=1));
        *clock += 1;
        match value {
            0 => _ = votes.remove(&pair),
            _ => votes.entry(pair).or_insert((value, *clock)).0 = value,
        }
    }
}

fn dump(votes: &Votes) -> String {
    let rows =
        votes.iter().map(|((user, post), (value, time))| format!("{user},{post},{value},{time}\n"));
    format!("user_id,post_id,value,created_at\n{}", rows.format(""))
}

async fn two_dumps_and_their_difference_leave_each_users_last_vote(stack: Stack) {
    let folder = tempfile::tempdir().unwrap();
    let map = folder.path().join("users.csv");
    let pairs = (1..40).map(|user| format!("{user};auth0|{user}\n"));
    std::fs::write(&map, pairs.format("").to_string()).unwrap();
    let flags = format!(
        "--type article --kind-column value --rename-kind 1=up --rename-kind -1=down --user-map {}",
        map.display()
    );
    let run = async |more: &str, input: String| {
        let ran = import(&stack, &format!("{flags} {more}"), input).await;
        assert_eq!(ran.status, Some(0), "{ran:?}");
    };
    let (mut rng, mut first, mut clock) =
        (fastrand::Rng::with_seed(4), Votes::new(), 1_600_000_000);
    vote(&mut rng, &mut first, &mut clock);
    run("--declare", dump(&first)).await;
    let mut second = first.clone();
    vote(&mut rng, &mut second, &mut clock);

    // The application has switched, and some users vote before the last rows are in.
    let (host, mut expected) = (stack.host().await, BTreeMap::new());
    let kind = |value| if value > 0 { "up" } else { "down" };
    expected.extend(second.iter().map(|(&pair, &(value, _))| (pair, kind(value))));
    for (user, post) in (1..40).map(|user| (user, user % 9 + 1)) {
        let new = kind(first.get(&(user, post)).map_or(1, |row| -row.0));
        host.react(&format!("auth0|{user}"), &format!("article/{post}/{new}"), true).await.ok();
        expected.insert((user, post), new);
    }
    let previous = folder.path().join("first.csv");
    std::fs::write(&previous, dump(&first)).unwrap();
    let catch_up = format!("--declare --previous {}", previous.display());
    import(&stack, &format!("{flags} {catch_up}"), dump(&second) + "1,1,1,soon\n")
        .await
        .fails_with("would seem withdrawn");
    for _ in 0..2 {
        run(&catch_up, dump(&second)).await;
    }

    let expected =
        expected.iter().map(|((user, post), kind)| format!("article {post} {kind} auth0|{user}"));
    let stored = reactions(&stack).await;
    let stored = stored.iter().map(|it| it.rsplit_once(' ').unwrap().0);
    assert_eq!(stored.sorted().collect_vec(), expected.sorted().collect_vec());
    assert_eq!(stack.database.miscounted().await, 0);

    let stranger = "user_id,post_id,value\n40,1,1\n";
    import(&stack, &flags, stranger).await.fails_with("lacks the user 40");
    import(&stack, &format!("{flags} --unmapped skip"), stranger)
        .await
        .says(0, "Added 0 reactions; 1 left out as deleted or not wanted.");
    import(&stack, &format!("{flags} --unmapped keep --withdraw"), stranger)
        .await
        .fails_with("--default-time");
}
