//! The rows of the tables, and their columns.

use anyhow::{Context, Result, bail};

use super::driver::Kind::{Int, Text};
use super::driver::{Cell, Record, Table};
use crate::model::{BEGINNING, Line, Order, State, order_label};

/// How far a sale has been copied: its row in `seckill_sales`.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub cursor: String,
    pub seq: i64,
    pub order_rows: i64,
    pub change_rows: i64,
    pub divergences: i64,
}

impl Default for Place {
    fn default() -> Self {
        Self {
            cursor: BEGINNING.into(),
            seq: 0,
            order_rows: 0,
            change_rows: 0,
            divergences: 0,
        }
    }
}

impl Place {
    pub(super) fn read(record: Record) -> Result<Self> {
        let mut cells = Cells::of(record);
        Ok(Self {
            cursor: cells.text()?,
            seq: cells.int()?,
            order_rows: cells.int()?,
            change_rows: cells.int()?,
            divergences: cells.int()?,
        })
    }
}

pub const ORDERS: Table = Table {
    name: "seckill_orders",
    columns: &[
        ("sale", Text),
        ("row_no", Int),
        ("user_id", Text),
        ("order_id", Text),
        ("state", Text),
        ("qty", Int),
        ("items", Text),
        ("placed_at", Int),
        ("expires_at", Int),
        ("imported", Int),
        ("data", Text),
        ("data_json", Text),
        ("redis_state", Text),
        ("redis_number", Int),
        ("redis_placed_at", Int),
        ("placed_seq", Int),
        ("expired_seq", Int),
        ("confirmed_seq", Int),
        ("seq", Int),
    ],
    mutable: &[
        "state",
        "expires_at",
        "data",
        "data_json",
        "redis_state",
        "redis_number",
        "redis_placed_at",
        "placed_seq",
        "expired_seq",
        "confirmed_seq",
        "seq",
    ],
};

pub const VOIDED_IDS: Table = Table {
    name: "seckill_voided_ids",
    columns: &[("sale", Text), ("order_id", Text), ("seq", Int)],
    mutable: &["seq"],
};

pub const CHANGES: Table = Table {
    name: "seckill_changes",
    columns: &[
        ("sale", Text),
        ("row_no", Int),
        ("event", Text),
        ("seq", Int),
    ],
    mutable: &["event", "seq"],
};

/// One order, over every history in which it has appeared.
#[derive(Clone, Debug)]
pub struct OrderRow {
    pub row_no: i64,
    pub user: String,
    pub id: Option<String>,
    /// The furthest that the order has come in any history.
    pub state: State,
    pub qty: i64,
    pub items: Vec<Line>,
    pub placed_at: Option<i64>,
    pub expires_at: Option<i64>,
    pub imported: i64,
    pub data: Option<String>,
    pub redis: InRedis,
}

/// An order in the history that Redis has now.
#[derive(Clone, Debug, Default)]
pub struct InRedis {
    /// `None` once Redis has forgotten the order. The other fields then tell where it last stood.
    pub state: Option<State>,
    /// `None` where Redis has only voided the id.
    pub number: Option<i64>,
    pub placed_at: Option<i64>,
    /// The events that changed it, by which its state at any earlier event is known.
    pub placed_seq: i64,
    pub expired_seq: Option<i64>,
    pub confirmed_seq: Option<i64>,
    pub seq: i64,
}

impl OrderRow {
    pub fn new(row_no: i64, order: &Order) -> Self {
        Self {
            row_no,
            user: order.user.clone(),
            id: order.id.clone(),
            state: order.state,
            qty: order.qty,
            items: order.items.clone(),
            placed_at: order.placed_at,
            expires_at: order.expires_at,
            imported: order.imported,
            data: order.data.clone(),
            redis: InRedis::default(),
        }
    }

    pub fn label(&self) -> String {
        order_label(&self.user, self.id.as_deref())
    }

    pub(super) fn record(self, sale: &str) -> Record {
        // PostgreSQL's text cannot hold a NUL, and one such order must not stop the others.
        let exact = self.data.as_deref().filter(|data| data.contains('\0'));
        let data_json = exact.map(|data| serde_json::Value::from(data).to_string());
        let items = serde_json::to_string(&self.items).expect("lines are plain data");
        vec![
            sale.into(),
            self.row_no.into(),
            self.user.into(),
            self.id.into(),
            self.state.word().into(),
            self.qty.into(),
            items.into(),
            self.placed_at.into(),
            self.expires_at.into(),
            self.imported.into(),
            self.data.map(|data| data.replace('\0', "\u{FFFD}")).into(),
            data_json.into(),
            self.redis.state.map(State::word).into(),
            self.redis.number.into(),
            self.redis.placed_at.into(),
            self.redis.placed_seq.into(),
            self.redis.expired_seq.into(),
            self.redis.confirmed_seq.into(),
            self.redis.seq.into(),
        ]
    }

    pub(super) fn read(record: Record) -> Result<Self> {
        let mut cells = Cells::of(record);
        let (_sale, row_no) = (cells.text()?, cells.int()?);
        Self::read_rest(row_no, &mut cells)
            .with_context(|| format!("row_no {row_no} of seckill_orders is damaged"))
    }

    fn read_rest(row_no: i64, cells: &mut Cells) -> Result<Self> {
        Ok(Self {
            row_no,
            user: cells.text()?,
            id: cells.maybe_text()?,
            state: State::parse(&cells.text()?),
            qty: cells.int()?,
            items: serde_json::from_str(&cells.text()?)?,
            placed_at: cells.maybe_int()?,
            expires_at: cells.maybe_int()?,
            imported: cells.int()?,
            data: match (cells.maybe_text()?, cells.maybe_text()?) {
                (_, Some(json)) => serde_json::from_str(&json)?,
                (data, None) => data,
            },
            redis: InRedis {
                state: cells.maybe_text()?.as_deref().map(State::parse),
                number: cells.maybe_int()?,
                placed_at: cells.maybe_int()?,
                placed_seq: cells.int()?,
                expired_seq: cells.maybe_int()?,
                confirmed_seq: cells.maybe_int()?,
                seq: cells.int()?,
            },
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

    pub fn int(&mut self) -> Result<i64> {
        self.maybe_int()?
            .context("expected a whole number, got NULL")
    }

    pub fn text(&mut self) -> Result<String> {
        self.maybe_text()?.context("expected text, got NULL")
    }
}
