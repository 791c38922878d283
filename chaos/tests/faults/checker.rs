//! The checker itself: it must pass a true record, and catch each way of doctoring it.

use std::sync::LazyLock;

use fastrand::Rng;
use seckill_chaos::{Ack, Action, Breach, Crowd, Evidence, Exchange, Reply, SALES, check};
use serde_json::Value;
use testkit::{Server, wait_until};

#[derive(Clone)]
struct Record {
    history: Vec<Exchange>,
    evidence: Evidence,
}

static TRUE_RECORD: LazyLock<Record> = LazyLock::new(|| {
    let (server, sale) = (Server::start(), SALES[0]);
    let mut client = server.client();
    let mut crowd = Crowd::gather(&[server.port()], Ack::Reply, &mut Rng::with_seed(1));
    wait_until("the sale has seen everything", || {
        crowd.wait_for_wins(50);
        let events = Evidence::collect(&server, sale).events;
        let kinds = ["confirmed", "cancelled", "expired", "refunded", "voided"];
        kinds
            .iter()
            .all(|kind| events.iter().any(|event| event["type"] == *kind))
            && events.iter().any(is_restock)
    });
    crowd.disperse();
    wait_until("no hold is left", || {
        client.ok(&format!("SECKILL.INFO {}", sale.key))["held"] == 0
    });
    let mut evidence = Evidence::collect(&server, sale);
    evidence.followed = Some(evidence.events.clone());
    let mut history = crowd.history();
    history.retain(|exchange| exchange.request.sale == sale);
    Record { history, evidence }
});

fn is_restock(event: &Value) -> bool {
    event["type"] == "item" && !event["id"].is_null()
}

impl Record {
    fn event(&mut self, kind: &str) -> &mut Value {
        let is_it = |event: &&mut Value| {
            if kind == "restock" {
                is_restock(event)
            } else {
                event["type"] == kind
            }
        };
        self.evidence.events.iter_mut().find(is_it).unwrap()
    }

    fn append(&mut self, mut event: Value) {
        event["seq"] = (self.evidence.events.len() + 1).into();
        self.evidence.events.push(event);
    }

    fn repeat(&mut self, kind: &str) {
        let event = self.event(kind).clone();
        self.append(event);
    }

    fn forget(&mut self, kind: &str) {
        let event = self.event(kind).clone();
        self.evidence.events.retain(|other| *other != event);
    }

    /// The reply to the first purchase that won.
    fn win(&mut self) -> &mut Reply {
        let is_win = |exchange: &&mut Exchange| {
            exchange.is_ok() && exchange.request.action.purchase().is_some()
        };
        self.history
            .iter_mut()
            .find(is_win)
            .unwrap()
            .reply
            .as_mut()
            .unwrap()
    }

    fn never_asked(&mut self, is_it: fn(&Action) -> bool) {
        self.history
            .retain(|exchange| !is_it(&exchange.request.action));
    }
}

#[track_caller]
fn assert_caught(breach: Breach, doctor: impl FnOnce(&mut Record)) {
    let mut record = TRUE_RECORD.clone();
    doctor(&mut record);
    let found: Vec<_> = check(&record.history, &record.evidence)
        .iter()
        .map(|found| found.breach)
        .collect();
    assert!(
        found.contains(&breach),
        "expected {breach:?}, found {found:?}"
    );
}

fn add_one(value: &mut Value) {
    *value = (value.as_u64().unwrap() + 1).into();
}

#[test]
fn passes_a_true_record_even_if_no_reply_came() {
    let Record {
        mut history,
        evidence,
    } = TRUE_RECORD.clone();
    assert_eq!(check(&history, &evidence), []);
    history
        .iter_mut()
        .for_each(|exchange| exchange.reply = None);
    assert_eq!(check(&history, &evidence), []);
}

#[test]
fn catches_a_lost_order() {
    assert_caught(Breach::LostOrder, |record| record.forget("placed"));
    // Lost, and then bought again by a resend.
    assert_caught(Breach::LostOrder, |record| {
        record.win().number = Some(1_000_000)
    });
}

#[test]
fn catches_a_lost_change() {
    for kind in ["confirmed", "cancelled", "refunded", "voided", "restock"] {
        assert_caught(Breach::LostChange, |record| record.forget(kind));
    }
}

#[test]
fn catches_what_was_refused_or_never_asked_for() {
    assert_caught(Breach::Unasked, |record| {
        record.win().word = "SOLD_OUT".into()
    });
    assert_caught(Breach::Unasked, |record| {
        record.never_asked(|action| matches!(action, Action::Buy(_)))
    });
    assert_caught(Breach::Unasked, |record| {
        record.never_asked(|action| matches!(action, Action::Confirm { .. }))
    });
    assert_caught(Breach::Unasked, |record| {
        record.never_asked(|action| matches!(action, Action::Restock { .. }))
    });
    assert_caught(Breach::Unasked, |record| {
        record.never_asked(|action| *action == Action::Cancel)
    });
    assert_caught(Breach::Unasked, |record| {
        record.never_asked(|action| *action == Action::Refund)
    });
}

#[test]
fn catches_half_an_order() {
    assert_caught(Breach::Unasked, |record| {
        drop(
            record.event("placed")["order"]["items"]
                .as_array_mut()
                .unwrap()
                .pop(),
        )
    });
    assert_caught(Breach::Unasked, |record| {
        record.event("placed")["order"]["data"] = "ca".into()
    });
}

#[test]
fn catches_a_resend_that_took_effect_twice() {
    for kind in ["placed", "voided", "restock"] {
        assert_caught(Breach::Doubled, |record| record.repeat(kind));
    }
}

#[test]
fn catches_one_unit_too_many() {
    assert_caught(Breach::Oversold, |record| {
        let item = record.evidence.items[0].clone();
        let mut event = record.event("placed").clone();
        event["order"]["items"] =
            serde_json::json!([{"item": item["item"], "qty": item["available"]}]);
        add_one(&mut event["order"]["items"][0]["qty"]);
        record.append(event);
    });
}

#[test]
fn catches_a_user_over_the_limit() {
    assert_caught(Breach::OverLimit, |record| {
        record.event("rules")["limit"] = 1.into()
    });
}

#[test]
fn catches_a_hold_that_expires_twice_or_at_the_wrong_time() {
    assert_caught(Breach::WrongStep, |record| record.repeat("expired"));
    assert_caught(Breach::WrongStep, |record| {
        add_one(&mut record.event("expired")["at"])
    });
    assert_caught(Breach::WrongStep, |record| {
        let on_time =
            |event: &&mut Value| event["type"] == "confirmed" && event["from"] == "placed";
        record.evidence.events.iter_mut().find(on_time).unwrap()["at"] = u64::MAX.into();
    });
}

#[test]
fn catches_a_broken_log() {
    assert_caught(Breach::BrokenLog, |record| record.forget("expired"));
    assert_caught(Breach::BrokenLog, |record| {
        add_one(&mut record.event("restock")["total"])
    });
    assert_caught(Breach::BrokenLog, |record| {
        add_one(&mut record.event("placed")["order"]["number"])
    });
}

#[test]
fn catches_a_state_that_the_log_does_not_explain() {
    for field in ["total", "available", "held", "sold"] {
        assert_caught(Breach::StateDiffers, |record| {
            add_one(&mut record.evidence.info[field])
        });
        assert_caught(Breach::StateDiffers, |record| {
            add_one(&mut record.evidence.items[1][field])
        });
    }
    assert_caught(Breach::StateDiffers, |record| {
        drop(record.evidence.orders.pop())
    });
    assert_caught(Breach::StateDiffers, |record| {
        record.evidence.orders[0]["state"] = "placed".into()
    });
}

#[test]
fn catches_a_reader_that_missed_an_event() {
    assert_caught(Breach::ReaderDiffers, |record| {
        drop(record.evidence.followed.as_mut().unwrap().remove(5))
    });
}

#[test]
fn catches_an_answer_that_nothing_explains() {
    for word in ["NO_SALE", "CONFLICT", "ERR sale is damaged"] {
        assert_caught(Breach::StrangeAnswer, |record| {
            record.win().word = word.into()
        });
    }
}
