//! Keys and nodes as labels: for people, and for Prometheus, where each new one is a new series.

use std::collections::HashSet;

use crate::output::{escape, shortened};

/// In a whole run. Later keys are all called `(other)`.
const MAX_LABELS: usize = 1_000;
const MAX_LABEL_CHARS: usize = 120;

/// No two keys look the same, and none holds a control code.
pub fn label(key: &[u8]) -> String {
    let label = escape(key).replace("  ", "\\x20\\x20");
    match label.strip_prefix(' ') {
        Some(rest) => format!("\\x20{rest}"),
        None if key.is_empty() => "(empty)".into(),
        None => label,
    }
}

/// `host:port`, or the path of a Unix socket.
pub fn node_label((host, port): &(String, u16)) -> String {
    match host {
        _ if host.starts_with('/') => host.clone(),
        _ if host.contains(':') => format!("[{host}]:{port}"),
        _ => format!("{host}:{port}"),
    }
}

#[derive(Default)]
pub struct MetricLabels(HashSet<String>);

impl MetricLabels {
    pub fn of(&mut self, key: &[u8]) -> String {
        let label = shortened(&label(key), MAX_LABEL_CHARS);
        if self.0.len() < MAX_LABELS {
            self.0.insert(label.clone());
        }
        if self.0.contains(&label) { label } else { "(other)".into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_few_and_short_however_many_keys_lead() {
        let mut labels = MetricLabels::default();
        let mut label =
            |number: usize| labels.of(format!("{}{number}", "x".repeat(500)).as_bytes());
        let all: HashSet<_> = (0..5_000).map(&mut label).collect();
        assert_eq!(all.len(), MAX_LABELS + 1);
        assert!(
            all.iter().all(|it| it.chars().count() <= MAX_LABEL_CHARS) && label(7).ends_with("x7")
        );
    }
}
