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
fn a_write_only_heats_a_key_and_a_delete_evicts_it() {
    let line = |command| format!("1.5 [0 a] \"{command}\" \"a\"\n");
    let trace = line("INCR").repeat(5) + &line("GET").repeat(3);
    assert_eq!(replay("--format monitor", &trace), [(1, 1); 4]);
    let deleted = (line("GET").repeat(2) + &line("DEL")).repeat(5);
    assert_eq!(replay("--format monitor", &deleted), [(6, 4), (5, 5), (5, 5), (5, 5)]);
    run("replay --format monitor", line("INCR")).fails_with("no reads");
}
