//! Only what a file means is stored. Where that is open, the import asks before it writes.

use serde_json::json;

use super::*;

const FLAGS: &str = "--type article --declare";

/// ` / ` separates lines.
fn lines(table: &str) -> String {
    table.replace(" / ", "\n") + "\n"
}

/// Each as `<id> <kind> <user>`.
async fn stores(flags: &str, table: &str) -> String {
    let stack = sqlite().await;
    let ran = import(&stack, &format!("{FLAGS} {flags}"), lines(table)).await;
    assert_eq!(ran.status, Some(0), "{table}: {ran:?}");
    let all = reactions(&stack).await;
    all.iter().map(|it| it.split(' ').skip(1).take(3).join(" ")).sorted().join(", ")
}

#[tokio::test]
async fn what_is_open_is_asked_and_the_named_flag_settles_it() {
    let guests = "post_id,user_id,ip / 10,9,192.0.2.1 / 10,9,192.0.2.2 / 10,5,192.0.2.3";
    let cases = [
        (
            "post_id,user_id,category / 10,5,like / 10,6,love",
            "--kind-column category",
            "",
            "10 like 5, 10 love 6",
        ),
        ("post_id,user_id,status / 10,5,like / 10,6,unlike", "--where", "status=like", "10 like 5"),
        ("post_id,user_id,mood / 10,5,sad", "--ignore mood", "", "10 like 5"),
        ("user_id,post_id,deleted / 5,10,f / 6,10,t", "--where", "deleted=f", "10 like 5"),
        ("user_id,post_id,liked / 5,10,1 / 6,10,0", "--where", "liked=1", "10 like 5"),
        ("user_id,post_id,gone_on / 5,10, / 6,10,2024-03-04", "--where", "gone_on=", "10 like 5"),
        (
            "user_id,post_id,date,until / 5,10,2024-03-04,9999-12-30 / 6,10,2024-03-04,2024-03-05",
            "--where",
            "until~^9",
            "10 like 5",
        ),
        ("id,user_id,post_id,site / 1,5,10,1 / 2,5,10,2", "--where", "site=1", "10 like 5"),
        (
            r#"{"user":5,"post_id":10} / {"user":6,"post_id":10,"undone":true}"#,
            "--where",
            "undone!=true",
            "10 like 5",
        ),
        (
            "user_id,post_id,published / 5,10,2024-03-04 05:06:07+00",
            "--time-column published",
            "",
            "10 like 5",
        ),
        ("post_id,user_id / 10,5 / 10,0 / 11,0", "--where", "user_id!=0", "10 like 5"),
        ("post_id,user_id,title / 10,5,Like / 10,6,Dislike", "--where", "title=Like", "10 like 5"),
        ("post_id,user_id,vote_weight / 10,5,2 / 10,6,-1", "--where", "vote_weight>0", "10 like 5"),
        ("post_id,user_id / 10,5 / #N/A,6", "--where", "post_id!=#N/A", "10 like 5"),
        (guests, "--where", "user_id!=9", "10 like 5"),
        (
            "post_id,user_id,emoji / 10,5,👍 / 10,6,??",
            "--rename-kind",
            "??=love",
            "10 love 6, 10 👍 5",
        ),
        ("post_id,user_id,emoji / 10,6,ðŸ‘", "--rename-kind", "ðŸ‘=like", "10 like 6"),
        ("post_id,user_id,vote / 10,5,up / 10,6,0", "--where", "vote!=0", "10 up 5"),
        ("post_id,user_id,kind / 10,5,like / 10,6,unlike", "--where", "kind=like", "10 like 5"),
        ("post_id,user_id / 10,5 / Total,1", "--where", "post_id!=Total", "10 like 5"),
        (
            "post_id,user_id / 1,1 / 1,2 / 1,3 / 1,4 / 1,5 / Yhteensä,5",
            "--where",
            "user_id=1",
            "1 like 1",
        ),
        ("type,id,user_id / ann,10,5 / bo,10,6", "--ignore", "type", "10 like 5, 10 like 6"),
        (
            "post_id,user_id,kind / 10,5,up / 10,5,down",
            "--exclusive false",
            "",
            "10 down 5, 10 up 5",
        ),
        (
            "post_id,user_id,kind / 10,5,up / 10,6,down / 10,7,haha",
            "--exclusive true",
            "",
            "10 down 6, 10 haha 7, 10 up 5",
        ),
        ("post_id\tuser_id / 10\tCORP\\\\ann", "--dialect mysql", "", r"10 like CORP\ann"),
        ("post_id\tuser_id / 10\tCORP\\\\ann", "--dialect csv", "", r"10 like CORP\\ann"),
        (
            "post_id\tuser_id\tnote / 1\t5\t\"so / 2\t6\ta\rb\\nc / 3\t7\tgood\" / 4\t8\t\"",
            "--dialect mysql",
            "",
            "1 like 5, 2 like 6, 3 like 7, 4 like 8",
        ),
    ];
    let stack = sqlite().await;
    for (table, flag, value, expected) in cases {
        import(&stack, FLAGS, lines(table)).await.fails_with(flag);
        assert_eq!(stores(&format!("{flag} {value}"), table).await, expected, "{table}");
    }
    for (flags, table, cause) in [
        ("--kind like", "post_id,user_id,score / 10,5,1 / 10,6,-1", "--kind-column score"),
        (
            "--where state!=x",
            "post_id,user_id,state / 10,5,good / 10,6,bad / 10,7,x",
            "--kind-column state",
        ),
        (
            "--where status=like",
            "post_id,user_id,status / 10,5,like / 10,5,unlike",
            "only the last row",
        ),
    ] {
        import(&stack, &format!("{FLAGS} {flags}"), lines(table)).await.fails_with(cause);
    }
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_type").await, 0);
}

#[tokio::test]
async fn a_question_in_the_last_row_comes_before_the_first_write() {
    let stack = sqlite().await;
    let rows = (1..20_000).map(|user| format!("10,{user},\n")).join("");
    import(&stack, FLAGS, format!("post_id,user_id,flag\n{rows}10,20000,spam\n"))
        .await
        .fails_with(r#"flag is not used, and has "spam", nothing"#);
    let swapped = (1..600).map(|id| format!("{id},comment,7\n")).join("");
    import(&stack, "--declare", format!("type,id,user_id\n{swapped}"))
        .await
        .fails_with("would declare 1, 10, 100");
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_type").await, 0);
}

#[tokio::test]
async fn harmless_columns_and_wrapped_ids_need_no_flag() {
    let oid = "5f8d0d55b54764421b7156c3";
    let wide = "like_id,post_id,user_id,ip_address,User Agent,site_id,createdAt,updatedAt,synced,spare / \
                1,10,5,192.0.2.1,curl/8,1,2024-03-04,NULL,2024-03-06, / \
                2,10,6,::1,\"a, b\",1,2024-03-04,2024-03-05,2024-03-06,";
    assert_eq!(stores("", wide).await, "10 like 5, 10 like 6");
    assert_eq!(stores("", ",post_id,user_id / 0,10,5 / 1,10,6").await, "10 like 5, 10 like 6");
    let json = json!({"_id": {"$oid": oid}, "postId": {"$oid": oid}, "userId": {"$numberLong": "7"},
        "createdAt": {"$date": {"$numberLong": "1616691967000"}}, "__v": 0});
    let table =
        format!("_id,postId,userId / ObjectId({oid}),ObjectId({oid}),\"NumberLong(\"\"7\"\")\"");
    for wrapped in [json.to_string(), table] {
        assert_eq!(stores("", &wrapped).await, format!("{oid} like 7"));
    }
}

#[tokio::test]
async fn a_row_without_a_kind_is_no_vote_in_any_order_and_up_excludes_down() {
    let renames = "--rename-kind 1=up --rename-kind -1=down";
    for (column, flag) in [("like_score", "--kind-column like_score"), ("vote", "")] {
        for rows in ["5,10,-1 / 6,10,", "6,10, / 5,10,-1"] {
            let (stack, table) =
                (sqlite().await, lines(&format!("user_id,post_id,{column} / {rows}")));
            import(&stack, &format!("{FLAGS} {flag} {renames}"), table)
                .await
                .says(1, "Added 1 reaction; 1 refused.")
                .notes("with up, down, of which a user has one");
            assert!(reactions(&stack).await[0].starts_with("article 10 down 5 "));
        }
    }
    import(&sqlite().await, FLAGS, lines("user_id,post_id,vote / 6,10,"))
        .await
        .says(1, "Added 0 reactions; 1 refused.");
    let json = r#"{"user":6,"post_id":10,"vote":null} / {"user":5,"post_id":10,"vote":"like"}"#;
    import(&sqlite().await, FLAGS, lines(json)).await.says(1, "Added 1 reaction; 1 refused.");
}

#[tokio::test]
async fn an_export_is_taken_as_it_is() {
    let (stack, copy) = (sqlite().await, sqlite().await);
    let host = stack.host().await;
    host.declare("a1", json!({"kinds": ["0"]})).await;
    host.react("0", "a1/ObjectId(1)/0", true).await.ok();
    stack.database.query("UPDATE thumbup_reaction SET createTime = 9e18").await;
    let original = export(&stack, "").await;
    import(&copy, "", &*original).await.says(0, "Added 1 reaction.");
    assert_eq!(export(&copy, "").await, original);
}
