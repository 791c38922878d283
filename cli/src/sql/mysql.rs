use std::collections::HashSet;
use std::error::Error;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use mysql::consts::CapabilityFlags;
use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, Opts, OptsBuilder, SslOpts, Value};

use super::driver::{
    Access, Call, Cell, Dialect, Driver, Lookup, Record, SILENCE_MAX_S, Table, bytes, chunks,
    expect_plain, until_error,
};
use super::statements::is_in_word;
use super::url::{ServerUrl, Tls};
use crate::retry::{connect_timeout, fault, silence};

/// The tables that have no transactions, and the SQL behind each name that may lead to one.
/// The first column is the schema, unless that is the present one.
const WAYS_PAST_A_ROLLBACK: &str = "\
    SELECT NULLIF(table_schema, DATABASE()), table_name, NULL FROM information_schema.tables \
        JOIN information_schema.engines USING (engine) WHERE transactions <> 'YES' \
        AND table_schema NOT IN ('information_schema', 'performance_schema', 'mysql') \
    UNION ALL SELECT NULL, event_object_table, COALESCE(action_statement, '') \
        FROM information_schema.triggers WHERE trigger_schema = DATABASE() \
    UNION ALL SELECT NULL, table_name, COALESCE(view_definition, '') \
        FROM information_schema.views WHERE table_schema = DATABASE() \
    UNION ALL SELECT NULL, routine_name, COALESCE(routine_definition, '') \
        FROM information_schema.routines WHERE routine_schema = DATABASE()";

pub struct MySql {
    connection: Conn,
    is_mariadb: bool,
    /// The server's `max_allowed_packet`.
    packet_bytes_max: usize,
}

impl MySql {
    pub fn open(mut server: ServerUrl, access: Access, timeout: Duration) -> Result<Self> {
        server
            .url
            .set_scheme("mysql")
            .expect("neither scheme is special");
        let options = Opts::from_url(server.url.as_str())
            .map_err(|_| anyhow!("the MySQL URL has an unknown or malformed option after its ?"))?;
        let root = server.root_certificate.as_ref().map(PathBuf::from);
        let options = OptsBuilder::from_opts(options)
            // The driver would leave a loopback port, which may be a tunnel, for the local socket.
            .prefer_socket(false)
            .tcp_connect_timeout(Some(connect_timeout()))
            .read_timeout(Some(timeout))
            .write_timeout(Some(timeout))
            .tcp_keepalive_time_ms(Some(15_000))
            // An UPDATE counts the rows that it matches, as elsewhere, and not only those that it changes.
            .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS)
            .stmt_cache_size(128);
        let tls = SslOpts::default()
            .with_danger_accept_invalid_certs(server.tls == Tls::IfOffered && root.is_none())
            .with_danger_skip_domain_validation(server.tls != Tls::Full)
            .with_root_cert_path(root);
        let tls = (server.tls != Tls::Off).then_some(tls);
        let connection = match Conn::new(options.clone().ssl_opts(tls)) {
            // The driver has no mode for this. It has sent nothing so far.
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                if server.tls == Tls::IfOffered =>
            {
                Conn::new(options)
            }
            connection => connection,
        };
        let connection = connection.map_err(|error| {
            let source = io_error(&error).map(|cause| cause as _);
            fault_of(
                &error,
                server.cannot_connect("MySQL", &describe(&error), source),
            )
        })?;
        let mut mysql = Self {
            connection,
            is_mariadb: false,
            packet_bytes_max: 0,
        };
        // Whatever the server's defaults: nothing is cut to fit, and '' is not NULL.
        mysql.run(
            "SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1; \
             SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        )?;
        if access != Access::Read {
            // The server gives up on a lock when the tool does, or its waiters would pile up.
            let wait = timeout.as_secs();
            mysql.run(&format!("SET wait_timeout = {SILENCE_MAX_S}, innodb_lock_wait_timeout = {wait}, lock_wait_timeout = {wait}"))?;
        }
        let about = "SELECT VERSION() LIKE '%MariaDB%', @@max_allowed_packet";
        let about = mysql.connection.query_first(about).map_err(explain)?;
        (mysql.is_mariadb, mysql.packet_bytes_max) = about.unwrap_or_default();
        Ok(mysql)
    }
}

impl Driver for MySql {
    fn dialect(&self) -> Dialect {
        Dialect {
            name: "VARCHAR(256)",
            text: "MEDIUMTEXT",
            // utf8mb4_bin would take "a" and "a " for one id.
            table_options: if self.is_mariadb {
                " ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin"
            } else {
                " ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin"
            },
            parameter: "?",
            list_columns: "SELECT column_name FROM information_schema.columns \
                WHERE table_schema = DATABASE() AND table_name = ?",
            list_indexes: "SELECT index_name FROM information_schema.statistics \
                WHERE table_schema = DATABASE() AND table_name = ?",
            allow_null: "MODIFY placed_at BIGINT NULL",
            begin_snapshot: "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
            for_update: "FOR UPDATE",
            keep_existing: "ON DUPLICATE KEY UPDATE {key} = {key}",
            mark: |_| "?".into(),
            time_of_ms: "FROM_UNIXTIME(CAST(? AS SIGNED) / 1000)",
        }
    }

    fn begin_write(&mut self) -> Result<()> {
        self.run("BEGIN")
    }

    fn begin_schema(&mut self) -> Result<()> {
        // It is held until the connection closes.
        self.run("DO GET_LOCK(LEFT(CONCAT('seckill ', DATABASE()), 64), @@lock_wait_timeout)")
    }

    fn shorten_lock_wait(&mut self) -> Result<()> {
        self.run("SET innodb_lock_wait_timeout = 1")
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        // One at a time, because the driver drops the errors of all statements but the first.
        let mut statements = sql
            .split(';')
            .filter(|statement| !statement.trim().is_empty());
        statements.try_for_each(|statement| self.connection.query_drop(statement).map_err(explain))
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64> {
        self.connection
            .exec_drop(sql, values(parameters))
            .map_err(explain)?;
        Ok(self.connection.affected_rows())
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Record>> {
        let record = |row: mysql::Row| row.unwrap().into_iter().map(cell).collect();
        self.connection
            .exec_map(sql, values(parameters), record)
            .map_err(explain)
    }

    fn upsert(&mut self, table: &Table, records: &[Record]) -> Result<()> {
        let (name, columns) = (table.name, table.column_list());
        let row = format!("({})", vec!["?"; table.columns.len()].join(","));
        let assignments = table.assignments(|name| format!("VALUES({name})"));
        let weigh = |record: &Record| record.iter().map(bytes).sum();
        for chunk in chunks(records, self.packet_bytes_max, weigh) {
            let rows = vec![row.as_str(); chunk.len()].join(",");
            let sql = format!(
                "INSERT INTO {name} ({columns}) VALUES {rows} ON DUPLICATE KEY UPDATE {assignments}"
            );
            self.connection
                .exec_drop(sql, values(chunk.iter().flatten()))
                .map_err(explain)?;
        }
        Ok(())
    }

    fn check(&mut self, sql: &str, parameters: usize) -> Result<()> {
        let statement = self.connection.prep(sql).map_err(explain)?;
        let has_ours = usize::from(statement.num_params()) == parameters;
        expect_plain(statement.num_columns().into(), has_ours)?;
        let words =
            |sql: &str| Vec::from_iter(sql.split(|it| !is_in_word(it)).map(str::to_lowercase));
        let mut named = HashSet::<_>::from_iter(words(sql));
        let mut unreached: Vec<(Option<String>, String, Option<String>)> = self
            .connection
            .query(WAYS_PAST_A_ROLLBACK)
            .map_err(explain)?;
        while let Some(at) = unreached.iter().position(|(schema, name, _)| {
            let mut parts = schema.iter().chain([name]).flat_map(|it| words(it));
            parts.all(|word| named.contains(&word))
        }) {
            match unreached.swap_remove(at) {
                (_, _, Some(body)) => named.extend(words(&body)),
                (_, name, None) => bail!(
                    "the table {name} cannot roll back, so an event could be applied twice. \
                     Run ALTER TABLE {name} ENGINE=InnoDB"
                ),
            }
        }
        Ok(())
    }

    fn execute_all(&mut self, calls: &[Call]) -> Vec<Result<u64>> {
        until_error(calls.iter().map(|&(sql, cells)| {
            let done = self
                .connection
                .exec_drop(sql, values(cells.iter().copied()));
            done.map_err(explain)?;
            Ok(self.connection.affected_rows())
        }))
    }

    fn look_up(&mut self, lookup: &Lookup) -> Result<Vec<Record>> {
        let Lookup {
            table,
            column,
            condition,
            ..
        } = lookup;
        let (name, columns) = (table.name, table.column_list());
        let mut records = Vec::new();
        // Below 200 values, both servers measure each range instead of trusting statistics.
        for keys in
            chunks(lookup.keys, self.packet_bytes_max / 2, bytes).flat_map(|keys| keys.chunks(128))
        {
            let marks = vec!["?"; keys.len()].join(",");
            let sql = format!(
                "SELECT {columns} FROM {name} FORCE INDEX ({name}_{column}) \
                 WHERE sale = ? AND {column} IN ({marks}) AND {condition}"
            );
            records.extend(self.query(&sql, &[&[lookup.sale.into()], keys].concat())?);
        }
        Ok(records)
    }
}

fn values<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<Value> {
    let value = |cell: &Cell| match cell {
        Cell::Null => Value::NULL,
        Cell::Int(number) => Value::Int(*number),
        Cell::Text(text) => text.into(),
    };
    cells.into_iter().map(value).collect()
}

fn cell(value: Value) -> Cell {
    match value {
        Value::NULL => Cell::Null,
        Value::Int(number) => Cell::Int(number),
        Value::Bytes(bytes) => Cell::Text(String::from_utf8_lossy(&bytes).into_owned()),
        other => Cell::Text(other.as_sql(true)),
    }
}

/// The server's errors that a wait may cure, besides those of a broken link.
const TRANSIENT: [u16; 26] = [
    1040, 1135, 1203, 1226, 1637, // too many connections, threads, requests or transactions
    1021, 1041, 1114, // the disk or the memory is full
    1053, 1317, 1927, 4031, // shutting down, interrupted, killed, dropped for silence
    1205, 1213, 1969, 3024, // a lock's timeout, a deadlock, a statement's timeout
    1020, // another copy has written since MariaDB took the snapshot
    1180, 3100, 3101, // a commit that replication refused
    1290, 1792, 1836, 3032, // read-only or offline, as in a failover
    1412, 1615, // a table has been altered meanwhile
];

fn is_transient(error: &mysql::Error) -> bool {
    const PACKET_TOO_LARGE: u16 = 1153;
    match error {
        mysql::Error::MySqlError(error) => {
            TRANSIENT.contains(&error.code)
                || error.state.starts_with("08") && error.code != PACKET_TOO_LARGE
        }
        mysql::Error::DriverError(error) => matches!(
            error,
            DriverError::ConnectTimeout
                | DriverError::CouldNotConnect(_)
                | DriverError::UnexpectedPacket
        ),
        // The driver's own `is_connectivity_error` also counts a row that can never be sent.
        other => io_error(other).is_some(),
    }
}

fn io_error(error: &mysql::Error) -> Option<&std::io::Error> {
    match error {
        mysql::Error::IoError(cause) => Some(cause),
        mysql::Error::CodecError(error) => error.source()?.downcast_ref(),
        _ => None,
    }
}

fn is_timeout(error: &mysql::Error) -> bool {
    io_error(error)
        .is_some_and(|cause| matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut))
}

fn describe(error: &mysql::Error) -> String {
    match error {
        _ if is_timeout(error) => "timed out".into(),
        mysql::Error::MySqlError(error) => error.to_string(),
        mysql::Error::DriverError(error) => error.to_string(),
        mysql::Error::IoError(error) => error.to_string(),
        mysql::Error::CodecError(error) => error.to_string(),
        other => other.to_string(),
    }
}

fn explain(error: mysql::Error) -> anyhow::Error {
    fault_of(&error, format!("MySQL: {}", describe(&error)))
}

fn fault_of(error: &mysql::Error, message: String) -> anyhow::Error {
    if is_timeout(error) {
        silence(message)
    } else {
        fault(is_transient(error), message)
    }
}
