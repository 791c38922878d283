//! The fields of each structured reply, in order. Every reply in every story is held against them.
//!
//! A field is a count unless it has a mark: `'` text, `!` a flag, `-` a signed number, `:shape` a map
//! and `*shape` a list. A `?` before it allows nil.

use serde_json::{Map, Value};

const RULES: &str = "?limit ?start ?end paused! ?hold_ms rebuy! frozen! invited! ?invited_until \
                     ?queue ?offer_ms ?draw_at ?seed' ?part ?parts";
const ITEM_RULES: &str = "?limit ?start ?end paused!";
const QUOTA: &str = "?items*text peruser! ?every_ms ?from";

fn fields(shape: &str) -> String {
    match shape {
        "details" => {
            "status' replayed! ?available ?retry_at ?reason' ?order:order ?item' ?quota' ?position"
                .into()
        }
        "order" => {
            "number user' ?id' state' qty items*line ?placed_at ?expires_at imported! ?data' \
                    revision refunds*refund ?payment' ?reason' exchanges"
                .into()
        }
        "line" => "?item' qty ?units*text".into(),
        "line with units" => "?item' qty units*text choice' spent!".into(),
        "unit" => "name' ?row' state'".into(),
        "revealed" => "status' ?units*secret".into(),
        "secret" => "?item' name' ?secret'".into(),
        "refund" => "id' items*line restocked! last!".into(),
        "info" => format!(
            "state' version total available held sold items buyers orders events {RULES} \
             format damaged! trimmed waiting durable! placed confirmed cancelled expired refunded"
        ),
        "item" => format!(
            "?item' total available held sold {ITEM_RULES} trimmed buyable waiting adjusted-"
        ),
        "quota" => format!("quota' units ?used {QUOTA} ?renews_at"),
        "flow" => {
            "?item' total available held allotment alone! refused wanted peers*peer baskets*basket"
                .into()
        }
        "basket" => "since items*line".into(),
        "peer" => "peer given taken".into(),
        "scan" => "cursor' orders*order".into(),
        "page" => "cursor' events*event".into(),
        _ => panic!("no shape is called {shape}"),
    }
}

fn event_fields(event: &Map<String, Value>) -> String {
    let field = |name| event.get(name).unwrap_or(&Value::Null);
    let is_adopted_anew = *field("adopted") == 1 && field("from").is_null();
    let own = match field("type").as_str().unwrap_or("?") {
        "rules" => format!("version {RULES} durable!"),
        "item" => format!("version ?item' total delta- ?id' {ITEM_RULES} adjusted-"),
        "voided" => "id'".into(),
        "quota" => format!("version quota' ?units {QUOTA}"),
        "access" => "user' ?access'".into(),
        "drawn" => "seed' entries".into(),
        "carried" => "?item' trimmed orders buyers ?units*text".into(),
        "unit" => "version ?item' ?row' names*text change' spent! secrets!".into(),
        "transfer" => "version ?item' peer given taken total delta-".into(),
        "alone" => "?item' alone!".into(),
        "amended" => "?from' order:order adopted! was*line".into(),
        "placed" | "waiting" if is_adopted_anew => "?from' order:order adopted! ?origin".into(),
        "cancelled" => "?from' order:order adopted! ?reason'".into(),
        _ => "?from' order:order adopted!".into(),
    };
    format!("seq at type' {own}")
}

/// Checks a reply's fields and their types. With `flat`, maps must arrive as RESP2's flat arrays,
/// and are given back as maps.
pub fn checked(command: &str, reply: Value, flat: bool) -> Result<Value, String> {
    match command {
        _ if reply.is_null() => Ok(reply),
        "INFO" => map(reply, "info", flat),
        "ITEMS" => list(reply, "item", flat),
        "ORDERS" => list(reply, "order", flat),
        "QUOTAS" => list(reply, "quota", flat),
        "FLOWS" => list(reply, "flow", flat),
        "UNITS" => list(reply, "unit", flat),
        "REVEAL" => map(reply, "revealed", flat),
        "SCAN" => map(reply, "scan", flat),
        "EVENTS" => map(reply, "page", flat),
        "MBUY" | "ADOPT ORDERS" => list(reply, "details", flat),
        _ => map(reply, "details", flat),
    }
}

fn list(reply: Value, shape: &str, flat: bool) -> Result<Value, String> {
    let entry = |entry: Value| match shape {
        "text" if entry.is_string() => Ok(entry),
        "text" => Err(format!("{entry} is not text")),
        _ => map(entry, shape, flat),
    };
    match reply {
        Value::Array(list) => list.into_iter().map(entry).collect(),
        other => Err(format!("{other} is not a list")),
    }
}

fn map(reply: Value, shape: &str, flat: bool) -> Result<Value, String> {
    let given: Map<String, Value> = match reply {
        Value::Object(given) if !flat => given,
        Value::Array(list) if flat && list.len() % 2 == 0 => (list.chunks(2))
            .map(|pair| (pair[0].as_str().unwrap_or("?").into(), pair[1].clone()))
            .collect(),
        other => return Err(format!("{other} is not this protocol's map")),
    };
    let expected = match shape {
        "event" => event_fields(&given),
        "line" if given.get("units").is_some_and(Value::is_array) => fields("line with units"),
        _ => fields(shape),
    };
    let mut given = given.into_iter();
    let mut checked = Map::new();
    for field in expected.split_whitespace() {
        let bare = field.trim_start_matches('?');
        let (name, mark) =
            bare.split_at(bare.find(['\'', '!', '-', ':', '*']).unwrap_or(bare.len()));
        let value = match given.next() {
            Some((found, value)) if found == name => value,
            found => return Err(format!("{name} should come where {found:?} is")),
        };
        let value = match value {
            Value::Null if field.starts_with('?') => value,
            _ => typed(value, mark, flat).map_err(|fault| format!("{name}: {fault}"))?,
        };
        checked.insert(name.into(), value);
    }
    match given.next() {
        Some((name, _)) => Err(format!("{name} is not a documented field")),
        None => Ok(checked.into()),
    }
}

fn typed(value: Value, mark: &str, flat: bool) -> Result<Value, String> {
    let fits = match mark.split_at_checked(1) {
        Some((":", shape)) => return map(value, shape, flat),
        Some(("*", shape)) => return list(value, shape, flat),
        Some(("'", _)) => value.is_string(),
        Some(("!", _)) => value == 0 || value == 1,
        Some(("-", _)) => value.is_i64(),
        _ => value.is_u64(),
    };
    match fits {
        true => Ok(value),
        false => Err(format!("cannot be {value}")),
    }
}
