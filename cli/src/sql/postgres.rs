//! PostgreSQL. Behind a pooler, the next transaction on a session may be the shop's own. So nothing
//! here outlasts a transaction: no setting, no named statement and no lock. PgBouncer would even hand
//! on the `application_name` that a client logs in with.

use std::error::Error;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use bytes::BytesMut;
use futures_util::future::join_all;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::driver::{
    Call, Cell, Dialect, Driver, Kind, Lookup, Record, SILENCE_MAX_S, Table, until_error,
};
use super::tls::connector;
use super::url::{ServerUrl, Tls};
use crate::retry::{Silence, fault, silence};

type Parameter<'a> = (Box<dyn ToSql + Sync + 'a>, Type);
type Outcome<T> = Result<T, tokio_postgres::Error>;

const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);
/// So many statements are sent before the first answer is read. They share one timeout.
const PIPELINE: usize = 128;

/// The driver's blocking client has no timeout, so each call of the other one is awaited here.
pub struct Postgres {
    /// `None` only while it is dropped.
    client: Option<Client>,
    connection: tokio::task::JoinHandle<Outcome<()>>,
    runtime: Runtime,
    tls: MakeRustlsConnect,
    timeout: Duration,
    lock_wait: Duration,
}

impl Postgres {
    pub fn open(server: &ServerUrl, timeout: Duration) -> Result<Self> {
        let config = server.url.as_str().parse::<Config>();
        let mut config = config.map_err(|_| {
            anyhow!("the PostgreSQL URL has an unknown or malformed option after its ?")
        })?;
        config
            .ssl_mode(match server.tls {
                Tls::Off => SslMode::Disable,
                Tls::IfOffered => SslMode::Prefer,
                Tls::AuthorityOnly | Tls::Full => SslMode::Require,
            })
            .connect_timeout(crate::retry::connect_timeout())
            .keepalives_idle(Duration::from_secs(15))
            .tcp_user_timeout(Duration::from_secs(SILENCE_MAX_S));
        let tls = connector(server)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let connect = config.connect(tls.clone());
        let (client, connection) = wait(&runtime, timeout, connect, |cause, source| {
            server.cannot_connect("PostgreSQL", cause, source)
        })?;
        let mut postgres = Self {
            client: Some(client),
            connection: runtime.spawn(connection),
            runtime,
            tls,
            timeout,
            lock_wait: timeout,
        };
        let encoding = postgres.query("SELECT current_setting('server_encoding')", &[])?;
        ensure!(
            ["UTF8", "SQL_ASCII"]
                .iter()
                .any(|&name| encoding == [[name.into()]]),
            "this database's encoding cannot hold every id; use one made with ENCODING 'UTF8'"
        );
        Ok(postgres)
    }

    fn call<T>(&self, request: impl AsyncFnOnce(&Client) -> Outcome<T>) -> Result<T> {
        let reply = request(self.client.as_ref().expect("it is open"));
        wait(&self.runtime, self.timeout, reply, |cause, _| {
            format!("PostgreSQL: {cause}")
        })
    }

    fn send(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Record>> {
        let records = self.call(async |client| {
            let rows = client.query_typed(sql, &typed(parameters)).await?;
            let record = |row: &Row| (0..row.len()).map(|at| cell(row, at)).collect();
            rows.iter().map(record).collect()
        });
        // Outside a transaction it has no lock_timeout, and each new try would wait behind the last.
        if let (Err(error), Some(client)) = (&records, &self.client)
            && error.is::<Silence>()
        {
            let query = client.cancel_token();
            let cancel = query.cancel_query(self.tls.clone());
            let _ = wait(&self.runtime, CANCEL_TIMEOUT, cancel, |_, _| String::new());
        }
        records
    }
}

impl Drop for Postgres {
    /// Takes its leave, or the server would log a broken connection.
    fn drop(&mut self) {
        self.client = None;
        let leave =
            async { tokio::time::timeout(Duration::from_millis(100), &mut self.connection).await };
        let _ = self.runtime.block_on(leave);
    }
}

fn wait<T>(
    runtime: &Runtime,
    timeout: Duration,
    reply: impl Future<Output = Outcome<T>>,
    message: impl Fn(&str, Option<&(dyn Error + 'static)>) -> String,
) -> Result<T> {
    match runtime.block_on(async { tokio::time::timeout(timeout, reply).await }) {
        Ok(outcome) => outcome.map_err(|error| {
            fault(
                is_transient(&error),
                message(&describe(&error), error.source()),
            )
        }),
        Err(_) => Err(silence(message("timed out", None))),
    }
}

impl Driver for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect {
            name: "TEXT COLLATE \"C\"",
            text: "TEXT",
            // Most orders change once. With room beside the row, that touches no index.
            table_options: " WITH (fillfactor = 50)",
            // As a subquery it hides the sale's name from the planner. For a sale that is newer than
            // the statistics it would expect no rows, take any index, and read the whole sale for each key.
            parameter: "(SELECT $1::text)",
            list_columns: "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1)",
            list_indexes: "SELECT relname::text FROM pg_index JOIN pg_class ON oid = indexrelid \
                WHERE indrelid = to_regclass($1)",
            allow_null: "ALTER COLUMN placed_at DROP NOT NULL",
            begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            for_update: "FOR UPDATE",
            keep_existing: "ON CONFLICT DO NOTHING",
            mark: |number| format!("${number}"),
            time_of_ms: "to_timestamp(?::int8 / 1000.0)",
        }
    }

    fn begin_write(&mut self) -> Result<()> {
        // The server gives up on a lock when the tool does, or its waiters would pile up.
        self.run(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL application_name = 'seckill'; \
             SET LOCAL lock_timeout = '{}s'; \
             SET LOCAL idle_in_transaction_session_timeout = '{SILENCE_MAX_S}s'",
            self.lock_wait.as_secs()
        ))
    }

    fn begin_schema(&mut self) -> Result<()> {
        self.begin_write()?;
        // The lock's number spells "seckill".
        self.run("SELECT pg_advisory_xact_lock(32481099999964268)")
    }

    fn shorten_lock_wait(&mut self) -> Result<()> {
        self.lock_wait = Duration::from_secs(1);
        Ok(())
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.call(async |client| client.batch_execute(sql).await)
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64> {
        let parameters: Vec<_> = parameters.iter().map(scalar).collect();
        self.call(async |client| client.execute_typed(sql, &typed(&parameters)).await)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Record>> {
        self.send(sql, &parameters.iter().map(scalar).collect::<Vec<_>>())
    }

    fn upsert(&mut self, table: &Table, records: &[Record]) -> Result<()> {
        let column = |(at, &(_, kind))| {
            array(
                kind,
                records
                    .iter()
                    .map(|record: &Record| -> &Cell { &record[at] }),
            )
        };
        let columns: Vec<_> = table.columns.iter().enumerate().map(column).collect();
        let marks = (1..=columns.len()).map(|number| format!("${number}"));
        let marks = marks.collect::<Vec<_>>().join(", ");
        let sql = format!(
            "INSERT INTO {} ({}) SELECT * FROM unnest({marks}) {}",
            table.name,
            table.column_list(),
            table.on_conflict()
        );
        self.send(&sql, &columns).map(drop)
    }

    fn check(&mut self, sql: &str, parameters: usize) -> Result<()> {
        let nulls = Vec::from_iter((0..parameters).map(|_| (&Cell::Null as _, Type::UNKNOWN)));
        let plan = format!("EXPLAIN {sql}");
        self.call(async |client| client.query_typed(&plan, &nulls).await.map(drop))
    }

    fn execute_all(&mut self, calls: &[Call]) -> Vec<Result<u64>> {
        until_error(calls.chunks(PIPELINE).flat_map(|calls| {
            // Each is sent when it is first polled, which is in order.
            let counts = self.call(async |client| {
                let execute = async |&(sql, cells): &Call| {
                    let cells = Vec::from_iter(cells.iter().map(|&it| (it as _, Type::UNKNOWN)));
                    let count = client.execute_typed(sql, &cells).await;
                    count.map_err(|it| {
                        fault(is_transient(&it), format!("PostgreSQL: {}", describe(&it)))
                    })
                };
                Ok(join_all(calls.iter().map(execute)).await)
            });
            counts.unwrap_or_else(|error| vec![Err(error)])
        }))
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.run("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
    }

    fn look_up(&mut self, lookup: &Lookup) -> Result<Vec<Record>> {
        let Lookup {
            table,
            column,
            condition,
            keys,
            ..
        } = lookup;
        let (name, columns) = (table.name, table.column_list());
        // OFFSET 0 keeps the planner from turning the search for each key into one scan.
        let sql = format!(
            "SELECT found.* FROM unnest($2) AS wanted(key), LATERAL \
             (SELECT {columns} FROM {name} WHERE sale = (SELECT $1::text) AND {column} = wanted.key OFFSET 0) AS found \
             WHERE {condition}"
        );
        let kind = if matches!(keys[0], Cell::Int(_)) {
            Kind::Int
        } else {
            Kind::Text
        };
        self.send(
            &sql,
            &[scalar(&lookup.sale.into()), array(kind, keys.iter())],
        )
    }
}

/// As text, which the server reads as a value of any type.
impl ToSql for Cell {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Int(number) => out.extend_from_slice(number.to_string().as_bytes()),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn typed<'a>(parameters: &'a [Parameter]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    let borrow = |(value, kind): &'a Parameter| (value.as_ref() as _, kind.clone());
    parameters.iter().map(borrow).collect()
}

fn scalar(cell: &Cell) -> Parameter<'_> {
    match cell {
        Cell::Int(number) => (Box::new(number), Type::INT8),
        Cell::Text(text) => (Box::new(text), Type::TEXT),
        Cell::Null => (Box::new(None::<&str>), Type::TEXT),
    }
}

fn array<'a>(kind: Kind, cells: impl Iterator<Item = &'a Cell>) -> Parameter<'a> {
    let int = |cell: &Cell| {
        if let Cell::Int(number) = cell {
            Some(*number)
        } else {
            None
        }
    };
    let text = |cell: &'a Cell| {
        if let Cell::Text(text) = cell {
            Some(text)
        } else {
            None
        }
    };
    match kind {
        Kind::Int => (
            Box::new(cells.map(int).collect::<Vec<_>>()),
            Type::INT8_ARRAY,
        ),
        Kind::Text => (
            Box::new(cells.map(text).collect::<Vec<_>>()),
            Type::TEXT_ARRAY,
        ),
    }
}

fn cell(row: &Row, at: usize) -> Outcome<Cell> {
    if *row.columns()[at].type_() == Type::INT8 {
        row.try_get::<_, Option<i64>>(at).map(Cell::from)
    } else {
        row.try_get::<_, Option<String>>(at).map(Cell::from)
    }
}

fn is_transient(error: &tokio_postgres::Error) -> bool {
    match error.code() {
        // The link or a pooler, a read-only standby, two timeouts, a deadlock, resources, a lock,
        // a shutdown, the disk.
        Some(state) => [
            "08", "25006", "25P03", "25P04", "40", "53", "55P03", "57", "58030",
        ]
        .iter()
        .any(|class| state.code().starts_with(class)),
        None => {
            error.is_closed()
                || error
                    .source()
                    .is_none_or(|cause| cause.is::<std::io::Error>())
        }
    }
}

fn describe(error: &tokio_postgres::Error) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
