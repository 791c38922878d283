//! Reads a table's rows as orders.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, ensure};

use super::Options;
use crate::recovery::adopt::{Expected, Offer, Queue, Stock, available};
use crate::redis::model::{Line, State, item_label};
use crate::redis::sale::Sale;
use crate::sheet::{self, Column, Fault, Faults, Known, Row, Sheet};
use crate::terminal::{count, tell};

const COLUMNS: [Column; 8] = [
    Column::required("user_id user", ""),
    Column::optional("order_id order", "order 订单"),
    Column::optional("item", "item"),
    Column::optional("qty quantity", "qty quantity 数量"),
    Column::optional("state status", "state status 状态"),
    Column::optional("expires_at", "expire expiry expiration deadline"),
    Column::optional("data", "data"),
    // A heading "Payment" may stand over "card". As an id, that would have the true payment paid back.
    Column::optional("payment_id", ""),
];
const QTY_MAX: i64 = 1_000_000_000;
const LINES_MAX: usize = 100;

/// The id; or the user, with the number if the file has numbers.
type Name = (bool, String, Option<i64>);

struct Reader {
    stock: Stock,
    known: Known,
    now: i64,
    state: Option<State>,
    /// An empty deadline then means none, and not the sale's hold.
    is_export: bool,
}

pub fn read(sale: &mut Sale, options: &Options, queue: &mut Queue) -> Result<Faults> {
    let (mut sheet, state) = (Sheet::read(&options.source, &[&COLUMNS])?, options.state);
    // Other systems' files have such headings too, so they count only together, as `export` writes them.
    let is_export = sheet.also(&["number", "placed_at", "imported"]);
    if is_export {
        sheet.also(&["revision", "refunds"]);
        sheet.also(&["reason"]);
        sheet.also(&["exchanges", "units", "choice", "spent"]);
        sheet.as_written = true;
    }
    ensure!(
        state.is_some() || sheet.has("state") || sheet.rows().next().is_none(),
        "the file does not say which orders are paid for. Give it a column state, name one with \
         --column state=HEADING, or give all its orders one with --state confirmed or --state placed"
    );
    let stock = available(sale)?;
    let reader = Reader {
        known: Known::new(stock.keys().flatten().cloned()),
        stock,
        now: sale.server_time()?,
        state,
        is_export,
    };
    // An order's rows may lie anywhere. Only those that have more to come stay in memory.
    let hasher = RandomState::new();
    let place = |row: Row| Some((hasher.hash_one(name(&row).ok()?), row.number()));
    let last_rows = HashMap::<_, _>::from_iter(sheet.rows().filter_map(place));
    let (mut open, mut passed_over, mut pushed) = (HashMap::<Name, _>::new(), 0, Ok(()));
    let mut push =
        |(row, offer): (usize, Offer)| queue.push(sale, row as i64, offer, Expected::Either);
    let faults = sheet.each_row(|row| {
        let (name, mut order) = (name(row)?, (row.number(), reader.offer(row)?));
        // It owns no stock and has no id to guard, and a second run could not tell it from a new one.
        if order.1.id.is_none() && order.1.number.is_none() && reader.has_ended(&order.1) {
            passed_over += 1;
            return Ok(());
        }
        if let Some(first) = open.get_mut(&name) {
            add_row(first, order.1, options.sum)?;
            order = open.remove(&name).expect("it is there");
        }
        if last_rows[&hasher.hash_one(&name)] > row.number() {
            open.insert(name, order);
        } else if pushed.is_ok() {
            pushed = push(order);
        }
        Ok(())
    });
    pushed?;
    let mut rest = Vec::from_iter(open.into_values());
    rest.sort_by_key(|(row, _)| *row);
    rest.into_iter().try_for_each(push)?;
    if passed_over > 0 {
        let rows = count(passed_over, "row");
        tell(&format!(
            "seckill: note: passing over {rows} of unnamed orders that have ended"
        ));
    }
    Ok(faults)
}

fn name(row: &Row) -> Result<Name, Fault> {
    let user = row.need("user_id", sheet::id)?;
    Ok(match row.get("order_id", sheet::id)? {
        Some(id) => (true, id, None),
        None => (false, user, number(row)?),
    })
}

fn number(row: &Row) -> Result<Option<i64>, Fault> {
    row.get("number", |cell| sheet::whole(cell, 1..=i64::MAX))
}

impl Reader {
    fn has_ended(&self, offer: &Offer) -> bool {
        !offer.state.is_live() || offer.expires_at.flatten().is_some_and(|at| at <= self.now)
    }

    fn offer(&self, row: &Row) -> Result<Offer, Fault> {
        let item = row.get("item", |_| self.known.id(row.written("item")))?;
        if !self.stock.contains_key(&item) {
            let problem = match item {
                Some(_) => format!("the sale has no {}", item_label(item.as_deref())),
                None => "the sale has no unnamed item, so each row must name one".into(),
            };
            return Err(Fault("item", problem));
        }
        let qty = match row.has("qty") {
            true => row.count("qty", 1..=QTY_MAX)?,
            false => 1,
        };
        let id = row.get("order_id", sheet::id)?;
        let state = row.or(self.state.unwrap_or_default(), "state", |cell| {
            state(cell).map_err(|it| it + ". Say which it means with --map 'HEADING:WORD=STATE'")
        })?;
        let deadline = row.get("expires_at", sheet::time)?;
        if state == State::Waiting && id.is_none() {
            return Err(Fault("state", "a waiting order needs an order_id".into()));
        }
        let placed_at = match row.get("placed_at", sheet::time)? {
            None if state == State::Waiting => Some(None),
            None if state == State::Cancelled && row.has("placed_at") => Some(None),
            time => time.map(Some),
        };
        let line = Line {
            item,
            qty,
            units: row.get("units", json)?,
            choice: row.get("choice", sheet::id)?,
            spent: row.get("spent", |cell| sheet::whole(cell, 0..=1))?,
        };
        Ok(Offer {
            number: number(row)?,
            user: row.need("user_id", sheet::id)?,
            id,
            state,
            items: vec![line],
            placed_at,
            expires_at: match state {
                State::Placed => (deadline.is_some() || self.is_export).then_some(deadline),
                State::Expired => Some(Some(deadline.unwrap_or(self.now).min(self.now))),
                _ => None,
            },
            data: row.get("data", sheet::text)?,
            revision: row.get("revision", |cell| sheet::whole(cell, 1..=i64::MAX))?,
            refunds: row.get("refunds", json)?,
            exchanges: row.get("exchanges", |cell| sheet::whole(cell, 0..=i64::MAX))?,
            payment: (row.get("payment_id", sheet::id)?).filter(|_| state.is_paid()),
            reason: (row.get("reason", sheet::id)?).filter(|_| state == State::Cancelled),
            ..Offer::default()
        })
    }
}

fn json<T: serde::de::DeserializeOwned>(cell: &str) -> Result<T, String> {
    serde_json::from_str(cell).map_err(|it| format!("it is not as exported: {it}"))
}

pub fn state(cell: &str) -> Result<State, String> {
    match State::parse(&cell.to_ascii_lowercase().replace("canceled", "cancelled")) {
        State::Unknown => Err(format!(
            "{cell:?} is not placed, confirmed, expired, cancelled, refunded or waiting"
        )),
        state => Ok(state),
    }
}

/// Rows of one order each give one of its items, and agree on the rest.
fn add_row((row, first): &mut (usize, Offer), next: Offer, is_summing: bool) -> Result<(), Fault> {
    let differences = [
        ("user_id", first.user != next.user),
        ("state", first.state != next.state),
        ("expires_at", first.expires_at != next.expires_at),
        ("data", first.data != next.data),
        ("payment_id", first.payment != next.payment),
    ];
    let new = &next.items[0];
    let same = first.items.iter().position(|line| line.item == new.item);
    let has_item = same.is_some();
    // Named units are listed in their one row.
    let summed =
        same.filter(|&at| is_summing && new.units.is_none() && first.items[at].units.is_none());
    let difference = differences.into_iter().find(|(_, differs)| *differs);
    if let (None, Some(at)) = (difference, summed) {
        first.items[at].qty += new.qty;
        return match first.items[at].qty {
            ..=QTY_MAX => Ok(()),
            _ => Err(Fault("qty", format!("the rows add up to over {QTY_MAX}"))),
        };
    }
    let (column, problem) = match difference {
        Some((column, _)) => (
            column,
            format!("it differs from row {row}, which is the same order"),
        ),
        None if has_item && first.id.is_some() => (
            "order_id",
            format!(
                "this order, which starts in row {row}, has this item already. Unless the row is there by mistake, tell the items apart with --column 'item=HEADING+HEADING', or add --sum"
            ),
        ),
        None if has_item => (
            "user_id",
            format!(
                "the user is also in row {row}. To give them two orders, give each an order_id"
            ),
        ),
        None if first.items.len() == LINES_MAX => {
            ("item", format!("an order has {LINES_MAX} items at most"))
        }
        None => {
            first.items.extend(next.items);
            return Ok(());
        }
    };
    Err(Fault(column, problem))
}
