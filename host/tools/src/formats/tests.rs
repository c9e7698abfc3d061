//! Every parser on arbitrary bytes. `tests/suite/top` has what each makes of real input.

use std::io::Read;
use std::sync::Arc;

use clap::{Args, FromArgMatches};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::observer::Observer;
use super::options::Options;
use super::parser::Parser;
use super::sender::BatchSender;
use super::skipped::Skipped;
use super::{Format, Needs, Requests, fields};
use crate::amount::Amount;

const SAMPLES: [(&str, &str); 9] = [
    ("--where=line!=b", "a\r\n\nb c\na"),
    ("--format=access", "#Fields: cs-uri sc-bytes\n/a 1\n\"/b c\" 2\n/a\t3"),
    (
        "--format=access --field=ip,url --until=1m",
        r#"[2026-03-01T10:00:00Z] "GET /a HTTP/1.1" 200 - 0 5 3 2 "::1, ::2" "U"
h[1]: ::1:4 [06/Feb/2009:12:14:14.655] in b/s 1/0/3/6/9 200 7 - - ---- 1/1/1/1/0 0/0 {a} "GET /""#,
    ),
    (
        "--nginx-format=$upstream_addr|$time_local|$request|$bytes_sent",
        "a, b : c|01/Mar/2026:10:00:00 +0000|GET /a HTTP/1.1|5",
    ),
    ("--format=csv --field=b,a --where=a>1", "#,a,b,bytes\n2,x y,1.5\n1,,1"),
    (
        "--format=monitor",
        r#"OK
1.5 [0 [::1]:1] "EVAL" "secret" "1" "a\xff" "secret"
1.5 [0 lua] "set" "a\xff" "secret"
1.5 [0 unix:/s] "XREAD" "COUNT" "1" "STREAMS" "b" "c" "0" "0""#,
    ),
    (
        "--format=access --field=agent,ip",
        r#"::1 - a b [1/Jan/2026:00:00:00 +0000] "GET http://h/\x22?q HTTP/1.1" 200 5 "-" "a\"b""#,
    ),
    ("--format=csv --field=key", "Title\n\nKey;Bytes\n\"a\n\"\"b\";1 000\r\nb;2,0\n;\n"),
    (
        "--format=jsonl --field=a.0.b",
        "{\"a\":[{\"b\":\"\\u00e9\"}],\"bytes\":1}\n{\"a.0\":{\"B\":7},\"bytes\":\"2\"}",
    ),
];

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = self.1.usize(1..20).min(buffer.len());
        self.0.read(&mut buffer[..most])
    }
}

/// The events and the number of readable lines, unless the input is refused.
fn parse(parser: &Parser, text: impl Read) -> Option<(Vec<String>, u64)> {
    let (sender, mut batches) = mpsc::channel(10_000);
    let skipped = Arc::new(Mutex::new(Skipped::default()));
    let (mut out, _) = BatchSender::new(sender, skipped.clone());
    parser.parse(text, &mut out).ok()?;
    out.flush().unwrap();
    let mut events = Vec::new();
    while let Ok(batch) = batches.try_recv() {
        events.extend(batch.events().map(|event| format!("{event:?}")));
    }
    let readable = skipped.lock().readable;
    Some((events, readable))
}

#[test]
fn any_bytes_give_the_same_result_however_they_arrive() {
    for (flags, sample) in SAMPLES {
        let command = Options::augment_args(clap::Command::new("top").no_binary_name(true));
        let options =
            Options::from_arg_matches(&command.get_matches_from(flags.split(' '))).unwrap();
        let weight =
            (!matches!(options.format, Format::Lines | Format::Monitor)).then(|| "bytes".into());
        let needs = Needs { weight, decimal: None, times: false, requests: Requests::All };
        let parser = Parser::new(&options, &needs).unwrap();
        assert!(!parse(&parser, sample.as_bytes()).unwrap().0.is_empty(), "{sample}");
        for seed in 0..800 {
            let (mut rng, mut text) = (fastrand::Rng::with_seed(seed), sample.as_bytes().to_vec());
            let changes = if seed % 10 == 0 { 300 } else { rng.usize(1..6) };
            for _ in 0..changes {
                let at = rng.usize(..=text.len());
                match rng.u8(..4) {
                    0 => text.insert(at, rng.u8(..)),
                    1 => text.insert(at, rng.choice(*b"\"\\\n\r []{},;x0-").unwrap()),
                    2 => drop(text.drain(at..rng.usize(at..=text.len()).min(at + 8))),
                    _ => text.extend_from_within(at..text.len().min(at + 40)),
                }
            }
            let whole = parse(&parser, &text[..]);
            assert_eq!(whole, parse(&parser, Trickle(&text, rng)), "seed {seed}: {sample}");
        }
    }
}

#[test]
fn a_weight_is_read_only_where_it_is_plain() {
    let read =
        |text: &str, decimal| fields::weight(text.as_bytes(), decimal).map(Amount::to_f64).ok();
    for text in ["1200", " 1200.0", "1200,00", "1 200", "1'200", "1,200.00", "1.200,0", "1.2e3"] {
        assert_eq!(read(text, None), Some(1_200.0), "{text}");
    }
    for text in ["0.125", "0,125", ".125", "0.1250004", "125e-3"] {
        assert_eq!(read(text, None), Some(0.125), "{text}");
    }
    assert_eq!(read("1,200,000", None), Some(1_200_000.0));
    assert_eq!(
        [Some('.'), Some(','), None].map(|it| read("2.500", it)),
        [Some(2.5), Some(2_500.0), None]
    );
    for text in
        ["", ".", "-1", "-0.5", "1,200", "12 34", "1.2.3", "1e99", "NaN", "18446744073709551616"]
    {
        assert_eq!(read(text, None), None, "{text}");
    }
}
