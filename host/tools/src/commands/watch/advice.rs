//! The next step that fits what was found.

use thumbup_terminal::{percent, shortened};

use crate::ranking::Name;
use crate::sampling::{By, Row, Shape, Summary, whole_seconds};

/// Shares of one core: from which a node counts as busy, and a keyless command as a cause.
const BUSY: f64 = 0.2;
const COSTLY: f64 = 0.1;
/// The share from which a row stands out.
const DOMINANT: f64 = 0.1;
const MANY_ELEMENTS: u64 = 1_000;
const MANY_BYTES: u64 = 100_000;
/// A use that takes less cannot have read much of its key.
const CHEAP_MICROS: f64 = 50.0;
const PROXY: &str = "run `thumbup proxy` with the same URL and point the clients at it";
const IF_BLOCKED: &str =
    "A long command or script may have blocked it, so look at SLOWLOG GET and at its log.";

pub(super) fn next_step(summary: &Summary) -> String {
    let Some(busiest) = summary.nodes.iter().find(|node| node.was_heard) else {
        let is_starting = summary.nodes.iter().all(|node| node.trouble.is_none());
        return after_outage(summary).unwrap_or_else(|| match is_starting {
            true => "Wait for the first sample, which takes a second.".into(),
            false => format!("Redis gives no answer. {IF_BLOCKED}"),
        });
    };
    let by = summary.plan.by;
    let leader = summary.rows.first().filter(|row| summary.share(row) >= DOMINANT);
    let name = |row: &Row| shortened(&Name::new(&row.key).label, 60);
    if let (By::Client, Some(row)) = (by, leader) {
        let (share, name) = (percent(summary.share(row)), name(row));
        return format!(
            "{name} causes {share} of the work. CLIENT LIST shows its connections and their names."
        );
    }
    let keyless = summary.nodes.iter().filter_map(|node| Some((node, node.keyless.first()?)));
    let mut causes = keyless.filter(|(node, (_, cores))| *cores >= COSTLY && *cores > node.keyed);
    if let Some((node, (command, cores))) = causes.next() {
        let remedy = match &**command {
            "KEYS" => "replace it with SCAN",
            "EVAL" | "EVALSHA" | "FCALL" => "SLOWLOG GET shows which script it is",
            _ => "run it less often",
        };
        return format!(
            "{command} takes {} of a core on {}, and names no key. Find its sender with --monitor \
             --by client, and {remedy}.",
            percent(*cores),
            node.name
        );
    }
    if let Some(silent) = summary.nodes.iter().find(|node| !node.was_heard) {
        return format!(
            "{} has given no answer, so its keys are missing. Look at that node first.",
            silent.name
        );
    }
    if by != By::Bytes && busiest.busy.is_some_and(|busy| busy < BUSY) {
        // What it did while it was silent was not measured.
        return after_outage(summary).unwrap_or_else(|| {
            "Redis has processor time to spare. If it seems slow, look at SLOWLOG GET, the network and \
             the clients."
                .into()
        });
    }
    match leader {
        Some(row) if by == By::Command => format!("{} leads. To see its keys, leave out --by; before Redis 8.6, add --monitor.", name(row)),
        Some(row) => format!("{} {}", name(row), remedy(summary, row)),
        None if summary.plan.lists_keys() => {
            "No key stands out. Try --monitor --pattern for a family of keys, or --monitor --by client.".into()
        }
        None => "Nothing stands out, so the load is spread evenly. Pipeline commands, or add shards.".into(),
    }
}

/// For the longest outage in the summary's span.
fn after_outage(summary: &Summary) -> Option<String> {
    let all = summary.nodes.iter().filter_map(|node| Some((&node.name, node.outage.as_ref()?)));
    let (node, outage) = all.max_by_key(|(_, outage)| outage.length)?;
    let seconds = whole_seconds(outage.length);
    Some(match &outage.cause {
        None => format!("{node} gave no answer for {seconds} s. {IF_BLOCKED}"),
        Some(cause) => format!(
            "{node} failed for {seconds} s: {cause}. Check that it runs and can be reached, and look \
             at its log."
        ),
    })
}

fn remedy(summary: &Summary, row: &Row) -> String {
    let is_large = |shape: &&Shape| {
        shape.size.is_some_and(|size| {
            size >= if shape.r#type == "string" { MANY_BYTES } else { MANY_ELEMENTS }
        })
    };
    let large = row.shape.as_ref().filter(is_large);
    // Each use of a large key may still be a cheap one.
    let is_cheap = row.sum.micros < CHEAP_MICROS * row.sum.uses;
    match (summary.writes(row), large) {
        (Some(writes), _) if writes > row.sum.uses / 2.0 => {
            "is mostly written. Batch those writes in the application, or spread them over several keys.".into()
        }
        (None, Some(shape)) => format!(
            "is large ({shape}). If --by command shows that it is read whole, read only a part, split \
             it, or {PROXY}."
        ),
        (_, Some(shape)) if !is_cheap => {
            format!("is large ({shape}). Read only the part that is needed, split it, or {PROXY}.")
        }
        (Some(_), _) => format!("is mostly read. To spare Redis those reads, {PROXY}."),
        (None, _) => format!("is hot. If it is mostly read, which --monitor tells, {PROXY}."),
    }
}
