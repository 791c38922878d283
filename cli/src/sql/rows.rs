//! The rows of the tables. Their cells come in the order of `schema.sql`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::driver::{Cell, Record};
use crate::redis::model::{BEGINNING, Order, State, Unit, units_of};

/// How far a sale has been copied: its row in `seckill_sales`.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub cursor: String,
    pub seq: i64,
    pub order_rows: i64,
    pub change_rows: i64,
    pub divergences: i64,
    /// The number of the Redis database that the sale is in.
    pub redis_db: Option<i64>,
    /// The events that Redis is known to have dropped.
    pub trimmed: i64,
    /// The last event that was trimmed before it was read.
    pub skipped: i64,
    /// Redis has lost that event too.
    pub is_skipped_lost: bool,
    /// The highest counts that `INFO` has given, which outlast a loss.
    pub orders: i64,
    pub buyers: i64,
    /// The shop's statements are due for the events after this one. `None` if it has none.
    pub statements_after: Option<i64>,
    pub pending_rows: i64,
}

impl Default for Place {
    fn default() -> Self {
        Self {
            cursor: BEGINNING.into(),
            seq: 0,
            order_rows: 0,
            change_rows: 0,
            divergences: 0,
            redis_db: None,
            trimmed: 0,
            skipped: 0,
            is_skipped_lost: false,
            orders: 0,
            buyers: 0,
            statements_after: None,
            pending_rows: 0,
        }
    }
}

impl Place {
    /// All its rows are marked as lost, and no restore has put the sale back.
    pub fn was_gone(&self) -> bool {
        self.seq == 0 && self.divergences > 0
    }

    pub(super) fn read(record: Record) -> Result<Self> {
        let mut cells = Cells::of(record);
        cells.text()?;
        Ok(Self {
            cursor: cells.text()?,
            seq: cells.int()?,
            order_rows: cells.int()?,
            change_rows: cells.int()?,
            divergences: cells.int()?,
            redis_db: cells.maybe_int()?,
            trimmed: cells.maybe_int()?.unwrap_or(0),
            skipped: cells.maybe_int()?.unwrap_or(0),
            orders: cells.maybe_int()?.unwrap_or(0),
            buyers: cells.maybe_int()?.unwrap_or(0),
            is_skipped_lost: cells.maybe_int()? == Some(1),
            statements_after: cells.maybe_int()?,
            pending_rows: cells.maybe_int()?.unwrap_or(0),
        })
    }

    pub(super) fn record(&self, sale: &str) -> Record {
        vec![
            sale.into(),
            self.cursor.as_str().into(),
            self.seq.into(),
            self.order_rows.into(),
            self.change_rows.into(),
            self.divergences.into(),
            self.redis_db.into(),
            self.trimmed.into(),
            self.skipped.into(),
            self.orders.into(),
            self.buyers.into(),
            i64::from(self.is_skipped_lost).into(),
            self.statements_after.into(),
            self.pending_rows.into(),
        ]
    }
}

/// One order, over every history in which it has appeared.
#[derive(Clone, Debug)]
pub struct OrderRow {
    pub row_no: i64,
    /// As it should be, under the number that Redis last gave it.
    pub order: Order,
    pub win: Win,
    pub redis: InRedis,
    /// The named units that it had paid for in a lost history, and did not get back.
    pub lost_units: BTreeSet<Unit>,
    /// Further payments for it, each of which Redis took after one loss and forgot in another.
    pub lost_payments: BTreeSet<String>,
    /// What `seckill_units` has for it.
    pub stored_units: BTreeSet<Unit>,
}

/// When an order last got stock, which decides where it counts in a quota with `EVERY`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Win {
    pub at: i64,
    /// The time and `seq` of its event, which tell the quotas that are older.
    pub event: (i64, i64),
}

/// An order in the history that Redis has now.
#[derive(Clone, Debug, Default)]
pub struct InRedis {
    /// If Redis lacks the order, the other fields tell where it last stood.
    pub absence: Option<Absence>,
    /// The row is `forgotten` unless this is its own state. `None` while Redis lacks any of it
    /// that the state would not show.
    pub state: Option<State>,
    /// The order as the last event gave it, if the row has not followed that event.
    pub order: Option<Box<Order>>,
    /// `None` where Redis has only voided the id.
    pub number: Option<i64>,
    pub placed_at: Option<i64>,
    /// Its first event, and its latest.
    pub placed_seq: i64,
    pub seq: i64,
}

/// Why Redis lacks an order or a voided id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Lost,
    /// It was lost after its events had been trimmed.
    Trimmed,
    /// That, and its units have been put back as a counter.
    Carried,
}

impl Absence {
    fn word(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Trimmed => "trimmed",
            Self::Carried => "carried",
        }
    }

    pub(super) fn parse(word: &str) -> Option<Self> {
        let all = [Self::Lost, Self::Trimmed, Self::Carried];
        all.into_iter().find(|it| it.word() == word)
    }
}

impl Win {
    /// Of an order that has won only by being placed. That takes no room in its row.
    pub fn first(order: &Order, placed_seq: i64) -> Self {
        let at = order.placed_at.unwrap_or(0);
        let event = (at, placed_seq);
        Self { at, event }
    }
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

impl OrderRow {
    /// Whether Redis has the order just as the row has it.
    pub fn is_in_step(&self) -> bool {
        self.redis.state == Some(self.order.state)
    }

    /// For a row that is about to take a form from another history. Its buyer may have seen secrets
    /// that Redis knows nothing of.
    pub fn note_lost_units(&mut self, new: &Order) {
        if self.order.state == State::Confirmed {
            let kept = units_of(if new.state == State::Confirmed {
                &new.items
            } else {
                &[]
            });
            (self.lost_units).extend(units_of(&self.order.items).difference(&kept).cloned());
        }
    }

    pub(super) fn record(self, sale: &str) -> Record {
        let (order, redis) = (self.order, self.redis);
        let win = Some(self.win).filter(|win| *win != Win::first(&order, redis.placed_seq));
        // PostgreSQL's text cannot hold a NUL, and one such order must not stop the others.
        let exact = order.data.as_ref().filter(|data| data.contains('\0'));
        let data_json = exact.map(json);
        vec![
            sale.into(),
            self.row_no.into(),
            order.user.into(),
            order.id.into(),
            order.state.word().into(),
            order.qty.into(),
            json(&order.items).into(),
            order.placed_at.into(),
            order.expires_at.into(),
            order.imported.into(),
            order.data.map(|data| data.replace('\0', "\u{FFFD}")).into(),
            data_json.into(),
            order.revision.into(),
            (order.refunds.first().map(|_| json(&order.refunds))).into(),
            order.payment.into(),
            order.reason.into(),
            Some(order.exchanges).filter(|count| *count > 0).into(),
            redis.absence.map(Absence::word).into(),
            redis.state.map(State::word).into(),
            redis.order.as_ref().map(json).into(),
            (self.lost_units.first().map(|_| json(&self.lost_units))).into(),
            (self
                .lost_payments
                .first()
                .map(|_| json(&self.lost_payments)))
            .into(),
            redis.number.into(),
            redis.placed_at.into(),
            redis.placed_seq.into(),
            redis.seq.into(),
            win.map(|win| win.at).into(),
            win.map(|win| win.event.0).into(),
            win.map(|win| win.event.1).into(),
        ]
    }

    pub(super) fn read(record: Record) -> Result<Self> {
        let mut cells = Cells::of(record);
        let (_sale, row_no) = (cells.text()?, cells.int()?);
        Self::read_rest(row_no, &mut cells)
            .with_context(|| format!("row_no {row_no} of seckill_orders is damaged"))
    }

    fn read_rest(row_no: i64, cells: &mut Cells) -> Result<Self> {
        let mut order = Order {
            number: row_no,
            user: cells.text()?,
            id: cells.maybe_text()?,
            state: State::parse(&cells.text()?),
            qty: cells.int()?,
            items: serde_json::from_str(&cells.text()?)?,
            placed_at: cells.maybe_int()?,
            expires_at: cells.maybe_int()?,
            imported: cells.int()?,
            data: match (cells.maybe_text()?, cells.maybe_json()?) {
                (data, None) => data,
                (_, exact) => exact,
            },
            revision: cells.maybe_int()?.unwrap_or(1),
            refunds: cells.maybe_json()?.unwrap_or_default(),
            payment: cells.maybe_text()?,
            reason: cells.maybe_text()?,
            exchanges: cells.maybe_int()?.unwrap_or(0),
        };
        let absence = cells.maybe_text()?.as_deref().and_then(Absence::parse);
        // Schema 2 wrote words that are no states, where Redis had an older form of the order.
        let state = cells.maybe_text()?.as_deref().map(State::parse);
        let (theirs, lost_units) = (cells.maybe_json()?, cells.maybe_json()?);
        let lost_payments: Option<_> = cells.maybe_json()?;
        let redis = InRedis {
            absence,
            state: state.filter(|state| *state != State::Unknown),
            order: theirs,
            number: cells.maybe_int()?,
            placed_at: cells.maybe_int()?,
            placed_seq: cells.int()?,
            seq: cells.int()?,
        };
        order.number = redis.number.unwrap_or(row_no);
        let win = match cells.maybe_int()? {
            None => Win::first(&order, redis.placed_seq),
            Some(at) => Win {
                at,
                event: (cells.int()?, cells.int()?),
            },
        };
        Ok(Self {
            row_no,
            stored_units: units_of(&order.items),
            order,
            win,
            redis,
            lost_units: lost_units.unwrap_or_default(),
            lost_payments: lost_payments.unwrap_or_default(),
        })
    }
}

/// Takes a record's cells in turn.
pub(super) struct Cells(std::vec::IntoIter<Cell>);

impl Cells {
    pub fn of(record: Record) -> Self {
        Self(record.into_iter())
    }

    pub fn maybe_int(&mut self) -> Result<Option<i64>> {
        match self.0.next() {
            Some(Cell::Int(number)) => Ok(Some(number)),
            Some(Cell::Null) => Ok(None),
            other => bail!("expected a whole number, got {other:?}"),
        }
    }

    pub fn maybe_text(&mut self) -> Result<Option<String>> {
        match self.0.next() {
            Some(Cell::Text(text)) => Ok(Some(text)),
            Some(Cell::Null) => Ok(None),
            other => bail!("expected text, got {other:?}"),
        }
    }

    fn maybe_json<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let json = self.maybe_text()?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }

    pub fn int(&mut self) -> Result<i64> {
        self.maybe_int()?
            .context("expected a whole number, got NULL")
    }

    pub fn text(&mut self) -> Result<String> {
        self.maybe_text()?.context("expected text, got NULL")
    }
}
