//! Reading an order as `ORDERS ... FORMAT JSON` gave it.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};

use super::basket::Basket;
use crate::commands::error::Error;
use crate::commands::values;
use crate::sale::limits::{
    ADOPTED_MAX, COUNTER_MAX, ORDER_JSON_BYTES_MAX, ORDER_UNITS_MAX, QUANTITY_MAX,
    REFUNDED_LINES_MAX, REFUNDS_MAX, TIME_MS_MAX, TIME_MS_MIN,
};
use crate::sale::{
    Adoption, Answer, Cause, Choice, Name, NamedUnits, Number, RefundWanted, State, UnixMs, Want,
};

/// How much of the JSON reader's message an error repeats, since it may quote the input.
const MESSAGE_CHARS_MAX: usize = 200;

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct Order<'a> {
    number: Option<u64>,
    user: Text<'a>,
    id: Option<Text<'a>>,
    state: Text<'a>,
    items: Vec<Line<'a>>,
    /// Left out it is now, and null if the order never had stock.
    #[serde(default, deserialize_with = "present")]
    placed_at: Option<Option<u64>>,
    expires_at: Option<u64>,
    imported: Option<u64>,
    data: Option<Text<'a>>,
    revision: Option<u64>,
    refunds: Option<Vec<Refund<'a>>>,
    payment: Option<Text<'a>>,
    reason: Option<Text<'a>>,
    exchanges: Option<u64>,

    // The rest is for `seckill restore` and `seckill import`, and no order shows it.
    /// A number of the caller's choice. An unnamed order is then the one that was adopted with this
    /// and its `placed_at`. A new order's first event shows it, or else the other number that it came with.
    origin: Option<u64>,
    /// A quota with periods counts the order in the period of this time, in place of `placed_at`,
    /// and only if it covered the order's items by then.
    won_at: Option<u64>,
    /// The last quota that was made before that win, or that gained items before it.
    won_after: Option<Text<'a>>,
    /// One of the items that it gained.
    won_after_item: Option<Text<'a>>,
    /// If 1, an order that `TRIM` would forget gets `NO_ORDER`, and is not stored.
    trimmed: Option<u64>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Line<'a> {
    item: Option<Text<'a>>,
    qty: u64,
    units: Option<Vec<Text<'a>>>,
    choice: Option<Text<'a>>,
    spent: Option<u64>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Refund<'a> {
    id: Text<'a>,
    items: Vec<Line<'a>>,
    restocked: Option<u64>,
    last: Option<u64>,
}

/// Copied only if it has an escape.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Text<'_> {
    fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<u64>>, D::Error> {
    Option::deserialize(value).map(Some)
}

pub fn parse<'a>(name: &str, raw: &'a [u8]) -> Result<Order<'a>, Error> {
    let fits = raw.len() <= ORDER_JSON_BYTES_MAX && raw.trim_ascii_start().starts_with(b"{");
    let Some(Ok(text)) = fits.then(|| str::from_utf8(raw)) else {
        let takes = format_args!(
            "an order as a JSON object of up to {ORDER_JSON_BYTES_MAX} bytes of UTF-8"
        );
        return Err(Error::bad(name, takes, raw));
    };
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let shown: String = message
            .chars()
            .filter(|it| !it.is_control())
            .take(MESSAGE_CHARS_MAX)
            .collect();
        Error::new(format_args!(
            "{name} takes an order as SECKILL.ORDERS gives it: {shown}"
        ))
    })
}

impl Order<'_> {
    pub fn adoption(&self, keeps_number: bool, is_dry_run: bool) -> Result<Adoption<'_>, Error> {
        let state = values::choice(
            "state",
            self.state.as_bytes(),
            State::ALL.map(|it| (it.word(), it)),
        )?;
        let time =
            |name, time| Ok::<_, Error>(within(name, time, TIME_MS_MIN, TIME_MS_MAX)?.map(UnixMs));
        let refunds = self.refunds.as_deref().unwrap_or_default();
        let lines: usize = refunds.iter().map(|refund| refund.items.len()).sum();
        if refunds.len() > REFUNDS_MAX || lines > REFUNDED_LINES_MAX {
            return Err(Error::new(format_args!(
                "an order takes {REFUNDS_MAX} refunds with {REFUNDED_LINES_MAX} lines at most, got {} with {lines}",
                refunds.len()
            )));
        }
        let adoption = Adoption {
            number: within("number", self.number, 1, COUNTER_MAX)?.map(Number),
            origin: within("origin", self.origin, 1, COUNTER_MAX)?.map(Number),
            keeps_number,
            was_trimmed: flag("trimmed", self.trimmed, false)?,
            is_dry_run,
            state,
            user: values::name("user", self.user.as_bytes())?,
            id: name("id", self.id.as_ref())?,
            wants: wants(&self.items)?,
            units: units(&self.items, state == State::Refunded)?,
            exchanges: within("exchanges", self.exchanges, 0, ADOPTED_MAX)?.unwrap_or(0),
            has_had_stock: state != State::Waiting && self.placed_at != Some(None),
            placed_at: time("placed_at", self.placed_at.flatten())?,
            won_at: time("won_at", self.won_at)?,
            won_after: name("won_after", self.won_after.as_ref())?,
            won_after_item: name("won_after_item", self.won_after_item.as_ref())?,
            deadline: time("expires_at", self.expires_at)?
                .filter(|_| matches!(state, State::Placed | State::Expired)),
            imported: flag("imported", self.imported, true)?,
            data: (self.data.as_ref())
                .map(|data| values::data("data", data.as_bytes()))
                .transpose()?,
            revision: within("revision", self.revision, 1, ADOPTED_MAX)?.unwrap_or(1),
            refunds: refunds
                .iter()
                .map(Refund::wanted)
                .collect::<Result<_, _>>()?,
            cause: Cause {
                payment: name("payment", self.payment.as_ref())?,
                reason: (self.reason.as_ref())
                    .map(|word| {
                        values::choice(
                            "reason",
                            word.as_bytes(),
                            Answer::REASONS.map(|it| (it.word(), it)),
                        )
                    })
                    .transpose()?,
            },
        };
        match adoption.contradiction() {
            Some(why) => Err(Error::new(format_args!(
                "no order can be as this json says: {why}"
            ))),
            None => Ok(adoption),
        }
    }
}

impl Refund<'_> {
    fn wanted(&self) -> Result<RefundWanted<'_>, Error> {
        Ok(RefundWanted {
            id: values::name("a refund's id", self.id.as_bytes())?,
            wants: wants(&self.items)?,
            units: units(&self.items, false)?,
            restocked: flag("restocked", self.restocked, true)?,
            is_last: flag("last", self.last, false)?,
        })
    }
}

fn wants<'a>(lines: &'a [Line]) -> Result<Vec<Want<'a>>, Error> {
    let mut basket = Basket::default();
    for line in lines {
        within("qty", Some(line.qty), 1, QUANTITY_MAX)?;
        basket.add(name("item", line.item.as_ref())?, line.qty as u32)?;
    }
    match basket.merge()? {
        [] => Err(Error::new("items takes one line or more, got none")),
        wants => Ok(wants.to_vec()),
    }
}

/// A refunded order has seen its secrets, unless it says otherwise.
fn units<'a>(lines: &'a [Line], is_refunded: bool) -> Result<Vec<NamedUnits<'a>>, Error> {
    let mut all = Vec::<NamedUnits>::new();
    for line in lines {
        let Some(names) = &line.units else { continue };
        let names = Vec::from_iter(names.iter().map(Text::as_bytes));
        let choice = line.choice.as_ref().map(|word| {
            values::choice(
                "choice",
                word.as_bytes(),
                Choice::ALL.map(|it| (it.word(), it)),
            )
        });
        let units = NamedUnits {
            item: name("item", line.item.as_ref())?,
            names: values::names("a unit's name", &names, ORDER_UNITS_MAX)?,
            choice: choice.transpose()?.unwrap_or(Choice::Picked),
            is_spent: flag("spent", line.spent, true)? && is_refunded,
        };
        match all.iter_mut().find(|earlier| earlier.item == units.item) {
            Some(earlier) => earlier.names.extend(units.names),
            None => all.push(units),
        }
    }
    Ok(all)
}

fn name<'a>(field: &str, text: Option<&'a Text>) -> Result<Option<Name<'a>>, Error> {
    text.map(|text| values::name(field, text.as_bytes()))
        .transpose()
}

fn flag(field: &str, value: Option<u64>, default: bool) -> Result<bool, Error> {
    Ok(within(field, value, 0, 1)?.map_or(default, |value| value == 1))
}

fn within(field: &str, value: Option<u64>, least: u64, most: u64) -> Result<Option<u64>, Error> {
    match value {
        Some(value) if !(least..=most).contains(&value) => Err(Error::new(format_args!(
            "{field} takes a whole number from {least} to {most}, got {value}"
        ))),
        _ => Ok(value),
    }
}
