use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::driver::{
    Access, Call, Cell, Dialect, Driver, Lookup, Record, Table, expect_plain, until_error,
};
use crate::retry::{Transient, fault, is_stopping};

/// Only a scan finds a deferred foreign key that is broken, so none is made until one has failed a commit.
static MUST_SCAN: AtomicBool = AtomicBool::new(false);
const BROKEN_KEYS: &str = "SELECT COUNT(*) FROM sqlite_schema AS t, pragma_foreign_key_check(t.name) \
    WHERE t.type = 'table' AND t.sql LIKE '%DEFERRED%'";

pub struct Sqlite {
    connection: Connection,
    path: String,
    file: Option<(u64, u64)>,
    access: Access,
    /// How many there were before the shop's statements ran.
    broken_keys: Option<Vec<Record>>,
}

impl Sqlite {
    pub fn open(path: &str, access: Access, timeout: Duration) -> Result<Self> {
        ensure!(
            !["", ":memory:"].contains(&path),
            "give SQLite a file, as in sqlite:orders.db"
        );
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, access == Access::Create);
        let advice = match access {
            Access::Create => "check that its folder exists and can be written",
            _ => "name the file that `seckill sync` wrote",
        };
        let connection = Connection::open_with_flags(path, flags).map_err(explain);
        let connection = connection.with_context(|| format!("cannot open {path:?} ({advice})"))?;
        connection.busy_timeout(timeout).map_err(explain)?;
        connection.set_prepared_statement_cache_capacity(128);
        let path = connection.path().unwrap_or(path).to_owned();
        let mut sqlite = Self {
            file: identity(&path),
            connection,
            path,
            access,
            broken_keys: None,
        };
        sqlite.run("PRAGMA synchronous = FULL; PRAGMA cache_size = -32768")?;
        if access == Access::Create {
            sqlite.use_write_ahead_log(timeout)?;
        }
        Ok(sqlite)
    }

    /// So that the shop's readers and this writer do not block each other.
    fn use_write_ahead_log(&mut self, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.query("PRAGMA journal_mode = WAL", &[]) {
                // Two connections that switch at once fail without waiting for the busy timeout.
                Err(error) if error.is::<Transient>() && started.elapsed() < timeout => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                result => return result.map(drop),
            }
        }
    }
}

impl Drop for Sqlite {
    /// Empties the write-ahead log into the file, which closing does only if nobody else has it open.
    fn drop(&mut self) {
        if self.access != Access::Read && self.connection.is_autocommit() {
            // What fails here loses nothing: the log stays beside the file.
            let wait = Duration::from_secs(is_stopping().into());
            let _ = self.connection.busy_timeout(wait);
            let _ = self.query("PRAGMA wal_checkpoint(FULL)", &[]);
        }
    }
}

/// Without opening the file: closing it again would release SQLite's locks.
fn identity(path: &str) -> Option<(u64, u64)> {
    std::fs::metadata(path)
        .ok()
        .map(|file| (file.dev(), file.ino()))
}

impl Driver for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect {
            name: "TEXT",
            text: "TEXT",
            table_options: "",
            parameter: "?",
            list_columns: "SELECT name FROM pragma_table_xinfo(?)",
            list_indexes: "SELECT name FROM pragma_index_list(?)",
            allow_null: "ALTER COLUMN placed_at DROP NOT NULL",
            begin_snapshot: "BEGIN",
            for_update: "",
            keep_existing: "ON CONFLICT DO NOTHING",
            mark: |_| "?".into(),
            time_of_ms: "strftime('%Y-%m-%d %H:%M:%f', ? / 1000.0, 'unixepoch')",
        }
    }

    fn begin_write(&mut self) -> Result<()> {
        self.run("BEGIN IMMEDIATE")
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(|error| {
            let is_deferred = error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation);
            match is_deferred && sql == "COMMIT" && !MUST_SCAN.swap(true, Relaxed) {
                true => fault(true, format!("SQLite: {error}")),
                false => explain(error),
            }
        })
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        Ok(statement
            .execute(params_from_iter(parameters))
            .map_err(explain)? as u64)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Record>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        let width = statement.column_count();
        let record = |row: &rusqlite::Row| (0..width).map(|at| row.get_ref(at).map(cell)).collect();
        let records = statement.query_map(params_from_iter(parameters), record);
        records.and_then(Iterator::collect).map_err(explain)
    }

    fn upsert(&mut self, table: &Table, records: &[Record]) -> Result<()> {
        let marks = vec!["?"; table.columns.len()].join(", ");
        let sql = format!(
            "INSERT INTO {} ({}) VALUES ({marks}) {}",
            table.name,
            table.column_list(),
            table.on_conflict()
        );
        let mut statement = self.connection.prepare_cached(&sql).map_err(explain)?;
        for record in records {
            statement
                .execute(params_from_iter(record))
                .map_err(explain)?;
        }
        Ok(())
    }

    fn look_up(&mut self, lookup: &Lookup) -> Result<Vec<Record>> {
        let Lookup {
            table,
            column,
            condition,
            ..
        } = lookup;
        let (name, columns) = (table.name, table.column_list());
        let sql = format!(
            "SELECT {columns} FROM {name} INDEXED BY {name}_{column} WHERE sale = ? AND {column} = ? AND {condition}"
        );
        let mut records = Vec::new();
        for key in lookup.keys {
            records.extend(self.query(&sql, &[lookup.sale.into(), key.clone()])?);
        }
        Ok(records)
    }

    fn check(&mut self, sql: &str, parameters: usize) -> Result<()> {
        let statement = self.connection.prepare(sql).map_err(explain)?;
        let has_ours = statement.parameter_count() == parameters;
        expect_plain(statement.column_count(), has_ours)
    }

    fn execute_all(&mut self, calls: &[Call]) -> Vec<Result<u64>> {
        let scan = MUST_SCAN
            .load(Relaxed)
            .then(|| self.query(BROKEN_KEYS, &[]));
        match scan.transpose() {
            Ok(count) => self.broken_keys = count,
            Err(error) => return vec![Err(error)],
        }
        until_error(calls.iter().map(|&(sql, cells)| {
            let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
            let count = statement.execute(params_from_iter(cells.iter().copied()));
            Ok(count.map_err(explain)? as u64)
        }))
    }

    fn check_deferred(&mut self) -> Result<()> {
        if let Some(before) = self.broken_keys.take() {
            let is_kept = self.query(BROKEN_KEYS, &[])? <= before;
            ensure!(is_kept, "SQLite: FOREIGN KEY constraint failed");
        }
        Ok(())
    }

    fn expect_reachable(&self) -> Result<()> {
        ensure!(
            identity(&self.path) == self.file,
            "the SQLite file {:?} has been moved, removed or replaced. Run this again with the file's present name",
            self.path
        );
        Ok(())
    }
}

impl ToSql for Cell {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => parameter.assign_null(),
            Self::Int(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
        }
    }
}

fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Int(number),
        ValueRef::Real(number) => Cell::Text(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Cell::Text(String::from_utf8_lossy(bytes).into_owned())
        }
    }
}

fn explain(error: rusqlite::Error) -> anyhow::Error {
    let is_transient = matches!(
        error.sqlite_error_code(),
        Some(
            ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::FileLockingProtocolFailed
                | ErrorCode::DiskFull
        )
    );
    fault(is_transient, format!("SQLite: {error}"))
}
