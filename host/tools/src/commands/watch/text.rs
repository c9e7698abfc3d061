//! A summary in words and as a table.

use itertools::Itertools;
use thumbup_terminal::{Align, Screen, Table, escape, grouped, percent};

use super::advice;
use crate::ranking::{Name, Unit, bar};
use crate::sampling::{By, Method, NodeSummary, Row, Summary};

/// A keyless command that takes less of a core is not named.
const NOTABLE: f64 = 0.01;
/// So many nodes, the busiest first, fit on a screen above the table.
const LIVE_NODES: usize = 4;

pub(super) fn result(summary: &Summary) -> String {
    let is_shared_out =
        summary.plan.method == Method::Monitor && summary.ranked_by() == Unit::Microseconds;
    let note = if is_shared_out { "; each row's time is an estimate" } else { "" };
    let ending = [
        format!("{}, {:.1} s{note}", summary.subject(), summary.seconds),
        format!("Next: {}", advice::next_step(summary)),
    ];
    let nodes = lines(summary.nodes.iter().map(load));
    format!("{nodes}\n{}\n{}", table(summary, |it| it.into()), lines(ending))
}

pub(super) fn live(summary: &Summary, seconds_left: Option<u64>) -> String {
    let left = seconds_left.map(|seconds| format!("{seconds} s left; ")).unwrap_or_default();
    let title =
        format!("{}, the last {:.0} s; {left}Ctrl-C stops", summary.subject(), summary.seconds);
    let heard = summary.nodes.iter().filter(|node| node.was_heard).take(LIVE_NODES).map(load);
    let notes = lines([title].into_iter().chain(troubles(summary)).chain(heard));
    if summary.was_heard() { format!("{notes}\n{}", table(summary, Screen::label)) } else { notes }
}

/// Blanks the control codes that a name from a server may hold.
fn lines(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}

pub(super) fn troubles(summary: &Summary) -> Vec<String> {
    let each = |node: &NodeSummary| Some(format!("{}: {}", node.name, node.trouble.as_ref()?));
    summary.nodes.iter().filter_map(each).collect()
}

/// The outages of the whole run.
pub(super) fn gaps(summary: &Summary) -> Vec<String> {
    let each = |(node, seconds)| format!("{node} could not be reached for about {seconds} s");
    summary.gaps.iter().map(each).collect()
}

/// What else makes the figures less than whole.
pub(super) fn warnings(summary: &Summary) -> Vec<String> {
    let skipped = format!("skipped {} commands whose keys are not known", grouped(summary.skipped));
    let sampled = "to spare Redis, MONITOR was on for only part of the time; counts are estimates";
    let partly = "HOTKEYS lists 64 keys a second, so a pattern of many keys is counted too low; add --monitor";
    let others = [
        (summary.skipped > 0, &*skipped),
        (summary.is_sampled, sampled),
        (summary.plan.method == Method::Hotkeys && summary.plan.grouping.is_on(), partly),
    ];
    others.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect()
}

/// How busy a node is, and with what.
pub(super) fn load(node: &NodeSummary) -> String {
    let Some(busy) = node.busy else {
        return match node.was_heard {
            true => format!("{}: how busy it is, and with what, needs the right +info", node.name),
            false => format!("{}: no answer", node.name),
        };
    };
    let named = node.keyless.iter().take(3).filter(|(_, cores)| *cores >= NOTABLE).collect_vec();
    let rest = busy - node.keyed - named.iter().map(|(_, cores)| cores).sum::<f64>();
    let named =
        named.iter().map(|(name, cores)| format!("{name} (no key) {}, ", percent(*cores))).join("");
    let [busy, keyed, rest] = [busy, node.keyed, rest].map(percent);
    format!(
        "{} is busy for {busy} of a core: keys {keyed}, {named}network and the rest {rest}",
        node.name
    )
}

pub(super) fn heading(summary: &Summary) -> &'static str {
    match summary.plan.by {
        By::Client => "Client",
        By::Command => "Command",
        By::Time | By::Bytes | By::Count => "Key",
    }
}

fn table(summary: &Summary, label: fn(&str) -> String) -> String {
    let Some(highest) = summary.rows.first().map(|row| summary.share(row)) else {
        return if summary.was_heard() { "No keys.\n" } else { "Nothing is known.\n" }.into();
    };
    let whole = |number: f64| grouped(number.round() as u64);
    let (amount, is_time) = match summary.unit() {
        Unit::Microseconds => ("CPU µs", true),
        Unit::Bytes => ("BYTES", false),
        Unit::Count | Unit::Weight => ("COUNT", false),
    };
    let reads = |row: &Row| Some(row.sum.uses - summary.writes(row)?);
    Table::of(&summary.rows)
        .column(&heading(summary).to_uppercase(), Align::Left, |row| {
            Some(label(&Name::new(&row.key).label))
        })
        .column("SHARE", Align::Right, |row| Some(percent(summary.share(row))))
        .column("OF A CORE", Align::Right, |row| summary.cores(row).map(percent))
        .column(amount, Align::Right, |row| Some(whole(summary.amount(row.sum))))
        .column("A SECOND", Align::Right, |row| (!is_time).then(|| whole(summary.amount(row.rate))))
        .column("READS", Align::Right, |row| reads(row).map(whole))
        .column("WRITES", Align::Right, |row| summary.writes(row).map(whole))
        .column("TYPE", Align::Left, |row| Some(escape(row.shape.as_ref()?.to_string().as_bytes())))
        .column("SLOT", Align::Right, |row| Some(row.slot?.to_string()))
        .column("NODE", Align::Left, |row| Some(escape(row.node.as_ref()?.as_bytes())))
        .column("", Align::Left, |row| {
            Some(bar(summary.share(row) / highest.max(f64::MIN_POSITIVE)))
        })
        .text()
}
