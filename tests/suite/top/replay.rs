//! `thumbup replay`

use super::{run, skewed};

/// The back-end reads and insertions of ours, LRU, TinyLFU and the optimum.
fn replay(args: &str, trace: &str) -> [(u64, u64); 4] {
    let json = run(&format!("replay --json {args}"), trace).json();
    [0, 1, 2, 3].map(|at| {
        let number = |name: &str| json["policies"][at][name].as_u64().unwrap();
        (number("backend_reads"), number("insertions"))
    })
}

#[test]
fn a_loop_gives_what_can_be_worked_out_by_hand() {
    // Ours admits a and b at their third reads, and c never outranks them.
    let [ours, lru, _, optimum] = replay("--capacity 2", &"a\nb\nc\n".repeat(10));
    assert_eq!((lru, optimum), ((30, 30), (12, 2)));
    assert_eq!(ours, (16, 2));
    let table = run("replay --capacity 2", "a\nb\nc\n".repeat(10)).out;
    assert!(table.contains("optimum      60.0%              12           2\n"), "{table}");
}

#[test]
fn nothing_beats_the_optimum_and_ours_inserts_least() {
    let [ours, lru, tiny_lfu, optimum] = replay("--capacity 100", &skewed(30_000, 1e5));
    assert!([ours, lru, tiny_lfu].iter().all(|score| optimum.0 < score.0));
    assert!(ours.0 < lru.0 && tiny_lfu.0 < lru.0 && 10 * ours.1 < tiny_lfu.1);
}

#[test]
fn the_library_keeps_up_with_lru_on_recent_keys_and_with_hot_only_on_a_loop() {
    let ratios = |trace: String| {
        let json = run("replay --json --capacity 100", trace).json();
        assert_eq!(json["policies"][4]["name"], "library");
        [0, 1, 4].map(|at| json["policies"][at]["hit_ratio"].as_f64().unwrap())
    };
    let [hot_only, lru, library] =
        ratios((0..20_000).map(|at| format!("{}\n", at / 4 + at % 4 * 5)).collect());
    assert!(library > lru - 0.02 && lru > hot_only + 0.5, "{library}, {lru}, {hot_only}");
    let [hot_only, lru, library] =
        ratios((0..20_000).map(|at| format!("{}\n", at % 110)).collect());
    assert!(library > hot_only - 0.03 && lru == 0.0, "{library}, {lru}, {hot_only}");
}

#[test]
fn a_write_only_heats_a_key_and_a_delete_evicts_it() {
    let line = |command| format!("1.5 [0 a] \"{command}\" \"a\"\n");
    let trace = line("INCR").repeat(5) + &line("GET").repeat(3);
    // Too few reads for the proxy.
    assert_eq!(replay("--format monitor", &trace), [(3, 0), (1, 1), (1, 1), (1, 1)]);
    let deleted = (line("GET").repeat(2) + &line("DEL")).repeat(5);
    assert_eq!(replay("--format monitor", &deleted), [(10, 0), (5, 5), (5, 5), (5, 5)]);
    run("replay --format monitor", line("INCR")).fails_with("no reads");
}

#[test]
fn the_proxy_has_no_hits_in_a_pipeline_with_other_commands() {
    for (gap_us, has_hits) in [(3, false), (300, true)] {
        let line = |us, command| format!("1.{us:06} [0 a] \"{command}\" \"{command}\"\n");
        let pair = |n| line(900 * n, "GET") + &line(900 * n + gap_us, "INCR");
        let (asked, _) = replay("--format monitor", &String::from_iter((0..1_000).map(pair)))[0];
        assert!(if has_hits { asked < 110 } else { asked >= 999 }, "{asked}");
    }
}

fn request(second: usize, request: &str, status: u16) -> String {
    let time = format!("01/Mar/2026:10:{:02}:{:02} +0000", second / 60, second % 60);
    format!("::1 - - [{time}] \"{request} HTTP/1.1\" {status} 10\n")
}

#[test]
fn only_cacheable_requests_count_and_under_their_whole_url() {
    let pair =
        |n| request(0, "POST /api/checkout", 500) + &request(0, &format!("GET /search?q={n}"), 200);
    let log: String =
        (0..1_000).map(pair).chain([request(0, "GET /down", 503).repeat(9)]).collect();
    let result = run("replay --json --format access", log).json();
    assert_eq!((&result["events"], &result["keys"]), (&1_000.into(), &1_000.into()));
    assert!(result["policies"].as_array().unwrap().iter().all(|it| it["hit_ratio"] == 0.0));
    let sites = ["a.example", "b.example", "a.example"]
        .map(|it| format!("{it}:80 {}", request(0, "GET /", 200)));
    assert_eq!(run("replay --json --format access", sites.concat()).json()["keys"], 2);
}

#[test]
fn writes_invalidate_only_if_asked() {
    let log = "1.5 [0 a] \"ZADD\" \"z\" \"1\" \"m\"\n1.5 [0 a] \"ZRANGE\" \"z\" \"0\" \"9\"\n"
        .repeat(100);
    assert_eq!(replay("--format monitor", &log)[1].0, 1);
    assert_eq!(replay("--format monitor --invalidate", &log).map(|it| it.0), [100; 4]);
    let puts =
        [("GET /a", 200), ("PUT /a", 403), ("GET /a", 304), ("PUT /a", 204), ("GET /a", 200)];
    let log = puts.map(|(line, status)| request(0, line, status)).concat();
    assert_eq!(
        ["", "--invalidate"].map(|it| replay(&format!("--format access {it}"), &log)[1].0),
        [1, 2]
    );
    run("replay --invalidate", "a").fails_with("needs --format monitor or access");
}

#[test]
fn an_entry_expires_by_the_traces_own_clock() {
    let log: String = (0..1_000).map(|second| request(second, "GET /a", 200)).collect();
    // Ours stores the key at its third read.
    assert_eq!(replay("--format access --ttl 10s", &log).map(|it| it.0), [102, 100, 100, 100]);
    run("replay --format access --ttl 10s", log.repeat(2)).fails_with("the oldest file first");
    run("replay --ttl 10s", "a").fails_with("times need --format");
}

#[test]
fn several_capacities_give_what_each_gives_alone() {
    let (trace, json) = (skewed(5_000, 1e4), |args: &str, trace: &str| {
        run(&format!("replay --json {args}"), trace).json()
    });
    let all = json("--capacity 10,1000", &trace);
    for (index, capacity) in [10, 1_000].into_iter().enumerate() {
        let alone = json(&format!("--capacity {capacity}"), &trace);
        assert!(
            all["runs"][index]["policies"][1] == alone["policies"][1] && alone["runs"].is_null()
        );
    }
    let table = run("replay --capacity 2,3", "a\nb\nc\n".repeat(10)).out;
    assert!(
        table.starts_with("CAPACITY  THUMBUP    LRU") && table.contains("3    70.0%  90.0%"),
        "{table}"
    );
    run("replay --capacity 1,000", "a").fails_with("without separators");
}
