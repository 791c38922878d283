use std::collections::BTreeMap;

/// Roughly what a map's nodes take. They are taken to be half full, as ascending keys leave them.
pub fn map_bytes<K, V>(map: &BTreeMap<K, V>) -> usize {
    map.len().div_ceil(6) * (11 * (size_of::<K>() + size_of::<V>()) + 24)
}
