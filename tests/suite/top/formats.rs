//! `access`, `csv` and `jsonl`.

use thumbup_tests::{Kind, Nginx, Reply, Stack, eventually};

use super::top;

const APACHE: &str = r#"example.com:80 ::1 - jo ann [10/Oct/2026:13:55:36 -0700] "GET http://example.com/a\"b?q HTTP/1.0" 200 - "-" "say \"hi\"" 0.1
10.0.0.1 - - [10/Oct/2026:13:55:36 -0700] "POST /c HTTP/1.1" 404 7
10.0.0.1 - - [10/Oct/2026:13:55:36 -0700] "\x16\x03\x01" 400 2
"#;

#[tokio::test]
async fn the_log_of_a_real_nginx_is_read() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    let nginx = Nginx::start(host.port).await;
    let (before, mut bytes) = (nginx.access_log().len(), 0);
    for path in ["/v1/posts/1?a=1", "/v1/posts/1?a=2", "/v1/posts/1", "/v1/posts/2", "/"] {
        let request = nginx.client.anonymous("GET", path).header("User-Agent", "a \"b\" \\");
        bytes = Reply::of(request).await.body.len();
    }
    let log = || nginx.access_log().split_off(before);
    eventually("all is logged", async || memchr::memmem::find(&log(), b"GET / ").is_some()).await;
    let counts = |args: &str| top(&format!("--format access {args}"), log()).counts();
    assert!(counts("").starts_with("/v1/posts/1=3 /=1 "), "{}", counts(""));
    assert!(counts("--prefix").starts_with("/v1/*=4 /=1"));
    assert!(counts("--field agent").starts_with("a \"b\" \\=5"));
    assert_eq!(counts("--weight bytes -k 1"), format!("/={bytes}"));
}

#[test]
fn every_field_of_an_apache_log_is_found() {
    for (args, counts, skipped) in [
        ("", "/a\"b=1 /c=1", 1),
        ("--field IP --weight bytes", "10.0.0.1=9", 0),
        ("--field remote_addr", "10.0.0.1=2 ::1=1", 0),
        ("--field user", "-=2 jo ann=1", 0),
        ("--field url", "/c=1 http://example.com/a\"b?q=1", 1),
        ("--field method", "GET=1 POST=1", 1),
        ("--field status", "200=1 400=1 404=1", 0),
        ("--field User-Agent", "say \"hi\"=1", 2),
    ] {
        let ran = top(&format!("--format access {args}"), APACHE);
        assert_eq!((ran.counts(), ran.json()["skipped"].clone()), (counts.into(), skipped.into()));
    }
    top("--format access --field colour", APACHE).fails_with("but path, url, ip");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for table in [
        "user_id,size\n9007199254740993,5\n\"a,b\",2\n9007199254740993,1\n",
        "\u{feff}SIZE;User ID\r\n5;9007199254740993\r\n;\r\n\r\n2,00;a,b\r\n1;9007199254740993",
        "user_id\n\nMade on 1 May, by us\n\nuser_id\tsize\t\n9007199254740993\t6\t\na,b\t2\n",
        "sep=|\r user_id | size\r 9007199254740993 | 6\r user_id | size\ra,b|2\r",
        "Report,,\nnote,user_id,size\n\"x\ny\",9007199254740993,6\n,\"a,b\",2.0\n",
    ] {
        let ran = top("--format CSV --field user_id --weight size", table);
        assert_eq!((ran.counts().as_str(), ran.err.as_str()), ("9007199254740993=6 a,b=2", ""));
    }
}

#[test]
fn neither_a_title_nor_a_value_is_taken_for_the_header() {
    for (args, table) in [
        ("user", ",user,role\n0,a,admin\n1,a,admin\n2,b,user\n"),
        ("user", "Filter:,user,,\n\nuser,n\na,1\na,1\nb,1"),
        ("user", "User,,\nn,user,m\n1,a,1\n1,a,1\nN,User,M\n1,b,1"),
        ("2024", "id,2024\n1,a\n2,a\n3,b"),
        ("1", "a;1,5\na;1\nb;2"),
        ("2 --separator ,", "1,a,x;y\n2,a,x;y\n3,b,x;y"),
    ] {
        assert_eq!(top(&format!("--format csv --field {args}"), table).counts(), "a=2 b=1");
    }
}

#[test]
fn a_table_that_is_unclear_gets_a_message() {
    let csv = |args: &str, table| top(&format!("--format csv {args}"), table);
    csv("", "Title\nid;size\n1;2").fails_with("--field: id, size");
    csv("--field key", "id;size\n1;2").fails_with("no column \"key\", but id, size");
    csv("--field id --weight w", "id;size\n1;2").fails_with("no column \"w\"");
    csv("--field 1", "a,b;c\nd,e;f").fails_with("could be ',' or ';'; name it with --separator");
    assert!(
        csv("--field id", "id,a\n1,\"5\n2,b\n3,\"x\"").err.contains("quote in line 2 takes in")
    );
    csv("--field id", "Id,ID\n1,2").fails_with("several columns");
    csv("--field id", "id,a\n1,2\n\n2,\"3\n4,5\n").fails_with("line 4 opens a quote");

    let ran =
        csv("--field id --weight n", "id;n\r\na;1\r\n\r\nb;1,200\r\n\"c\r\n\";1;2\r\n;1\r\nEnd");
    assert_eq!(ran.counts(), "a=1");
    for told in
        ["skipped 4", "line 4 has a weight", "line 5 has more", "line 7 has no key", "line 8"]
    {
        assert!(ran.err.contains(told), "{}", ran.err);
    }
}

#[test]
fn json_paths_are_followed_and_ids_stay_exact() {
    let lines = r#"{"user": {"id": 18446744073709551615}, "n": [2]}
        {"User": {"ID": "18446744073709551615"}, "n": ["3"]}
        {"user.id": 18446744073709551614, "n": [1.0]}
        {"user": {"id": "\u00e9"}, "n": [4]}
        {"user": {"id": null}, "n": [1]}
        {"name": 1, "n": [1]}
        {"user": {"id": 1"#;
    let ran = top("--format jsonl --field user.id --weight .n[0]", lines);
    assert_eq!(ran.counts(), "18446744073709551615=5 é=4 18446744073709551614=1");
    for told in ["line 5 has null", "line 6 has no user.id, but n, name", "line 7 is not"] {
        assert!(ran.err.contains(told), "{}", ran.err);
    }
    let marked = "{\"_id\": 1, \"n\": 1}\n{\"id\": 2, \"n\": 2e3}";
    assert_eq!(top("--format jsonl --field id --weight n", marked).counts(), "2=2000");
    top("--format jsonl --field a", "[{\"a\": 1}]").fails_with("jq -c");
    let deep = format!("{{\"a\": 1, \"b\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(top("--format jsonl --field a", deep).counts(), "1=1");
}

#[test]
fn a_wrong_format_fails_and_names_the_likely_one() {
    let monitor = "OK\n1.5 [0 127.0.0.1:1] \"SET\" \"a\" \"secret\"\n";
    let samples =
        [("access", APACHE), ("jsonl", "{\"k\":1}"), ("monitor", monitor), ("csv", "k;b\n1;2")];
    for (likely, sample) in samples {
        for args in ["access", "jsonl --field k", "monitor", "csv --field key"] {
            if !args.starts_with(likely) {
                let ran = top(&format!("--format {args}"), sample);
                ran.fails_with(&format!("looks like --format {likely}"));
                assert!(!ran.err.contains("secret"));
            }
        }
    }
    assert!(top("", APACHE).err.contains("looks like --format access"));
    top("--format monitor", "OK\na\nb").fails_with("looks like --format lines");
    top("--weight bytes", "a").fails_with("need --format");
}
