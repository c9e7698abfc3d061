//! The rules that `--help` gives after the options. `-h` leaves them out.

pub(super) const TOP: &str = r#"Counts:
  Memory depends only on -k and the keys' length. A listed count is exact or a little low. If no key
  stands out, the list is only a sample. --exact keeps every key, up to 4 GB of them.
  A weight has up to six decimal places. A line whose weight could be thousands or a fraction, such
  as 1,200, is skipped until you give --decimal.
  With --format monitor, a run of a script counts once for each key that it names or touches.
  --window may be up to 600 times as long as --every.

Output:
  The table escapes what is invisible or not UTF-8, as \t, \u{1b}, \x20 or \xff, and doubles a
  backslash. --json prints one object, and with --every one more for each period:
  keys      Each one's key and count; with --format monitor, also reads, writes and slot. A key that
            is not UTF-8, or has text like \xff, is escaped and has its bytes in hex
  total     The sum of all weights, in unit
  events    How many were counted
  skipped   How many lines could not be read
  seconds   With --every, the time covered
  damaged   The damaged files, if there are any"#;

pub(super) const REPLAY: &str = "Policies:
  thumbup   Only hot keys, as the like service stores them: the top --capacity, at most 16,000, from
            a count of 3. For --format monitor it is what the proxy does by default, whatever
            --capacity, --invalidate and --ttl say. A client's commands within 15 µs then count as a
            pipeline, and the ratio leaves out the proxy's confirmations
  lru       Every miss
  tinylfu   Every miss, in moka, which may then drop it and keep an older entry
  optimum   The keys that will be read again soonest. Without --ttl, no cache can do better
  library   What HotCache keeps by default: hot keys, and a window of recent ones

The trace:
  It may have 100 million events, and be played at up to 20 capacities. By default a delete takes an
  entry out, any other write updates it in place, and nothing expires. FLUSHALL is ignored. With
  --ttl, give the oldest file first.
  Of an access log, only a GET or HEAD counts, with the status 200, 203, 204, 206, 300, 301, 304, 308,
  404 or 410. Its key is the URL with the query, and the host if the log has one. A log does not show
  which replies are private, so leave those out with --where. With --invalidate, a successful POST,
  PUT, PATCH or DELETE takes its URL out.

JSON:
  capacity, policies    The first capacity, and each policy's name, hit_ratio, backend_reads and
                        insertions
  runs                  With several capacities, those two fields for each
  events, reads, keys   The size of the trace
  skipped, damaged      How many lines could not be read, and any damaged files";

/// For both commands that read logs.
pub(super) const LOGS: &str = r#"Fields:
  Names match whatever their case, spaces and punctuation. Ids are never rounded, and 7 and "7" are
  one key. --where takes =, !=, <, <=, >, >=, and ~ or !~ for a regular expression; status=5xx works
  too. Values are compared with their case. A time without a zone is in UTC, or in --time-zone.
  lines     The whole line is the key, spaces included. --where calls it line
  access    ip has no port, and of a list it is the first
  csv       The header is the first row in 100 lines that has the field's name and the table's usual
            width. Without one, give a column's number, from 1. Spaces around a cell do not count.
            A row of totals is a row like any other
  jsonl     A path can index a list, as in items.0.sku
  monitor   command is in capitals, and all databases count together. An unknown command is skipped,
            since a guess at its keys could show a value. MIGRATE counts for nothing

Files:
  Text is UTF-8, or UTF-16 with a byte-order mark. A file may be joined, padded or compressed twice,
  or start with the NULs that copytruncate leaves. A line is skipped if it is over 4 MiB, or its key
  over 8,192 bytes. The rest of a file is refused after a line of 256 MiB, or a csv row of 1 MiB.
  The first five lines that cannot be read are shown on standard error.

Exit status:
  2 if no line can be read. Also 2 if a file is cut off or damaged, after a result that has its whole
  lines up to there and the other files. 130 after Ctrl-C."#;

pub(super) const WATCH: &str = "What it sees:
  It watches every primary, follows a failover, and changes no data or configuration. A terminal, the
  dashboard and /metrics show the last 5 seconds, and the end shows the whole run. Ctrl-Z ends it too.
  A share is of all commands, those without keys included.
  HOTKEYS        The top 64 keys of each primary in each second. Needs +hotkeys +info. A server has
                 one session, and someone else's is left alone. If watch is killed, its own stops
                 within 10 s, and HOTKEYS RESET frees it
  --monitor      The top 300. Needs +monitor +info +ping. Redis copies every command, values included,
                 so after about 20,000 commands or 2 MB watch disconnects until the next second, and
                 scales its counts up. A rare command can then be missed. A key's time is an estimate
  --by command   All commands. Needs +info. A script's time includes that of its calls, which are
                 listed too
  A cluster also needs +cluster|slots. Types and sizes need +type +strlen +hlen +llen +scard +zcard
  +xlen +select, and are looked for in the first four databases that have keys.

When Redis does not answer:
  A node that is silent, frozen or at maxclients is named and tried again, and holds up no other. Rates
  count only the time in which it was heard. The run fails only if no node answers at the start, or if
  a right is missing.

JSON:
  keys      Each one's key, count, per_second, share, cores, type, size, slot and node; with --monitor,
            also reads and writes. What is not known is left out
  nodes     Each primary's node and trouble, and busy, keyed and keyless as shares of one core
  total     The count of everything. All counts are in unit
  seconds   The time covered
  skipped   How many commands had keys that are not known
  gaps      Each primary's seconds without an answer, since the start
  sampled   Whether counts are estimates
  advice    The next step
  time      With --jsonl, when the line was printed";
