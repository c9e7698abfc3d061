//! A second run applies nothing twice.

use rustix::process::{Pid, Signal, kill_process};
use thumbup_tests::{Proxy, Trap, eventually};

use super::*;

#[tokio::test]
async fn rows_are_recognised_however_their_file_has_changed() {
    let stack = sqlite().await;
    let file = |middle: &str| [HEADER, &rows(0..700), middle, &rows(701..1_500)].concat();
    let first = file("comment,c0,like,u700,someday\n");
    import(&stack, "--declare", &*first).await.says(1, "Added 1,499 reactions; 1 refused.");
    let host = stack.host().await;
    let unliked = [0, 699, 701, 1_499];
    for user in unliked {
        let reply =
            host.react(&format!("u{user}"), &format!("comment/c{}/like", user % 7), false).await;
        assert_eq!(reply.ok()["changed"], true);
    }

    let known = "Added 0 reactions; 1,495 imported before; 4 imported before and no longer there";
    import(&stack, "", gzip(&first)).await.says(1, &format!("{known}; 1 refused."));
    import(&stack, "--dry-run", file(""))
        .await
        .says(1, &format!("{}.", known.replace("Added", "Would add")));
    let resaved = file("").replace(',', ";").replace('\n', "\r\n").replace(":07", "");
    import(&stack, "", resaved).await.says(1, &format!("{known}.")).notes("--again brings");
    let mended = file(&rows([700]));
    import(&stack, "", &*mended)
        .await
        .says(1, &format!("{}.", known.replace("0 reactions", "1 reaction")));
    host.react("u700", "comment/c0/like", false).await.ok();
    let longer = [HEADER, &rows(2_000..2_010), &rows(0..1_520)].concat();
    import(&stack, "", longer).await.says(
        1,
        "Added 30 reactions; 1,495 imported before; 5 imported before and no longer there.",
    );
    assert_eq!(stored(&stack).await, 1_530 - 5);

    let same_start = [HEADER, &rows(0..700), &rows(3_000..3_100)].concat();
    import(&stack, "", same_start).await.says(
        1,
        "Added 100 reactions; 698 imported before; 2 imported before and no longer there.",
    );
    for flag in ["--rename-type comment=photo", "--rename-kind like=love"] {
        import(&stack, &format!("--declare {flag}"), &*mended)
            .await
            .says(0, "Added 1,500 reactions.");
    }
    import(&stack, "--again", mended).await.says(0, "Added 5 reactions; 1,495 there already.");
    assert_eq!(stack.database.miscounted().await, 0);
}

#[tokio::test]
async fn a_dump_that_is_sorted_anew_or_edited_brings_nothing_back_unasked() {
    let stack = sqlite().await;
    import(&stack, "--declare", [HEADER, &rows(0..600)].concat()).await;
    stack.host().await.react("u7", "comment/c0/like", false).await.ok();

    let reversed = [HEADER, &rows((0..610).rev())].concat();
    let edited = [HEADER, &rows(0..20), &rows(21..600)].concat();
    for (flags, dump, cause) in [
        (
            "",
            &reversed,
            "599 rows are there already, so users may have taken back the 11 reactions",
        ),
        ("--dry-run", &reversed, "--previous"),
        ("", &edited, "taken back the 1 reaction that"),
    ] {
        import(&stack, flags, &**dump).await.fails_with(cause);
        assert_eq!(stored(&stack).await, 599);
    }
    import(&stack, "--again", reversed).await.says(0, "Added 11 reactions; 599 there already.");
}

#[tokio::test]
async fn several_files_are_read_in_order_and_each_is_known_under_any_name() {
    let (stack, folder) = (sqlite().await, tempfile::tempdir().unwrap());
    let [a, b] = ["a.csv", "b.gz"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&a, [HEADER, &rows(0..300), "comment,,like,7,\n"].concat()).unwrap();
    std::fs::write(&b, gzip(&[HEADER, &rows(300..400)].concat())).unwrap();
    let ran = import(&stack, &format!("--declare {a} {b}"), "").await;
    ran.says(1, "Added 400 reactions; 1 refused.").notes(&format!("{a}: line 302 has no id"));
    std::fs::rename(&b, &a).unwrap();
    import(&stack, &a, "").await.says(0, "Added 0 reactions; 100 imported before.");
}

async fn an_import_that_is_ended_goes_on_from_its_place(stack: Stack) {
    import(&stack, "--declare", [HEADER, &rows([9_999])].concat()).await;
    // Beside a host it commits in small batches, and rests between them.
    let (host, input) = (stack.host().await, [HEADER, &rows(10_000..22_000)].concat());
    for signal in [Signal::KILL, Signal::INT] {
        let (before, mut child) = (stored(&stack).await, spawn(&stack, "import"));
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        eventually("more rows are stored", async || stored(&stack).await > before).await;
        kill_process(Pid::from_child(&child), signal).unwrap();
        let ran = Ran::of(child).await;
        assert_eq!(ran.status, (signal == Signal::INT).then_some(130), "{ran:?}");
    }
    let before = stored(&stack).await - 1;
    for user in [10_000, 10_000 + before - 1] {
        let reply =
            host.react(&format!("u{user}"), &format!("comment/c{}/like", user % 7), false).await;
        assert_eq!(reply.ok()["changed"], true);
    }
    let ran = import(&stack, "", input).await;
    let (added, known) = (12_000 - before, before - 2);
    let expected = format!(
        "Added {added} reactions; {known} imported before; 2 imported before and no longer there."
    );
    assert_eq!((ran.status, ran.out.replace(',', "").trim_end()), (Some(1), &*expected));
    assert_eq!((stored(&stack).await, stack.database.miscounted().await), (12_001 - 2, 0));
}

async fn two_imports_at_once_take_each_row_once(stack: Stack) {
    let input = [HEADER, &rows(0..6_000)].concat();
    import(&stack, "", "").await;
    let (a, b) =
        tokio::join!(import(&stack, "--declare", &*input), import(&stack, "--declare", &*input));
    for ran in [a, b] {
        assert!(ran.status == Some(0) && !ran.out.contains("there already"), "{ran:?}");
    }
    assert_eq!((stored(&stack).await, stack.database.miscounted().await), (6_000, 0));
    assert_eq!(stack.database.number("SELECT SUM(rowCount) FROM thumbup_import").await, 6_000);
}

on_each_engine!(
    an_import_that_is_ended_goes_on_from_its_place,
    two_imports_at_once_take_each_row_once
);

#[tokio::test]
async fn rows_of_a_deleted_target_are_no_success() {
    let (stack, input) = (sqlite().await, [HEADER, &rows([0, 7, 1])].concat());
    import(&stack, "--declare", &*input).await.says(0, "Added 3 reactions.");
    assert_eq!(stack.host().await.call("DELETE", "/v1/reactions/comment/c0").await.status, 204);
    import(&stack, "", &*input)
        .await
        .says(1, "Added 0 reactions; 1 imported before; 2 imported before and no longer there.");
    import(&stack, "--again", input).await.says(0, "Added 2 reactions; 1 there already.");
}

#[tokio::test]
async fn a_batch_and_its_record_are_lost_or_kept_together() {
    let mut stack = Stack::start(Kind::Mysql).await;
    import(&stack, "--declare", [HEADER, &rows([9_999])].concat()).await;
    let proxy = Proxy::start(stack.database.server().port).await;
    let flag = format!("--database=mysql://root@127.0.0.1:{}/thumbup", proxy.port);
    proxy.set_trap("INSERT INTO thumbup_import", Trap::LoseReply);
    let ran = import(&stack, &flag, [HEADER, &rows(0..100)].concat()).await;
    ran.says(0, "Added 100 reactions.").notes("trying again");
    // With the byte that begins a query, or READ COMMITTED would match.
    proxy.set_trap("\x03COMMIT", Trap::LoseReply);
    let ran = import(&stack, &flag, [HEADER, &rows(100..200)].concat()).await;
    ran.says(0, "Added 0 reactions; 100 imported before.");
    assert_eq!((stored(&stack).await, stack.database.miscounted().await), (201, 0));
}
