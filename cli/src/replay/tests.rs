//! A sound module cannot write these logs, so no test on a server can show that they are caught.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Replay;
use crate::redis::model::Event;

fn order(kind: &str, from: Option<&str>, number: i64, user: &str, id: Option<&str>) -> Value {
    json!({"type": kind, "from": from, "adopted": 0, "order": {
        "number": number, "user": user, "id": id, "state": kind, "qty": 1,
        "items": [{"item": null, "qty": 1}], "placed_at": 1, "imported": 0,
        "revision": 1, "refunds": [],
    }})
}

/// The faults of a log that offers two units and goes on with `events`.
fn faults(events: &[Value]) -> Vec<String> {
    let stock = json!({"type": "item", "version": 1, "total": 2, "delta": 2, "paused": 0});
    let mut replay = Replay::default();
    let numbered = std::iter::once(&stock)
        .chain(events)
        .zip(1..)
        .map(|(event, seq)| {
            let mut event = event.clone();
            event["at"] = 1.into();
            event["seq"] = event.get("seq").cloned().unwrap_or(seq.into());
            Event::parse(&event.to_string()).unwrap()
        });
    numbered
        .flat_map(|event| replay.apply(&event))
        .map(|fault| fault.text)
        .collect()
}

#[test]
fn an_impossible_log_is_caught() {
    let placed = |number, user, id| order("placed", None, number, user, id);
    let first = || placed(1, "a", Some("x"));
    let paid = |kind, from, payment: &str| {
        let mut event = order(kind, Some(from), 1, "a", Some("x"));
        event["order"]["payment"] = payment.into();
        event
    };
    let cases = [
        (
            vec![
                first(),
                paid("confirmed", "placed", "p1"),
                paid("refunded", "confirmed", "p2"),
            ],
            "loses its payment",
        ),
        (
            vec![first(), placed(2, "b", None), placed(3, "c", None)],
            "oversold by 1",
        ),
        (
            vec![first(), placed(2, "b", Some("x"))],
            "buys a second time",
        ),
        (
            vec![json!({"type": "voided", "id": "x"}), first()],
            "buys a second time",
        ),
        (
            vec![first(), json!({"type": "voided", "id": "x"})],
            "which is in use",
        ),
        (
            vec![placed(1, "a", None), placed(2, "a", None)],
            "two live unnamed orders",
        ),
        (vec![placed(2, "a", None)], "follows number 0"),
        (
            vec![order("confirmed", Some("placed"), 1, "a", None)],
            "never placed",
        ),
        (
            vec![first(), order("waiting", Some("placed"), 1, "a", Some("x"))],
            "from placed to waiting",
        ),
        (
            vec![
                first(),
                order("confirmed", Some("placed"), 1, "b", Some("x")),
            ],
            "not what was placed",
        ),
        (
            vec![json!({"type": "voided", "id": "x", "seq": 3})],
            "follows event 1",
        ),
        (
            vec![json!({"type": "item", "version": 2, "total": 5, "delta": 1, "paused": 0})],
            "do not make 5",
        ),
    ];
    for (events, expected) in cases {
        let faults = faults(&events);
        assert!(
            faults.len() == 1 && faults[0].contains(expected),
            "{expected}: {faults:?}"
        );
    }
}

#[test]
fn an_event_of_a_later_version_is_passed_over() {
    let later = json!({"type": "shipped", "id": 7, "order": "x", "from": "warehouse"});
    assert_eq!(
        faults(&[later, order("placed", None, 1, "a", None)]),
        [""; 0]
    );
}

/// Each line is `type user qty item [unit ...]` for an order, which is the user's only one, or else JSON.
fn story(trimmed: i64, lines: &str) -> (Replay, Vec<String>) {
    let (mut replay, mut faults) = (Replay::default(), Vec::new());
    (replay.seq, replay.trimmed) = (trimmed, trimmed);
    let mut known = HashMap::<String, (usize, Value)>::new();
    for line in lines.split(';').map(str::trim) {
        let words: Vec<_> = line.split(' ').collect();
        let mut event = match words[..] {
            _ if line.starts_with('{') => serde_json::from_str(line).unwrap(),
            ["stock", item, total, delta] => json!({
                "type": "item", "version": 1, "item": item, "paused": 0,
                "total": total.parse::<i64>().unwrap(), "delta": delta.parse::<i64>().unwrap(),
            }),
            [
                change @ ("added" | "dropped" | "spent" | "returned"),
                item,
                names,
            ] => json!({
                "type": "unit", "item": item, "names": Vec::from_iter(names.split(',')),
                "change": change.replace("spent", "dropped"),
                "spent": u8::from(change == "spent"), "secrets": u8::from(item == "code"),
            }),
            [kind, user, qty, item, ref units @ ..] => {
                let (next, qty) = (known.len() + 1, qty.parse::<i64>().unwrap());
                let (number, from) = known.entry(user.into()).or_insert((next, Value::Null));
                let mut event = order(kind, from.as_str(), *number as i64, user, Some(user));
                event["order"]["items"] =
                    json!([{"item": item, "qty": qty, "units": units.first().map(|_| units)}]);
                (event["order"]["qty"], *from) = (qty.into(), kind.into());
                event
            }
            _ => panic!("{line}"),
        };
        (event["seq"], event["at"]) = ((replay.seq + 1).into(), 1000.into());
        let found = replay.apply(&Event::parse(&event.to_string()).unwrap());
        faults.extend(found.into_iter().map(|fault| fault.text));
    }
    (replay, faults)
}

#[track_caller]
fn assert_caught(lines: &str, expected: &str) {
    let (_, faults) = story(0, lines);
    assert!(
        faults.len() == 1 && faults[0].contains(expected),
        "{faults:?}"
    );
}

#[track_caller]
fn assert_sound(lines: &str) {
    assert_eq!(story(0, lines).1, [""; 0]);
}

fn quota(units: i64, peruser: i64, every_ms: Option<i64>) -> Value {
    json!({"type": "quota", "version": 1, "quota": "q", "units": units, "peruser": peruser,
        "every_ms": every_ms, "from": every_ms})
}

#[test]
fn whoever_is_served_out_of_turn_is_caught() {
    let waiting = "stock t 0 0; waiting a 3 t; waiting b 1 t";
    assert_sound(&format!(
        "{waiting}; stock t 2 2; placed b 1 t; placed c 1 t"
    ));
    assert_caught(
        &format!("{waiting}; stock t 3 3; placed b 1 t"),
        "ahead of order \"a\"",
    );
    assert_caught(
        &format!("{waiting}; stock t 1 1; placed c 1 t"),
        "ahead of order \"b\"",
    );

    let items = "stock t 0 0; stock u 0 0; waiting a 1 t; waiting b 1 u; stock t 1 1; stock u 1 1";
    assert_sound(&format!("{items}; placed b 1 u"));
    let shared = format!("{items}; {}; placed b 1 u", quota(1, 0, None));
    assert_caught(&shared, "ahead of order \"a\"");

    let (_, faults) = story(9, "stock t 0 0; waiting a 1 t; waiting b 1 t; placed b 1 t");
    assert!(faults.concat().contains("out of turn"), "{faults:?}");
}

#[test]
fn a_draw_that_is_not_followed_is_caught() {
    let rules = r#"{"type": "rules", "version": 1, "paused": 0, "rebuy": 1, "draw_at": 5}"#;
    let entered = format!("{rules}; stock t 1 1; waiting a 1 t; waiting b 1 t");
    let drawn = |entries| json!({"type": "drawn", "seed": "s1", "entries": entries});
    let draw = format!("{entered}; {}; waiting c 1 t", drawn(2));
    // By sha256sum, "s1\nb" gives a864... and "s1\na" gives fcf5...
    assert_sound(&format!(
        "{draw}; placed b 1 t; cancelled b 1 t; placed a 1 t"
    ));
    assert_caught(&format!("{draw}; placed a 1 t"), "ahead of order \"b\"");
    assert_caught(&format!("{draw}; placed c 1 t"), "ahead of order \"b\"");
    assert_caught(&format!("{entered}; placed a 1 t"), "before the draw");
    assert_caught(&format!("{entered}; {}", drawn(1)), "but 2 wait");
}

#[test]
fn a_win_beyond_a_quota_is_caught() {
    let sold = "stock t 9 9; placed a 2 t";
    let with = |quota: Value, rest| format!("{sold}; {quota}; {rest}");
    assert_sound(&with(quota(1, 0, None), "confirmed a 2 t"));
    assert_sound(&with(quota(2, 0, None), "cancelled a 2 t; placed b 2 t"));
    assert_caught(&with(quota(2, 0, None), "placed b 1 t"), "\"q\" by 1");
    assert_sound(&with(quota(2, 0, Some(50)), "placed b 2 t"));
    assert_caught(
        &with(quota(2, 0, Some(50)), "placed b 2 t; placed c 1 t"),
        "\"q\" by 1",
    );
    assert_sound(&with(quota(2, 1, None), "placed b 2 t"));
    assert_caught(&with(quota(2, 1, None), "placed b 3 t"), "\"q\" by 1");
}

#[test]
fn an_adoption_may_move_an_order_out_of_a_quotas_period() {
    let mut paid = order("confirmed", Some("placed"), 1, "a", Some("a"));
    paid["order"]["items"][0]["item"] = "t".into();
    for peruser in [0, 1] {
        let quota = quota(1, peruser, Some(50));
        let mut again = order("placed", None, 2, "a", Some("b"));
        again["order"]["items"][0]["item"] = "t".into();
        let mut with = |adopted: u8| {
            paid["adopted"] = adopted.into();
            format!("stock t 9 9; {quota}; placed a 1 t; {paid}; {again}")
        };
        assert_caught(&with(0), "\"q\" by 1");
        assert_sound(&with(1));
    }
}

fn rules(more: &str) -> String {
    format!(r#"{{"type": "rules", "version": 1, {more}}}"#)
}

#[test]
fn a_win_over_the_limit_by_a_banned_user_or_in_a_stopped_sale_is_caught() {
    let with = |before: String, rest| format!("stock t 9 9; {before}; {rest}");
    assert_sound(&with(rules(r#""limit": 2"#), "placed a 2 t"));
    assert_caught(&with(rules(r#""limit": 2"#), "placed a 3 t"), "LIMIT by 1");
    assert_caught(&with(rules(r#""limit": 2"#), "waiting a 3 t"), "LIMIT by 1");
    let access = |word| json!({"type": "access", "user": "a", "access": word});
    let [ban, pardon] = [Some("banned"), None].map(access);
    assert_sound(&with(format!("{ban}; {pardon}"), "placed a 1 t"));
    for stop in [
        ban.to_string(),
        rules(r#""paused": 1"#),
        rules(r#""frozen": 1"#),
    ] {
        assert_caught(&with(stop, "placed a 1 t"), "gets in despite");
    }
}

#[test]
fn an_adopted_order_needs_stock_only_for_what_it_owns_in_the_end() {
    for (state, count) in [("cancelled", 0), ("confirmed", 1)] {
        let mut events = [
            order("placed", None, 1, "a", None),
            order(state, Some("placed"), 1, "a", None),
        ];
        for event in &mut events {
            event["adopted"] = 1.into();
            (event["order"]["qty"], event["order"]["items"][0]["qty"]) = (3.into(), 3.into());
        }
        let found = faults(&[&events[..], &[json!({"type": "voided", "id": "x"})]].concat());
        assert_eq!(found, vec!["the unnamed item is oversold by 1"; count]);
    }
}

#[test]
fn a_part_that_makes_units_or_serves_a_stranger_is_caught() {
    let transfer = json!({"type": "transfer", "version": 2, "item": "t", "peer": 1,
        "given": 0, "taken": 1, "total": 3, "delta": 2});
    assert_caught(
        &format!("stock t 1 1; {transfer}"),
        "taking 1 do not make a delta of 2",
    );
    let rules =
        r#"{"type": "rules", "version": 1, "paused": 0, "rebuy": 1, "part": 0, "parts": 2}"#;
    assert_caught(
        &format!("{rules}; stock t 1 1; placed a 1 t"),
        "another part",
    );
}

#[test]
fn a_trimmed_log_that_was_oversold_for_a_while_is_caught() {
    let lines = "stock t 2 2; placed a 1 t; placed b 1 t; cancelled b 1 t";
    let (mut replay, faults) = story(9, lines);
    assert_eq!((faults.len(), replay.oversold().count()), (0, 0));
    let mut older = replay.orders.all()[0];
    (older.number, older.id) = (0, None);
    replay.add_older(older);
    assert_eq!(
        Vec::from_iter(replay.oversold()),
        ["item \"t\" was oversold by 1"]
    );
}

#[test]
fn a_unit_that_is_sold_twice_or_while_off_sale_is_caught() {
    let with = |rest| format!("added t A,B; stock t 9 9; placed a 1 t A; {rest}");
    assert_sound(&with("placed b 1 t B; cancelled a 1 t A; placed c 1 t A"));
    assert_sound(&with("dropped t B; returned t B; placed b 1 t B"));
    for (rest, fault) in [
        ("placed b 2 t A B", "unit \"A\" of item \"t\" is sold twice"),
        ("dropped t B; placed b 1 t B", "not on sale"),
        ("placed b 1 t C", "not on sale"),
        ("dropped t A", "while an order has it"),
        ("added t B", "a second time"),
        ("confirmed a 1 t B", "not what was placed"),
        (
            r#"{"type": "carried", "item": "t", "trimmed": 1, "orders": 1, "buyers": 1, "units": ["A"]}"#,
            "sold twice",
        ),
    ] {
        assert_caught(&with(rest), fault);
    }
}

#[test]
fn an_exchange_to_a_unit_that_is_sold_is_caught() {
    let exchange = |unit: &str| {
        let mut event = order("confirmed", Some("confirmed"), 1, "a", Some("a"));
        let line = |unit| json!([{"item": "t", "qty": 1, "units": [unit]}]);
        (event["type"], event["was"]) = ("amended".into(), line("A"));
        let order = &mut event["order"];
        (order["items"], order["revision"], order["exchanges"]) = (line(unit), 2.into(), 1.into());
        format!(
            "added t A,B,C; stock t 3 3; placed a 1 t A; confirmed a 1 t A; placed b 1 t B; {event}"
        )
    };
    assert_sound(&format!("{}; placed c 1 t A", exchange("C")));
    assert_caught(&exchange("B"), "sold twice");
}

#[test]
fn a_secret_that_is_sold_after_it_could_be_seen_is_caught() {
    let with = |rest| format!("added code c; stock code 1 1; placed a 1 code c; {rest}");
    assert_sound(&with("refunded a 1 code c; placed b 1 code c"));
    let seen = |rest| with("confirmed a 1 code c; refunded a 1 code c; ") + rest;
    assert_sound(&seen("spent code c"));
    assert_caught(&seen("placed b 1 code c"), "could be seen");
    assert_caught(&seen("spent code c; returned code c"), "it is spent");
    let (_, faults) = story(9, "stock code 1 1; spent code c; placed b 1 code c");
    assert!(faults.concat().contains("could be seen"), "{faults:?}");
}

#[test]
fn a_unit_that_an_order_had_since_before_a_trim_and_another_got_is_caught() {
    let (mut replay, faults) = story(9, "stock t 9 9; placed a 1 t A");
    let mut older = replay.orders.all()[0];
    (older.number, older.id) = (0, None);
    assert_eq!((faults.len(), replay.oversold().count()), (0, 0));
    replay.add_older(older);
    assert!(String::from_iter(replay.oversold()).contains("sold twice"));
}

#[test]
fn a_quota_counts_a_gained_item_as_a_new_quota_would() {
    let with = |every_ms, rest| {
        let [mut made, mut gained] = [0; 2].map(|_| quota(2, 0, every_ms));
        (made["items"], gained["items"]) = (json!(["t"]), json!(["t", "u"]));
        format!("stock t 9 9; stock u 9 9; {made}; placed a 1 t; placed b 1 u; {gained}; {rest}")
    };
    assert_caught(&with(None, "placed c 1 u"), "by 1");
    assert_sound(&with(Some(50), "placed c 1 u"));
    assert_caught(&with(Some(50), "cancelled b 1 u; placed c 2 u"), "by 1");
}
