//! The fields of each structured reply. Every reply in every story is held against them.

use serde_json::{Map, Value};

const DETAILS: &str = "status replayed available retry_at reason order";
const ORDER: &str = "number user id state qty items placed_at expires_at imported data";
const LINE: &str = "item qty";
const INFO: &str = "state version total available held sold items buyers orders events \
                    limit start end paused hold_ms rebuy";
const ITEM: &str = "item total available held sold limit start end paused";
const PAGE: &str = "cursor events";
const EVENT: &str = "seq at type";

const TEXTS: &str = "status reason user id state data item cursor type from";
const FLAGS: &str = "replayed imported paused rebuy";
const OPTIONAL: &str = "available retry_at reason order id expires_at data item \
                        limit start end hold_ms from";

/// Checks a reply's fields and their types. With `flat`, maps must arrive as RESP2's flat arrays,
/// and are given back as maps.
pub fn checked(command: &str, reply: Value, flat: bool) -> Result<Value, String> {
    match command {
        _ if reply.is_null() => Ok(reply),
        "INFO" => map(reply, INFO, flat),
        "ITEMS" => list(reply, ITEM, flat),
        "ORDERS" => list(reply, ORDER, flat),
        "EVENTS" => map(reply, PAGE, flat),
        _ => map(reply, DETAILS, flat),
    }
}

fn list(reply: Value, names: &str, flat: bool) -> Result<Value, String> {
    match reply {
        Value::Array(list) => list.into_iter().map(|it| map(it, names, flat)).collect(),
        other => Err(format!("{other} is not a list")),
    }
}

fn map(reply: Value, names: &str, flat: bool) -> Result<Value, String> {
    let mut fields = match reply {
        Value::Object(fields) if !flat => fields,
        Value::Array(list) if flat && list.len() % 2 == 0 => (list.chunks(2))
            .map(|pair| (pair[0].as_str().unwrap_or("?").into(), pair[1].clone()))
            .collect(),
        other => return Err(format!("{other} is not this protocol's map")),
    };
    let further = match fields.get("type").and_then(Value::as_str) {
        None => "",
        Some("rules") => "version limit start end paused hold_ms rebuy",
        Some("item") => "version item total delta id limit start end paused",
        Some("voided") => "id",
        Some(_) => "from order",
    };
    let mut checked = Map::new();
    for name in names.split_whitespace().chain(further.split_whitespace()) {
        let value = fields.remove(name).ok_or(format!("{name} is missing"))?;
        checked.insert(name.into(), field(name, value, names, flat)?);
    }
    match fields.keys().next() {
        Some(name) => Err(format!("{name} is not a documented field")),
        None => Ok(checked.into()),
    }
}

fn field(name: &str, value: Value, siblings: &str, flat: bool) -> Result<Value, String> {
    let is_among = |names: &str| names.split_whitespace().any(|other| other == name);
    let fits = match name {
        _ if value.is_null() => is_among(OPTIONAL),
        "order" => return map(value, ORDER, flat),
        "items" if siblings == ORDER => return list(value, LINE, flat),
        "events" if siblings == PAGE => return list(value, EVENT, flat),
        "delta" => value.is_i64(),
        _ if is_among(TEXTS) => value.is_string(),
        _ if is_among(FLAGS) => value == 0 || value == 1,
        _ => value.is_u64(),
    };
    match fits {
        true => Ok(value),
        false => Err(format!("{name} cannot be {value}")),
    }
}
