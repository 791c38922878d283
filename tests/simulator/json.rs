//! Reading the fields of replies and events.

use serde_json::Value;

pub fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn number(value: &Value) -> u64 {
    (value.as_u64()).unwrap_or_else(|| panic!("expected a number that is not negative: {value}"))
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}
