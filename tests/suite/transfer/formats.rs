//! Files as programs and people write them.

use super::*;

const CLEAN: [&str; 2] =
    ["comment a,1 like 7 2021-03-25T17:06:07Z", "comment é like ann 2021-03-26T00:00:00Z"];

async fn result(flags: &str, input: impl Into<Vec<u8>>) -> Vec<String> {
    let stack = sqlite().await;
    let ran = import(&stack, &format!("--declare {flags}"), input).await;
    assert_eq!(ran.status, Some(0), "{ran:?}");
    reactions(&stack).await
}

#[tokio::test]
async fn every_way_to_save_a_file_gives_the_same_rows() {
    let clean = format!(
        "{HEADER}comment,\"a,1\",like,7,2021-03-25T17:06:07Z\ncomment,é,like,ann,2021-03-26\n"
    );
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sheet = "\u{feff}Our likes;;\r\n\r\nUser ID;Created At;Comment ID\r\n\
                 7 ;25.03.2021 18:06:07;a,1\r\n;;\r\nann;26.03.2021 01:00;é\r\n";
    let json = r#"{"type":"comment","id":"a,1","userId":7,"reacted_at":1616691967000}

{"reacted_at":"2021-03-26 00:00:00 UTC","user_id":"ann","kind":null,"id":"é","type":"comment"}"#;
    let nested = r#"{"by":{"id":7},"on":"a,1","t":1616691967}
{"by":{"id":"ann"},"on":"é","t":"2021-03-26"}"#;
    let cases: [(&str, Vec<u8>); 7] = [
        ("", clean.clone().into()),
        ("", gzip(&clean)),
        ("", utf16),
        ("--type comment --time-zone +01:00", sheet.into()),
        ("", json.into()),
        ("--type comment --user-column by.id --id-column on --time-column t", nested.into()),
        (
            "--type comment --user-column 1 --id-column 2 --time-column 3",
            "7\ta,1\t1616691967\nann\té\t20210326\n".into(),
        ),
    ];
    for (index, (flags, input)) in cases.into_iter().enumerate() {
        assert_eq!(result(flags, input).await, CLEAN, "case {index}");
    }
}

#[tokio::test]
async fn a_rails_votes_table_goes_in_as_it_is() {
    let votes = "\
id,votable_type,votable_id,voter_type,voter_id,vote_flag,vote_scope,vote_weight,created_at,updated_at
1,Post,5,User,7,t,,1,2021-03-04 05:06:07.123456,2022-01-01 00:00:00
2,Forum::BlogComment,5,User,8,f,NULL,1,2021-03-04 05:06:08,2022-01-01 00:00:00
3,Post,5,User,7,t,funny,1,2021-03-04 05:06:09,2022-01-01 00:00:00
";
    let expected = [
        "article 5 up 7 2021-03-04T05:06:07.123Z",
        "article 5 funny 7 2021-03-04T05:06:09Z",
        "blog_comment 5 down 8 2021-03-04T05:06:08Z",
    ];
    assert_eq!(result("--rename-type Post=article", votes).await, expected);

    let mixed = format!("{votes}4,Post,6,Admin,7,t,,1,2021-03-04,2021-03-04\n");
    let flags = "--declare --rename-type Post=article";
    import(&sqlite().await, flags, &*mixed).await.notes("line 5").fails_with("--user-type");
    assert_eq!(result("--rename-type Post=article --user-type User", mixed).await, expected);
}

#[tokio::test]
async fn a_laravel_likes_table_goes_in_as_it_is() {
    let stack = sqlite().await;
    import(&stack, "", "").await.says(0, "Added 0 reactions.");
    stack.database.insert_posts([5]).await;
    let likes = "\
id\tuser_id\tlikeable_type\tlikeable_id\tcreated_at\tupdated_at\tdeleted_at
1\t7\tApp\\\\Models\\\\Post\t5\t2021-03-04 05:06:07\tNULL\tNULL
2\t7\tApp\\Models\\Comment\t9\tNULL\tNULL\t\\N
3\t8\tApp\\Models\\Post\t5\t2021-03-04 05:06:07\tNULL\t2022-01-01 00:00:00
";
    import(&stack, "--declare --default-time 2020-01-01", likes)
        .await
        .says(0, "Added 2 reactions; 1 left out as deleted or not wanted.")
        .notes("id from likeable_id, user from user_id, time from created_at; not used: id, updated_at")
        .notes("1 row had no time");
    let expected = ["comment 9 like 7 2020-01-01T00:00:00Z", "post 5 like 7 2021-03-04T05:06:07Z"];
    assert_eq!(reactions(&stack).await, expected);
    stack.database.expect_rows(1).await;
}

#[tokio::test]
async fn a_tables_own_key_is_never_the_target_nor_a_downvote_a_like() {
    let signs = "--kind-column value --rename-kind 1=up --rename-kind -1=down";
    for (flags, table, kind) in [
        ("", "id,userid,postid\n1,7,500", "like"),
        ("", "id,user,article\n1,7,500", "like"),
        ("", "id,user_id,article_id,type\n1,7,500,dislike", "dislike"),
        (signs, "id,user_id,article_id,value\n1,7,500,-1", "down"),
        ("--kind like", "id,user_id,article_id,score\n1,7,500,3", "like"),
        ("", r#"{"id":500,"user_id":7,"kind":" up "}"#, "up"),
    ] {
        let flags = format!("--type article --default-time 2020-01-01 {flags}");
        let expected = [format!("article 500 {kind} 7 2020-01-01T00:00:00Z")];
        assert_eq!(result(&flags, table).await, expected, "{table}");
    }
}

#[tokio::test]
async fn only_a_time_or_a_truth_marks_a_row_as_deleted() {
    let marks = ["false", "0", "None", "NaN", "0001-01-01 00:00:00", "true", "2021-03-04", "soon"];
    let rows = marks.iter().enumerate().map(|(id, mark)| format!("a,{id},7,{mark}\n")).join("");
    import(&sqlite().await, "--declare", format!("type,id,user_id,deleted_at\n{rows}"))
        .await
        .says(1, "Added 5 reactions; 2 left out as deleted or not wanted; 1 refused.")
        .notes("line 9 has soon in deleted_at");
}

#[tokio::test]
async fn what_could_be_meant_in_two_ways_stops_the_import_with_a_question() {
    let stack = sqlite().await;
    let dates = format!("{HEADER}a,1,like,7,25/03/2021\na,1,like,8,03/04/2021\n");
    let mut cut = gzip(&(HEADER.to_owned() + &rows(0..100)));
    cut.truncate(cut.len() - 9);
    let cases: [(&[u8], _); 13] = [
        (b"id,userid,storyid\n1,2,3\n", "could be in storyid, id"),
        (b"id,user_id,comment_id,type\n1,2,3,like\n", "could be in comment_id, id"),
        (b"user_id,post_id,value\n1,2,-1\n", "give --kind-column value"),
        (dates.as_bytes(), "line 3: the order of day and month in \"03/04/2021\" is unclear"),
        (
            b"id,user_id,article_id\n1,2,3\n",
            "could be in article_id, id; name one with --id-column",
        ),
        (b"type,id,user_id,start_time,end_time\na,1,2,,\n", "--time-column"),
        (b"id,user_id\n1,2\n", "give it with --type"),
        (b"who,what\n1,2\n", "--user-column, or give its number if there is no header: who, what"),
        (b"type,id,user_id\nA::Item,1,2\nB::Item,1,2\n", "both A::Item and B::Item"),
        (b"type,id,user_id\na,1,2\na,\"1,2\n", "line 3 opens a quote that never ends"),
        (b"[{\"id\":1}]", "jq -c '.[]'"),
        (b"PK\x03\x04abcd", "unzip -p"),
        (&cut, "standard input: "),
    ];
    for (input, cause) in cases {
        import(&stack, "--declare", input).await.fails_with(cause);
        assert_eq!(stored(&stack).await, 0);
    }
    import(&stack, "", HEADER).await.says(0, "Added 0 reactions.").notes("there are no rows in it");
    let commented = "# likes\n{\"type\":\"<b>A</b>\",\"id\":1,\"user_id\":2}";
    let ran = import(&stack, "--declare", commented).await;
    ran.notes("line 1 is not a JSON object").notes("line 2 cannot be used: a type is");
    import(&stack, "missing.csv", "").await.fails_with("cannot read missing.csv");
    assert_eq!(result("--date-order dmy", dates).await[1], "a 1 like 8 2021-04-03T00:00:00Z");
}
