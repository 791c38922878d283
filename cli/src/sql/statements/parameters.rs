//! What a statement of the shop's may name.

use crate::redis::model::Line;
use crate::sql::rows::json;
use crate::sql::{Cell, Step};

/// What one run of a statement is about. For `stock`, the line holds the units taken.
pub struct Subject<'a> {
    pub sale: &'a str,
    pub step: &'a Step,
    pub line: Option<&'a Line>,
}

pub type Parameter = (&'static str, fn(&Subject) -> Cell);

pub const TAKEN: &str = "taken";
pub const OF_STOCK: [&str; 3] = ["sale", "item", TAKEN];
/// A statement that names one of these runs for each line.
pub const OF_A_LINE: [&str; 2] = ["item", "units"];
/// The database makes these into times.
pub const TIMES: [&str; 3] = ["at", "placed_at", "expires_at"];

pub static PARAMETERS: [Parameter; 23] = [
    ("sale", |it| it.sale.into()),
    ("type", |it| it.step.kind.as_str().into()),
    ("row_no", |it| it.step.order_row.into()),
    ("order_id", |it| it.step.order.id.clone().into()),
    ("user_id", |it| it.step.order.user.clone().into()),
    ("state", |it| it.step.order.state.word().into()),
    ("qty", qty),
    ("items", |it| json(&it.step.order.items).into()),
    ("item", |it| it.line.and_then(|it| it.item.clone()).into()),
    ("units", |it| {
        it.line.and_then(|it| it.units.as_ref().map(json)).into()
    }),
    (TAKEN, qty),
    ("data", |it| {
        let data = it.step.order.data.as_ref();
        data.map(|data| data.replace('\0', "\u{FFFD}")).into()
    }),
    ("revision", |it| it.step.order.revision.into()),
    ("payment_id", |it| it.step.order.payment.clone().into()),
    ("refund_id", |it| it.step.refund.clone().into()),
    ("reason", |it| it.step.order.reason.clone().into()),
    ("imported", |it| it.step.order.imported.into()),
    ("at", |it| it.step.at.into()),
    ("placed_at", |it| it.step.order.placed_at.into()),
    ("expires_at", |it| it.step.order.expires_at.into()),
    ("at_ms", |it| it.step.at.into()),
    ("placed_at_ms", |it| it.step.order.placed_at.into()),
    ("expires_at_ms", |it| it.step.order.expires_at.into()),
];

fn qty(subject: &Subject) -> Cell {
    (subject.line.map_or(subject.step.order.qty, |line| line.qty)).into()
}
