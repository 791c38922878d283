//! What the three databases must each do in their own way.

use anyhow::{Result, ensure};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Null,
    Int(i64),
    Text(String),
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub type Record = Vec<Cell>;

/// A statement and its values.
pub type Call<'a> = (&'a str, &'a [&'a Cell]);

pub fn until_error(outcomes: impl Iterator<Item = Result<u64>>) -> Vec<Result<u64>> {
    let mut all = Vec::new();
    for outcome in outcomes {
        all.push(outcome);
        if all.last().is_some_and(Result::is_err) {
            break;
        }
    }
    all
}

/// For a statement of the shop's, as the database has prepared it.
pub fn expect_plain(columns: usize, has_our_parameters: bool) -> Result<()> {
    ensure!(columns == 0, "it returns rows, which nobody would read");
    ensure!(has_our_parameters, "write each parameter as :name");
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Kind {
    Int,
    Text,
}

pub struct Table {
    pub name: &'static str,
    /// The columns of the primary key.
    pub key: &'static str,
    /// Those that the tool writes.
    pub columns: Vec<(&'static str, Kind)>,
    /// The version, name and definition of each that the first version lacked.
    pub added: Vec<(i64, &'static str, &'static str)>,
}

impl Table {
    pub fn column_list(&self) -> String {
        let names: Vec<_> = self.columns.iter().map(|(name, _)| *name).collect();
        names.join(", ")
    }

    /// What an upsert sets in a row that exists. Naming an id would make SQLite rewrite its index.
    pub fn assignments(&self, new_value: impl Fn(&str) -> String) -> String {
        const FIXED: [&str; 4] = ["sale", "row_no", "user_id", "order_id"];
        let names = self.columns.iter().map(|(name, _)| *name);
        let assignments = names
            .filter(|name| !FIXED.contains(name))
            .map(|name| format!("{name} = {}", new_value(name)));
        assignments.collect::<Vec<_>>().join(", ")
    }

    /// The end of an upsert in PostgreSQL and SQLite.
    pub fn on_conflict(&self) -> String {
        let assignments = self.assignments(|name| format!("excluded.{name}"));
        format!("ON CONFLICT ({}) DO UPDATE SET {assignments}", self.key)
    }
}

/// A search for a sale's orders by many values of one indexed column.
pub struct Lookup<'a> {
    pub table: &'a Table,
    pub sale: &'a str,
    pub column: &'a str,
    pub condition: &'a str,
    /// At least one, all of one kind, none twice.
    pub keys: &'a [Cell],
}

pub struct Dialect {
    /// The type of an id: it compares byte for byte, trailing spaces and all.
    pub name: &'static str,
    pub text: &'static str,
    pub table_options: &'static str,
    /// Stands for a statement's one parameter, which is text.
    pub parameter: &'static str,
    /// The names of the columns of the table that the parameter names; none if it is missing.
    pub list_columns: &'static str,
    pub list_indexes: &'static str,
    /// Lets `placed_at` be `NULL`.
    pub allow_null: &'static str,
    pub begin_snapshot: &'static str,
    pub for_update: &'static str,
    pub keep_existing: &'static str,
    /// Stands for the parameter of this number, which counts from 1.
    pub mark: fn(usize) -> String,
    /// Makes Unix milliseconds into the time that the database's own clock would have given.
    pub time_of_ms: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Write, and make the tables if they are missing.
    Create,
}

pub trait Driver: Send {
    fn dialect(&self) -> Dialect;
    fn begin_write(&mut self) -> Result<()>;
    /// Keeps two first runs from changing the tables at once.
    fn begin_schema(&mut self) -> Result<()> {
        self.begin_write()
    }
    /// Makes a write give up after a second's wait for a row. It is of no use where one lock covers all.
    fn shorten_lock_wait(&mut self) -> Result<()> {
        Ok(())
    }
    /// Runs statements that have no parameters.
    fn run(&mut self, sql: &str) -> Result<()>;
    /// Gives the number of rows changed.
    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64>;
    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Record>>;
    fn upsert(&mut self, table: &Table, records: &[Record]) -> Result<()>;
    /// Must use the column's index whatever the statistics say: a table that grows this fast
    /// outruns them, and a scan for each batch would make the whole sync quadratic.
    fn look_up(&mut self, lookup: &Lookup) -> Result<Vec<Record>>;
    /// Fails unless a statement of the shop's can be run, and rolled back. It does not run it.
    fn check(&mut self, sql: &str, parameters: usize) -> Result<()>;
    /// Runs statements of the shop's in order, and gives the rows that each has matched, up to the
    /// first error. The database converts each value to the type that its place needs.
    fn execute_all(&mut self, calls: &[Call]) -> Vec<Result<u64>>;
    /// Fails now on what would otherwise fail the commit.
    fn check_deferred(&mut self) -> Result<()> {
        Ok(())
    }
    /// Fails if others can no longer find what this connection writes.
    fn expect_reachable(&self) -> Result<()> {
        Ok(())
    }
}

/// The seconds after which a server drops a silent writer, so that a copy on a frozen machine
/// cannot hold a sale's lock for ever.
pub const SILENCE_MAX_S: u64 = 60;

const STATEMENT_ROWS_MAX: usize = 256;
/// More than a value's type, length and null bit take in a packet, or a number with them.
const CELL_BYTES: usize = 16;

/// Lengths that are powers of two keep the prepared statements few.
pub fn chunks<T>(
    mut rest: &[T],
    bytes_max: usize,
    weigh: fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut length = 1 << rest.len().min(STATEMENT_ROWS_MAX).checked_ilog2()?;
        while length > 1 && rest[..length].iter().map(weigh).sum::<usize>() > bytes_max {
            length /= 2;
        }
        rest.split_off(..length)
    })
}

pub fn bytes(cell: &Cell) -> usize {
    match cell {
        Cell::Text(text) => CELL_BYTES + text.len(),
        _ => CELL_BYTES,
    }
}
