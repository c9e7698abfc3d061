//! Writes the replies that the proxy gives by itself.

pub(crate) fn bulk(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}

/// The values are in RESP already.
pub(crate) fn map(is_resp3: bool, fields: &[(&str, String)]) -> String {
    let (mark, each) = if is_resp3 { ('%', 1) } else { ('*', 2) };
    let body: String = fields.iter().map(|(name, value)| bulk(name) + value).collect();
    format!("{mark}{}\r\n{body}", each * fields.len())
}
