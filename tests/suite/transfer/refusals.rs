//! Rows that cannot be taken, and `--dry-run`.

use super::*;

const POSTS: &str = r#"{"thumbup":"type","name":"vote","kinds":["up","down"],"exclusive":true,"read":"anyone","guests":false,"events":false}
{"thumbup":"post","id":"1","title":"","content":"","cover_img":"","author_id":null,"created_at":"2020-01-01T00:00:00Z","updated_at":"2020-01-01T00:00:00Z"}
{"thumbup":"deleted_post","id":"2"}
"#;

#[tokio::test]
async fn each_refused_row_is_named_with_its_line_and_the_others_go_in() {
    let stack = sqlite().await;
    import(&stack, "", POSTS).await.says(0, "Added 0 reactions, 1 post, 1 deleted post.");
    let cases: [(&[u8], _); 15] = [
        (b"post,3,like,7,", "is of post 3, which does not exist"),
        (b"post,2,like,7,", "is of post 2, which has been deleted"),
        (b"post,x,like,7,", "cannot be used: a post id is a whole number"),
        (b"photo,1,like,7,", "has the type photo, which is not declared"),
        (b"vote,1,side\x1b[2J,7,", "has the kind \"side\\u{1b}[2J\", but vote has only up, down"),
        (b"vote,1,,7,", "has no kind; give such rows a kind"),
        (b"vote,1,up,NULL,", "has no user_id"),
        (b"vote,1,up,1.23457E+18,", "has \"1.23457E+18\" in user_id, which looks like a number"),
        (b"vote,a\x07,up,7,", "cannot be used: an id is text without control characters"),
        (b"vote,caf\xe9,up,7,", "has bytes in id that are not UTF-8"),
        (b"vote,1,up,7,44280", "has the time \"44280\", which cannot be read"),
        (b"vote,1,up,7,2999-01-01", "has the time \"2999-01-01\", which is in the future"),
        (b"vote,1,up,7,1969-01-01", "has the time \"1969-01-01\", which is before 1970"),
        (b"vote,1,up,7,,8", "has more cells than the header"),
        (b"vote,1,up,7", "ends before reacted_at"),
    ];
    let mut input = Vec::from(HEADER);
    for (user, (row, _)) in cases.iter().enumerate() {
        input.extend([row, format!("\n\nvote,1,up,u{user},2021-03-04\n").as_bytes()].concat());
    }
    for (flag, verb, rows) in [("--dry-run", "Would add", 0), ("", "Added", 15)] {
        let ran = import(&stack, flag, input.clone()).await;
        ran.says(1, &format!("{verb} 15 reactions; 15 refused."));
        let refusals = ran.err.lines().filter(|line| line.contains(": line ")).collect_vec();
        for (index, (refusal, (_, cause))) in refusals.iter().zip_eq(cases).enumerate() {
            let expected = format!("standard input: line {} {cause}", 2 + 3 * index);
            assert!(refusal.starts_with(&expected), "{refusal}");
        }
        assert!(!ran.err.contains(['\x1b', '\x07']));
        assert_eq!(stored(&stack).await, rows);
    }
    import(&stack, "--verbatim --kind up", "type,id,user_id\nvote, 1.0,NULL\n")
        .await
        .says(0, "Added 1 reaction.");
    assert!(reactions(&stack).await[0].starts_with("vote  1.0 up NULL "));
}

#[tokio::test]
async fn a_dry_run_foresees_the_import_and_makes_no_database() {
    let stack = sqlite().await;
    let lines = [("post", 1, "like"), ("post", 2, "like"), ("vote", 1, "up"), ("vote", 1, "down")];
    let lines =
        lines.into_iter().chain([("new", 1, "a"), ("new", 1, "b")]).map(|(name, id, kind)| {
            format!(r#"{{"type":"{name}","id":{id},"kind":"{kind}","user_id":7}}"#)
        });
    let input = format!("{POSTS}{}\nnonsense\n", lines.format("\n"));
    let rest = "4 reactions, 1 post, 1 deleted post; 3 refused.";
    import(&stack, "--declare --dry-run", &*input)
        .await
        .says(1, &format!("Would add {rest}"))
        .notes("would declare the type new with a, b")
        .notes("line 5 is of post 2, which has been deleted")
        .notes("line 7 has no time, and its user has another kind")
        .notes("line 10 is not a JSON object");
    Ran::of(spawn(&stack, "export")).await.fails_with("there is no such file");
    import(&stack, "--declare", input).await.says(1, &format!("Added {rest}"));
}

async fn a_row_that_the_database_refuses_holds_up_no_other(stack: Stack) {
    import(&stack, "", POSTS).await;
    let (refusal, removal) = match stack.kind {
        Kind::Sqlite => ("SELECT RAISE(FAIL, 'banned')", "DROP TRIGGER ban"),
        Kind::Postgres => ("RAISE 'banned'", "DROP TRIGGER ban ON thumb"),
        _ => ("SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'banned'", "DROP TRIGGER ban"),
    };
    stack.database.add_trigger("ban", "NEW.userId = 700", refusal).await;
    let input =
        format!("blogId,userId\n{}", (1..=1_500).map(|user| format!("1,{user}\n")).join(""));
    let ran = import(&stack, "", &*input).await;
    ran.says(1, "Added 1,499 reactions; 1 refused.")
        .notes("line 701 was not stored")
        .notes("banned");
    stack.database.expect_rows(1_499).await;

    stack.database.query(removal).await;
    import(&stack, "", input).await.says(0, "Added 1 reaction; 1,499 imported before.");
    stack.database.expect_rows(1_500).await;
}

on_each_engine!(a_row_that_the_database_refuses_holds_up_no_other);
