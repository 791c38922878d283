//! What the three databases must each do in their own way.

use anyhow::{Context, Result, bail, ensure};
use url::Url;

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

#[derive(Clone, Copy)]
pub enum Kind {
    Int,
    Text,
}

pub struct Table {
    pub name: &'static str,
    /// The first two are the primary key.
    pub columns: &'static [(&'static str, Kind)],
    /// What an upsert may change in a row that exists.
    pub mutable: &'static [&'static str],
}

impl Table {
    pub fn column_list(&self) -> String {
        let names: Vec<_> = self.columns.iter().map(|(name, _)| *name).collect();
        names.join(", ")
    }

    pub fn assignments(&self, new_value: impl Fn(&str) -> String) -> String {
        let assign = |name: &&str| format!("{name} = {}", new_value(name));
        self.mutable
            .iter()
            .map(assign)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The end of an upsert in PostgreSQL and SQLite.
    pub fn on_conflict(&self) -> String {
        let assignments = self.assignments(|name| format!("excluded.{name}"));
        format!(
            "ON CONFLICT (sale, {}) DO UPDATE SET {assignments}",
            self.columns[1].0
        )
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
    /// MySQL has no `CREATE INDEX IF NOT EXISTS`.
    pub inline_indexes: bool,
    /// Gives a row if the table `seckill_schema` exists.
    pub find_schema: &'static str,
    /// Keeps two first runs from creating the tables at once.
    pub begin_schema: &'static str,
    pub begin_write: &'static str,
    pub begin_snapshot: &'static str,
    pub for_update: &'static str,
    pub keep_existing: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Write, and make the tables if they are missing.
    Create,
}

/// Statements mark their parameters with `?`.
pub trait Driver {
    fn dialect(&self) -> Dialect;
    /// Runs statements that have no parameters.
    fn run(&mut self, sql: &str) -> Result<()>;
    /// Gives the number of rows changed.
    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64>;
    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Record>>;
    fn upsert(&mut self, table: &Table, records: &[Record]) -> Result<()>;
    /// Must use the column's index whatever the statistics say: a table that grows this fast
    /// outruns them, and a scan for each batch would make the whole sync quadratic.
    fn look_up(&mut self, lookup: &Lookup) -> Result<Vec<Record>>;
}

/// The seconds after which a server drops a silent writer, so that a copy on a frozen machine
/// cannot hold a sale's lock for ever.
pub const SILENCE_MAX_S: u64 = 60;

/// A database server's URL, with the TLS options that the drivers do not share taken out.
pub struct ServerUrl {
    pub url: Url,
    pub tls: bool,
    pub root_certificate: Option<String>,
}

impl ServerUrl {
    pub fn parse(text: &str) -> Result<Self> {
        const FORM: &str = "a database server's URL is SCHEME://USER:PASSWORD@HOST[:PORT]/DATABASE. \
            In a password, write / ? # % @ as %2F %3F %23 %25 %40";
        let mut url = Url::parse(text).context(FORM)?;
        let after_host = &url[url::Position::BeforePath..];
        ensure!(
            url.path().len() > 1 && !after_host.contains(['@', '#']),
            FORM
        );
        let value = |name| {
            url.query_pairs()
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.into_owned())
        };
        let root_certificate = value("sslrootcert");
        let tls = match value("sslmode").as_deref() {
            None => root_certificate.is_some(),
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            Some(_) => bail!("sslmode takes disable or verify-full"),
        };
        let is_ours =
            |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let others: Vec<_> = url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !is_ours(pair))
            .collect();
        let others = others.join("&");
        url.set_query(Some(others.as_str()).filter(|query| !query.is_empty()));
        Ok(Self {
            url,
            tls,
            root_certificate,
        })
    }

    /// Host, port and database, without the secrets.
    pub fn place(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPath]
    }
}

pub const CHECK_URL: &str =
    "Check that it is running, and the URL's host, login, database and sslmode";
