//! One sale's rows in MySQL, MariaDB, PostgreSQL or SQLite.
//!
//! After an error a [`Database`] is dropped, which ends its transaction.

mod driver;
mod mysql;
mod postgres;
mod rows;
mod schema;
mod sqlite;

use anyhow::{Context, Result, bail, ensure};

use crate::model::Event;
pub use driver::{Access, Cell};
use driver::{Driver, Lookup, Record, ServerUrl, Table};
use rows::{CHANGES, Cells, ORDERS, VOIDED_IDS};
pub use rows::{InRedis, OrderRow, Place};

const SALE_BYTES_MAX: usize = 256;
const SCAN_ROWS: i64 = 5000;

pub struct Database {
    driver: Box<dyn Driver>,
    sale: String,
}

/// The rows that a batch of events may be about.
#[derive(Clone, Copy)]
pub enum Search {
    KnownByNumber,
    ForgottenById,
    ForgottenUnnamedByUser,
}

/// A `rules` or `item` event.
pub struct Change {
    pub row_no: i64,
    pub event: Event,
    pub forgotten: bool,
}

pub struct VoidedId {
    pub id: String,
    pub forgotten: bool,
}

/// What a divergence took from Redis.
pub struct Losses {
    pub orders: u64,
    pub states: u64,
    pub voided_ids: u64,
    pub changes: u64,
}

impl Database {
    pub fn open(url: &str, sale: &str, access: Access) -> Result<Self> {
        ensure!(
            sale.len() <= SALE_BYTES_MAX,
            "a sale's key may have at most {SALE_BYTES_MAX} bytes to go into SQL"
        );
        let mut driver: Box<dyn Driver> = match url.split_once(':').unwrap_or_default() {
            ("sqlite", path) => Box::new(sqlite::Sqlite::open(
                path.strip_prefix("//").unwrap_or(path),
                access,
            )?),
            ("mysql" | "mariadb", _) => {
                Box::new(mysql::MySql::open(ServerUrl::parse(url)?, access)?)
            }
            ("postgres" | "postgresql", _) => {
                Box::new(postgres::Postgres::open(&ServerUrl::parse(url)?, access)?)
            }
            _ => bail!(
                "a database's URL is sqlite:FILE, mysql://USER:PASSWORD@HOST/DATABASE or postgres://USER:PASSWORD@HOST/DATABASE"
            ),
        };
        schema::prepare(driver.as_mut(), access)?;
        Ok(Self {
            driver,
            sale: sale.to_owned(),
        })
    }

    /// `None` if the sale has never been copied here.
    pub fn place(&mut self) -> Result<Option<Place>> {
        self.read_place("")
    }

    fn read_place(&mut self, lock: &str) -> Result<Option<Place>> {
        let sql = format!(
            "SELECT event_cursor, seq, order_rows, change_rows, divergences FROM seckill_sales WHERE sale = ? {lock}"
        );
        self.query(&sql)?.pop().map(Place::read).transpose()
    }

    /// Gives the sale the row that writers lock.
    pub fn enrol(&mut self) -> Result<()> {
        let keep = self.driver.dialect().keep_existing.replace("{key}", "sale");
        self.execute(&format!(
            "INSERT INTO seckill_sales (sale, event_cursor, seq, order_rows, change_rows, divergences) \
             VALUES (?, '0', 0, 0, 0, 0) {keep}"
        ))
        .map(drop)
    }

    /// Starts a transaction that every other writer of this sale waits for.
    pub fn lock(&mut self) -> Result<Place> {
        let dialect = self.driver.dialect();
        self.driver.run(dialect.begin_write)?;
        // The first read, so that MySQL takes its snapshot only once the lock is held.
        let place = self.read_place(dialect.for_update)?;
        schema::is_current(self.driver.as_mut())?;
        place.context("the sale's row in seckill_sales has just been deleted")
    }

    /// Starts a transaction that sees the rows as they stand at one cursor.
    pub fn snapshot(&mut self) -> Result<Option<Place>> {
        self.driver.run(self.driver.dialect().begin_snapshot)?;
        self.place()
    }

    pub fn commit(&mut self, place: &Place) -> Result<()> {
        self.driver.execute(
            "UPDATE seckill_sales SET event_cursor = ?, seq = ?, order_rows = ?, change_rows = ?, divergences = ? \
             WHERE sale = ?",
            &[
                place.cursor.as_str().into(),
                place.seq.into(),
                place.order_rows.into(),
                place.change_rows.into(),
                place.divergences.into(),
                self.sale.as_str().into(),
            ],
        )?;
        self.driver.run("COMMIT")
    }

    pub fn roll_back(&mut self) -> Result<()> {
        self.driver.run("ROLLBACK")
    }

    pub fn find(&mut self, search: Search, mut keys: Vec<Cell>) -> Result<Vec<OrderRow>> {
        let (column, condition) = match search {
            Search::KnownByNumber => ("redis_number", "redis_state IS NOT NULL"),
            Search::ForgottenById => ("order_id", "redis_state IS NULL"),
            Search::ForgottenUnnamedByUser => {
                ("user_id", "redis_state IS NULL AND order_id IS NULL")
            }
        };
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        keys.sort();
        keys.dedup();
        let lookup = Lookup {
            table: &ORDERS,
            sale: &self.sale,
            column,
            condition,
            keys: &keys,
        };
        self.driver
            .look_up(&lookup)?
            .into_iter()
            .map(OrderRow::read)
            .collect()
    }

    pub fn put_orders(&mut self, rows: impl Iterator<Item = OrderRow>) -> Result<()> {
        let records: Vec<_> = rows.map(|row| row.record(&self.sale)).collect();
        self.put(&ORDERS, &records)
    }

    pub fn put_voided_ids(&mut self, ids: &[(&str, i64)]) -> Result<()> {
        let record =
            |&(id, seq): &(&str, i64)| vec![self.sale.as_str().into(), id.into(), seq.into()];
        self.put(&VOIDED_IDS, &ids.iter().map(record).collect::<Vec<_>>())
    }

    pub fn put_changes(&mut self, changes: &[(i64, &Event)]) -> Result<()> {
        let record = |&(row_no, event): &(i64, &Event)| {
            vec![
                self.sale.as_str().into(),
                row_no.into(),
                event.json.as_str().into(),
                event.seq.into(),
            ]
        };
        self.put(&CHANGES, &changes.iter().map(record).collect::<Vec<_>>())
    }

    fn put(&mut self, table: &Table, records: &[Record]) -> Result<()> {
        if records.is_empty() {
            Ok(())
        } else {
            self.driver.upsert(table, records)
        }
    }

    /// Takes back what the events after `n` said about Redis. What they said about the orders stays.
    pub fn rewind(&mut self, n: i64) -> Result<Losses> {
        let known = "sale = ? AND redis_state IS NOT NULL";
        let orders = format!(
            "UPDATE seckill_orders SET redis_state = NULL WHERE {known} AND placed_seq > {n}"
        );
        // A cancellation or a refund is an order's last event, so it is among those taken back.
        let states = format!(
            "UPDATE seckill_orders SET \
             redis_state = CASE WHEN confirmed_seq <= {n} THEN 'confirmed' WHEN expired_seq <= {n} THEN 'expired' \
                 ELSE 'placed' END, \
             seq = CASE WHEN confirmed_seq <= {n} THEN confirmed_seq WHEN expired_seq <= {n} THEN expired_seq \
                 ELSE placed_seq END, \
             expired_seq = CASE WHEN expired_seq <= {n} THEN expired_seq END, \
             confirmed_seq = CASE WHEN confirmed_seq <= {n} THEN confirmed_seq END \
             WHERE {known} AND seq > {n}"
        );
        let forget = |table: &Table| {
            format!(
                "UPDATE {} SET seq = NULL WHERE sale = ? AND seq > {n}",
                table.name
            )
        };
        Ok(Losses {
            orders: self.execute(&orders)?,
            states: self.execute(&states)?,
            voided_ids: self.execute(&forget(&VOIDED_IDS))?,
            changes: self.execute(&forget(&CHANGES))?,
        })
    }

    /// Ends the overdue holds that Redis lacks, for which no event will come.
    pub fn expire_forgotten(&mut self, now: i64) -> Result<()> {
        self.execute(&format!(
            "UPDATE seckill_orders SET state = 'expired' \
             WHERE sale = ? AND redis_state IS NULL AND state = 'placed' AND expires_at <= {now}"
        ))
        .map(drop)
    }

    /// Visits the orders, oldest first.
    pub fn each_order(
        &mut self,
        only_forgotten: bool,
        mut visit: impl FnMut(OrderRow) -> Result<()>,
    ) -> Result<()> {
        let (columns, filter) = (
            ORDERS.column_list(),
            if only_forgotten {
                "AND forgotten = 1"
            } else {
                ""
            },
        );
        let mut from = i64::MIN + 1;
        loop {
            let mut next = self.query(&format!(
                "SELECT MIN(row_no) FROM seckill_orders WHERE sale = ? AND row_no >= {from}"
            ))?;
            let Some(first) = Cells::of(next.pop().unwrap_or_default()).maybe_int()? else {
                return Ok(());
            };
            from = first + SCAN_ROWS;
            let sql = format!(
                "SELECT {columns} FROM seckill_orders \
                 WHERE sale = ? AND row_no >= {first} AND row_no < {from} {filter} ORDER BY row_no"
            );
            for record in self.query(&sql)? {
                visit(OrderRow::read(record)?)?;
            }
        }
    }

    pub fn voided_ids(&mut self) -> Result<Vec<VoidedId>> {
        let records = self.query(
            "SELECT order_id, seq FROM seckill_voided_ids WHERE sale = ? ORDER BY order_id",
        )?;
        let read = |mut cells: Cells| {
            Ok(VoidedId {
                id: cells.text()?,
                forgotten: cells.maybe_int()?.is_none(),
            })
        };
        records.into_iter().map(Cells::of).map(read).collect()
    }

    /// Every change of rules or stock that was ever copied, oldest first.
    pub fn changes(&mut self) -> Result<Vec<Change>> {
        let records = self.query(
            "SELECT row_no, event, seq FROM seckill_changes WHERE sale = ? ORDER BY row_no",
        )?;
        let read = |mut cells: Cells| {
            let row_no = cells.int()?;
            let event = Event::parse(&cells.text()?)
                .with_context(|| format!("row_no {row_no} of seckill_changes is damaged"))?;
            Ok(Change {
                row_no,
                event,
                forgotten: cells.maybe_int()?.is_none(),
            })
        };
        records.into_iter().map(Cells::of).map(read).collect()
    }

    /// The one parameter of `sql` is the sale, here and in [`Self::execute`].
    fn query(&mut self, sql: &str) -> Result<Vec<Record>> {
        self.driver.query(sql, &[self.sale.as_str().into()])
    }

    fn execute(&mut self, sql: &str) -> Result<u64> {
        self.driver.execute(sql, &[self.sale.as_str().into()])
    }
}
