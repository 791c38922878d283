//! One sale's rows in MySQL, MariaDB, PostgreSQL or SQLite.
//!
//! After an error a [`Database`] is dropped, which ends its transaction.

mod driver;
mod marks;
mod mysql;
mod pending;
mod postgres;
mod rows;
mod schema;
mod sqlite;
mod statements;
mod tls;
mod url;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::redis::model::{Event, units_of};
use crate::retry::reply_timeout;
pub use driver::{Access, Cell};
use driver::{Driver, Lookup, Record, Table};
pub use marks::Losses;
pub use pending::Step;
use rows::Cells;
pub use rows::{Absence, InRedis, OrderRow, Place, Win};
use schema::{CHANGES, ORDERS, SALES, UNITS, VOIDED_IDS};
pub use statements::Statements;
use url::ServerUrl;

pub const URL_HELP: &str =
    "sqlite:FILE, mysql://USER:PASSWORD@HOST/DATABASE or postgres://USER:PASSWORD@HOST/DATABASE";
const SALE_BYTES_MAX: usize = 256;
/// A statement covers this many rows at most, so that it ends in time however large the sale.
const SCAN_ROWS: i64 = 5000;
/// Altering a table of millions of rows is one statement all the same.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

pub struct Database {
    driver: Box<dyn Driver>,
    sale: String,
    /// Of the tables. Only a reader leaves older ones as they are.
    version: i64,
}

/// The rows that a batch of events may be about.
#[derive(Clone, Copy)]
pub enum Search {
    KeptByNumber,
    LostByNumber,
    LostById,
}

/// An event that is of no order or id: a change of stock, rules, quotas, access and so on.
pub struct Change {
    pub row_no: i64,
    pub event: Event,
    pub forgotten: bool,
    /// The operator has said that the total in this event is the right one.
    pub is_accepted: bool,
}

pub struct VoidedId {
    pub id: String,
    pub seq: Option<i64>,
    pub absence: Option<Absence>,
}

fn connect(url: &str, access: Access, timeout: Duration) -> Result<Box<dyn Driver>> {
    Ok(match url.split_once(':').unwrap_or_default() {
        ("sqlite", path) => {
            let path = path.strip_prefix("//").unwrap_or(path);
            Box::new(sqlite::Sqlite::open(path, access, timeout)?)
        }
        ("mysql" | "mariadb", _) => {
            Box::new(mysql::MySql::open(ServerUrl::parse(url)?, access, timeout)?)
        }
        ("postgres" | "postgresql", _) => {
            Box::new(postgres::Postgres::open(&ServerUrl::parse(url)?, timeout)?)
        }
        _ => bail!("a database's URL is {URL_HELP}"),
    })
}

impl Database {
    pub fn open(url: &str, sale: &str, access: Access) -> Result<Self> {
        expect_fit(sale)?;
        let mut driver = connect(url, access, reply_timeout())?;
        let mut version = schema::version(driver.as_mut())?;
        ensure!(
            version > 0 || access == Access::Create,
            "this database has no seckill tables. Name the one that `seckill sync` wrote to"
        );
        if version < schema::VERSION && access != Access::Read {
            schema::bring_up(connect(url, access, MIGRATION_TIMEOUT)?.as_mut(), version)?;
            // The first connection may have been dropped for its silence meanwhile.
            (driver, version) = (connect(url, access, reply_timeout())?, schema::VERSION);
        }
        Ok(Self {
            driver,
            sale: sale.to_owned(),
            version,
        })
    }

    /// Uses the connection for another sale.
    pub fn turn_to(&mut self, sale: &str) -> Result<()> {
        expect_fit(sale)?;
        sale.clone_into(&mut self.sale);
        Ok(())
    }

    /// For a connection that has other sales to serve while one's rows are locked.
    pub fn shorten_lock_wait(&mut self) -> Result<()> {
        self.driver.shorten_lock_wait()
    }

    /// `None` if the sale has never been copied here.
    pub fn place(&mut self) -> Result<Option<Place>> {
        self.read_place("")
    }

    fn read_place(&mut self, lock: &str) -> Result<Option<Place>> {
        self.driver.expect_reachable()?;
        let mut records = self.records(&SALES, &format!("TRUE {lock}"))?;
        records.pop().map(Place::read).transpose()
    }

    /// Gives the sale the row that writers lock.
    pub fn enrol(&mut self) -> Result<()> {
        let dialect = self.driver.dialect();
        let keep = dialect.keep_existing.replace("{key}", "sale");
        let sql = format!(
            "INSERT INTO seckill_sales (sale, event_cursor, seq, order_rows, change_rows, divergences) \
             VALUES ({}, '0', 0, 0, 0, 0) {keep}",
            dialect.parameter
        );
        self.driver.begin_write()?;
        self.driver.execute(&sql, &[self.sale.as_str().into()])?;
        self.driver.run("COMMIT")
    }

    /// Starts a transaction that every other writer of this sale waits for.
    pub fn lock(&mut self) -> Result<Place> {
        let dialect = self.driver.dialect();
        self.driver.begin_write()?;
        // The first read, so that MySQL takes its snapshot only once the lock is held.
        let place = self.read_place(dialect.for_update)?;
        schema::stored_version(self.driver.as_mut())?;
        place.context("the sale's row in seckill_sales has just been deleted")
    }

    /// Starts a transaction that sees the rows as they stand at one cursor.
    pub fn snapshot(&mut self) -> Result<Option<Place>> {
        self.driver.run(self.driver.dialect().begin_snapshot)?;
        // A `sync` may have migrated the tables since they were opened.
        self.version = schema::stored_version(self.driver.as_mut())?;
        self.place()
    }

    pub fn commit(&mut self, place: &Place) -> Result<()> {
        self.put(&SALES, &[place.record(&self.sale)])?;
        self.driver.run("COMMIT")?;
        self.driver.expect_reachable()
    }

    pub fn roll_back(&mut self) -> Result<()> {
        self.driver.run("ROLLBACK")
    }

    pub fn find(&mut self, search: Search, mut keys: Vec<Cell>) -> Result<Vec<OrderRow>> {
        const LOST: &str = "redis_absence IN ('lost', 'trimmed')";
        let (column, condition) = match search {
            Search::KeptByNumber => ("redis_number", "redis_absence IS NULL"),
            Search::LostByNumber => ("redis_number", LOST),
            Search::LostById => ("order_id", LOST),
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

    pub fn rows_numbered(&mut self, row_nos: &[i64]) -> Result<Vec<OrderRow>> {
        let found = lists(row_nos).map(|rows| self.orders(&rows));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn put_orders(&mut self, rows: impl Iterator<Item = OrderRow>) -> Result<()> {
        let (mut orders, mut units, mut outdated) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            let named = units_of(&row.order.items);
            if named != row.stored_units {
                outdated.extend(row.stored_units.first().map(|_| row.row_no));
                units.extend(named.into_iter().zip(1..).map(
                    |((item, name), unit_no): (_, i64)| {
                        let sale = self.sale.as_str().into();
                        vec![
                            sale,
                            row.row_no.into(),
                            unit_no.into(),
                            item.into(),
                            name.into(),
                        ]
                    },
                ));
            }
            orders.push(row.record(&self.sale));
        }
        self.put(&ORDERS, &orders)?;
        for rows in lists(&outdated) {
            self.delete(&UNITS, &rows)?;
        }
        self.put(&UNITS, &units)
    }

    pub fn put_voided_ids(&mut self, ids: &[(&str, i64)]) -> Result<()> {
        let record = |&(id, seq): &(&str, i64)| {
            vec![self.sale.as_str().into(), id.into(), seq.into(), Cell::Null]
        };
        self.put(&VOIDED_IDS, &ids.iter().map(record).collect::<Vec<_>>())
    }

    pub fn put_changes(&mut self, changes: &[(i64, &Event)]) -> Result<()> {
        let record = |&(row_no, event): &(i64, &Event)| {
            vec![
                self.sale.as_str().into(),
                row_no.into(),
                event.json.as_str().into(),
                event.seq.into(),
                Cell::Null,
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

    /// Visits the orders that meet a condition, oldest first.
    pub fn each_page_of_orders(
        &mut self,
        condition: &str,
        mut visit: impl FnMut(&mut Self, Vec<OrderRow>) -> Result<()>,
    ) -> Result<()> {
        self.each_range(&ORDERS, |database, range| {
            let rows = database.orders(&format!("{range} AND {condition}"))?;
            visit(database, rows)
        })
    }

    fn orders(&mut self, condition: &str) -> Result<Vec<OrderRow>> {
        let records = self.records(&ORDERS, &format!("{condition} ORDER BY row_no"))?;
        records.into_iter().map(OrderRow::read).collect()
    }

    pub fn voided_ids(&mut self) -> Result<Vec<VoidedId>> {
        let records = self.records(&VOIDED_IDS, "TRUE ORDER BY order_id")?;
        let read = |mut cells: Cells| {
            let (_sale, id, seq) = (cells.text()?, cells.text()?, cells.maybe_int()?);
            let absence = cells.maybe_text()?.as_deref().and_then(Absence::parse);
            Ok(VoidedId { id, seq, absence })
        };
        records.into_iter().map(Cells::of).map(read).collect()
    }

    /// Visits every change that was ever copied, oldest first.
    pub fn each_change(&mut self, mut visit: impl FnMut(Change) -> Result<()>) -> Result<()> {
        let mut read = |mut cells: Cells| {
            let (_sale, row_no) = (cells.text()?, cells.int()?);
            let event = Event::parse(&cells.text()?)
                .with_context(|| format!("row_no {row_no} of seckill_changes is damaged"))?;
            visit(Change {
                row_no,
                event,
                forgotten: cells.maybe_int()?.is_none(),
                is_accepted: cells.maybe_int()?.is_some(),
            })
        };
        self.each_range(&CHANGES, |database, range| {
            let records = database.records(&CHANGES, &format!("{range} ORDER BY row_no"))?;
            records.into_iter().map(Cells::of).try_for_each(&mut read)
        })
    }

    /// Covers the sale's rows with conditions on `row_no`, in order.
    fn each_range(
        &mut self,
        table: &Table,
        mut visit: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        let mut from = i64::MIN + 1;
        loop {
            let mut next = self.select(table, "MIN(row_no)", &format!("row_no >= {from}"))?;
            let Some(first) = Cells::of(next.pop().unwrap_or_default()).maybe_int()? else {
                return Ok(());
            };
            from = first + SCAN_ROWS;
            visit(self, &format!("row_no >= {first} AND row_no < {from}"))?;
        }
    }

    fn records(&mut self, table: &Table, condition: &str) -> Result<Vec<Record>> {
        self.select(
            table,
            &schema::readable_columns(table, self.version),
            condition,
        )
    }

    /// Of this sale's rows, here and in [`Self::update`].
    fn select(&mut self, table: &Table, columns: &str, condition: &str) -> Result<Vec<Record>> {
        let (name, sale) = (table.name, self.driver.dialect().parameter);
        let sql = format!("SELECT {columns} FROM {name} WHERE sale = {sale} AND {condition}");
        self.driver.query(&sql, &[self.sale.as_str().into()])
    }

    fn delete(&mut self, table: &Table, condition: &str) -> Result<()> {
        let (name, sale) = (table.name, self.driver.dialect().parameter);
        let sql = format!("DELETE FROM {name} WHERE sale = {sale} AND {condition}");
        (self.driver.execute(&sql, &[self.sale.as_str().into()])).map(drop)
    }

    fn update(&mut self, table: &Table, assignments: &str, condition: &str) -> Result<u64> {
        let (name, sale) = (table.name, self.driver.dialect().parameter);
        let sql = format!("UPDATE {name} SET {assignments} WHERE sale = {sale} AND {condition}");
        self.driver.execute(&sql, &[self.sale.as_str().into()])
    }
}

/// Conditions that cover these rows between them.
fn lists(row_nos: &[i64]) -> impl Iterator<Item = String> {
    row_nos.chunks(SCAN_ROWS as usize).map(|rows| {
        let list = Vec::from_iter(rows.iter().map(i64::to_string));
        format!("row_no IN ({})", list.join(", "))
    })
}

fn expect_fit(sale: &str) -> Result<()> {
    ensure!(
        sale.len() <= SALE_BYTES_MAX,
        "a sale's key may have at most {SALE_BYTES_MAX} bytes to go into SQL"
    );
    Ok(())
}
