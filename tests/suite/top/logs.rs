//! Access logs of each kind. A field is right or its line is reported; it is never a neighbour.

use super::top;

const R: &str = r#"[01/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 10"#;
const ALL: &str = "--format access --field ip,method,url,status,bytes";

#[test]
fn a_w3c_header_names_the_columns_in_either_format() {
    let header = "#Version: 1.0\n#Fields: cs-uri-stem cs-uri-query c-ip\n";
    for row in ["/a x=1 192.0.2.1\n", "/a\tx=1\t192.0.2.1\n"] {
        for format in ["access", "csv", "csv --separator ` `"] {
            let ran =
                top(&format!("--format {format} --field cs-uri-stem"), [header, row].concat());
            assert_eq!((ran.counts().as_str(), ran.err.as_str()), ("/a=1", ""), "{format}");
        }
    }
    // IIS writes a new header when its fields change.
    let log =
        format!("{header}/a x=1 ::1\n/b ::1\n#Fields: c-ip cs-uri-stem cs-uri-query\n::1 /c -\n");
    let ran = top("--format access --field url,ip", log);
    assert!(
        ran.counts() == "/a?x=1 ::1=1 /c ::1=1" && ran.err.contains("line 4 has 2 values"),
        "{ran:?}"
    );
    assert_eq!(top("--format csv --separator ` ` --field a", "# a b\n1 2\n").counts(), "1=1");
}

#[test]
fn a_filter_that_passes_only_unreadable_lines_is_no_empty_result() {
    let log = "path,status,bytes\n/a,200,1\n/b,500,lots\n";
    top("--format csv --field path --weight bytes --where status=500", log)
        .fails_with("no line that is wanted can be read");
}

#[test]
fn each_known_format_gives_the_same_fields() {
    let envoy = r#"[2026-03-01T10:00:00.000Z] "GET /a?q HTTP/1.1" 503 UH"#;
    let sizes = r#"7 5120 3 - "192.0.2.1, 10.0.0.1" "UA/1""#;
    let aws = r#"2026-03-01T10:00:00.186641Z app/lb/50dc 192.0.2.1:2817 - -1 -1 -1 503 - 7 5120 "GET /a?q HTTP/1.1" "UA/1" - -"#;
    let haproxy = "192.0.2.1:33317 [01/Mar/2026:10:00:00.655] in~ web/<NOSRV> 10/-1/-1/-1/+109 503 +5120 - - SC-- 1/1/1/1/0 0/0";
    let span = "--since 2026-03-01T10:00:00Z --until 2026-03-01T10:00:01Z";
    for line in [
        r#"192.0.2.1 - - [01/Mar/2026:11:00:00 +0100] "GET /a?q HTTP/1.1" 503 5120"#.into(),
        format!("{envoy} {sizes}"),
        format!(r#"{envoy} {sizes} "id" "example.com" "10.0.0.2:80""#),
        format!(
            r#"{envoy} no_healthy_upstream - "-" {sizes} "id" "example.com" "-" outbound|80 - default"#
        ),
        format!(
            r#"{envoy} via_upstream - "-" 7 5120 3 - "-" "UA/1" "id" "example.com" "10.0.0.2:80" inbound|80|| 127.0.0.6:1 10.0.0.2:80 192.0.2.1:4 - default"#
        ),
        format!("https {aws}"),
        aws.into(),
        format!(r#"{haproxy} "GET /a?q HTTP/1.1""#),
        format!(
            r#"Mar  1 10:00:00 lb haproxy[14389]: {haproxy} {{a b|c}} {{}} "GET /a?q HTTP/1.1""#
        ),
        "#Fields: date time sc-bytes c-ip cs-method cs-uri-stem sc-status cs-uri-query\n\
         2026-03-01\t10:00:00\t5120\t192.0.2.1\tGET\t/a\t503\tq"
            .into(),
    ] {
        let ran = top(
            &format!("--format access --field ip,method,url,status --weight bytes {span}"),
            &line,
        );
        assert_eq!(ran.counts(), "192.0.2.1 GET /a?q 503=5120", "{line}");
        assert!(top("", &line).err.contains("looks like --format access"), "{line}");
    }
    let (alb, ipv6) =
        (aws.replace(" /a", " https://example.com:443/a"), aws.replace("192.0.2.1", "2001:db8::1"));
    assert_eq!(
        top("--format access --field path,ip", alb + "\n" + &ipv6).counts(),
        "/a 192.0.2.1=1 /a 2001:db8::1=1"
    );
}

#[test]
fn the_client_is_an_address_without_its_port_or_its_proxies() {
    for (who, expected) in [
        ("192.0.2.1:4001 - -", "192.0.2.1 -"),
        ("[2001:db8::1]:4002 - ann", "2001:db8::1 ann"),
        ("192.0.2.1, 198.51.100.9 - -", "192.0.2.1 -"),
        ("example.com 192.0.2.1, 10.0.0.1, 10.0.0.2 - -", "192.0.2.1 -"),
        ("192.0.2.1,198.51.100.9 - -", "192.0.2.1 -"),
        ("example.com - 192.0.2.1 - -", "192.0.2.1 -"),
        ("example.com 192.0.2.1 ident ann", "192.0.2.1 ann"),
        ("client.example.net - -", "client.example.net -"),
    ] {
        assert_eq!(
            top("--format access --field ip,user", format!("{who} {R}")).counts(),
            format!("{expected}=1")
        );
    }
    for who in ["www.example.com - - -", "- - -", "unknown, 10.0.0.1 - -", ""] {
        top("--format access --field ip", format!("{who} {R}")).fails_with("has no ");
        assert_eq!(top("--format access", format!("{who} {R}")).counts(), "/a=1");
    }
}

#[test]
fn a_value_that_could_be_another_is_reported() {
    for (field, line) in [
        ("bytes", r#"[2026-03-01T10:00:00Z] "GET /a HTTP/1.1" 200 - 5120 3"#.into()),
        ("status", format!("::1 - - {}", R.replace("200 10", "10 200"))),
        ("agent", format!(r#"::1 - - {R} "192.0.2.9" "http://r/" "UA""#)),
        ("referer", format!(r#"::1 - - {R} "curl/8""#)),
        ("agent", format!(r#"::1 - - {R} "Mozilla/5.0" "10.0.0.1""#)),
    ] {
        top(&format!("--format access --field {field}"), line)
            .fails_with(&format!("has no {field}"));
    }
}

#[test]
fn nginxs_own_string_reads_anything_else() {
    let directive = r#"log_format timed escape=default '$time_local $http_x_forwarded_for $request '
        '$status ${body_bytes_sent}b up=$upstream_response_time "$http_user_agent"\t$request_time';"#;
    let line = "01/Mar/2026:10:00:00 +0000 192.0.2.1, 10.0.0.1 GET /a HTTP/1.1 200 10b \
                up=0.100, 0.200 : 0.300 \"a \\\" b\"\t2.500\n";
    let ran = top(
        &format!("{ALL} --nginx-format `{directive}` --weight request_time"),
        [line, "a b\n"].concat(),
    );
    assert!(
        ran.counts() == "192.0.2.1 GET /a 200 10=2.5" && ran.err.contains("line 2 does not fit"),
        "{ran:?}"
    );
    assert_eq!(
        top(&format!("--nginx-format `{directive}` --field agent"), line).counts(),
        "a \" b=1"
    );

    // The agent's spaces would move the host.
    let loose = "--nginx-format `$http_user_agent $host $uri$is_args$args` --field host,path";
    let ran = top(loose, "curl/8 example.com /a?b\nMozilla/5.0 (X11) example.com /a\n");
    assert_eq!((ran.counts().as_str(), &ran.json()["skipped"]), ("example.com /a=1", &1.into()));
    top("--nginx-format `- []`", "").fails_with("single quotes");
}
