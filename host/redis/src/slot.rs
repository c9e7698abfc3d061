//! Redis Cluster's hash slots.

/// How many slots a cluster has.
pub const SLOTS: u16 = 16_384;

/// The key's slot in a Redis Cluster: that of its first `{tag}`, if the tag is not empty.
pub fn slot(key: &[u8]) -> u16 {
    let tag = memchr::memchr(b'{', key).and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..memchr::memchr(b'}', rest).filter(|&length| length > 0)?])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}
