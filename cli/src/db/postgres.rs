use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use postgres::config::SslMode;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, NoTls};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::driver::{
    Access, CHECK_URL, Cell, Dialect, Driver, Kind, Lookup, Record, SILENCE_MAX_S, ServerUrl, Table,
};
use crate::retry::fault;

type Parameter<'a> = (Box<dyn ToSql + Sync + 'a>, Type);

pub struct Postgres(Client);

impl Postgres {
    pub fn open(server: &ServerUrl, access: Access) -> Result<Self> {
        let config = server.url.as_str().parse::<Config>();
        let mut config = config.map_err(|_| {
            anyhow!("the PostgreSQL URL has an unknown or malformed option after its ?")
        })?;
        config
            .application_name("seckill")
            .connect_timeout(Duration::from_secs(10))
            .keepalives_idle(Duration::from_secs(15))
            .tcp_user_timeout(Duration::from_secs(SILENCE_MAX_S));
        let client = if server.tls {
            config
                .ssl_mode(SslMode::Require)
                .connect(tls(server.root_certificate.as_deref())?)
        } else {
            config.connect(NoTls)
        };
        let mut postgres = Self(client.map_err(|error| {
            let (place, cause) = (server.place(), describe(&error));
            fault(
                may_pass(&error),
                format!("cannot connect to PostgreSQL at {place}: {cause}. {CHECK_URL}"),
            )
        })?);
        let encoding = postgres.query("SELECT current_setting('server_encoding')", &[])?;
        ensure!(
            ["UTF8", "SQL_ASCII"]
                .iter()
                .any(|&name| encoding == [[name.into()]]),
            "this database's encoding cannot hold every id; use one made with ENCODING 'UTF8'"
        );
        if access != Access::Read {
            postgres.run(&format!(
                "SET idle_in_transaction_session_timeout = '{SILENCE_MAX_S}s'"
            ))?;
        }
        Ok(postgres)
    }

    fn send(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Record>> {
        let typed: Vec<_> = parameters
            .iter()
            .map(|(value, kind)| (value.as_ref() as _, kind.clone()))
            .collect();
        let rows = self
            .0
            .query_typed(&numbered(sql), &typed)
            .map_err(explain)?;
        rows.iter()
            .map(|row| {
                (0..row.len())
                    .map(|at| cell(row, at).map_err(explain))
                    .collect()
            })
            .collect()
    }
}

impl Driver for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect {
            name: "TEXT COLLATE \"C\"",
            text: "TEXT",
            // Most orders change once. With room beside the row, that touches no index.
            table_options: " WITH (fillfactor = 50)",
            inline_indexes: false,
            find_schema: "SELECT 'found' WHERE to_regclass('seckill_schema') IS NOT NULL",
            // The lock's number spells "seckill".
            begin_schema: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(32481099999964268)",
            begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED",
            begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            for_update: "FOR UPDATE",
            keep_existing: "ON CONFLICT DO NOTHING",
        }
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.0.batch_execute(sql).map_err(explain)
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64> {
        let parameters: Vec<_> = parameters.iter().map(scalar).collect();
        let values: Vec<_> = parameters
            .iter()
            .map(|(value, _)| value.as_ref() as _)
            .collect();
        self.0.execute(&numbered(sql), &values).map_err(explain)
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
        let marks = vec!["?"; columns.len()].join(", ");
        let sql = format!(
            "INSERT INTO {} ({}) SELECT * FROM unnest({marks}) {}",
            table.name,
            table.column_list(),
            table.on_conflict()
        );
        self.send(&sql, &columns).map(drop)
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
            "SELECT found.* FROM unnest(?) AS wanted(key), LATERAL \
             (SELECT {columns} FROM {name} WHERE sale = ? AND {column} = wanted.key OFFSET 0) AS found \
             WHERE {condition}"
        );
        let kind = if matches!(keys[0], Cell::Int(_)) {
            Kind::Int
        } else {
            Kind::Text
        };
        self.send(
            &sql,
            &[array(kind, keys.iter()), scalar(&lookup.sale.into())],
        )
    }
}

fn tls(root_certificate: Option<&str>) -> Result<MakeRustlsConnect> {
    let Some(path) = root_certificate else {
        let system = MakeRustlsConnect::with_native_certs().map(|(connector, _)| connector);
        return system
            .map_err(|_| anyhow!("this system has no root certificates; give sslrootcert=FILE"));
    };
    let mut roots = rustls::RootCertStore::empty();
    for certificate in
        CertificateDer::pem_file_iter(path).with_context(|| format!("cannot read {path:?}"))?
    {
        roots.add(certificate?)?;
    }
    #[expect(
        deprecated,
        reason = "one provider for all drivers, and theirs is ring"
    )]
    let provider = rustls::crypto::ring::default_provider().into();
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(MakeRustlsConnect::new(config.with_no_client_auth()))
}

/// Numbers the parameters, and hides the sale's name from the planner. For a sale that is newer
/// than the statistics it would expect no rows, take any index, and read the whole sale for each key.
fn numbered(sql: &str) -> String {
    let sql = sql.replace("sale = ?", "sale = (SELECT ?::text)");
    let mut parts = sql.split('?');
    let first = parts.next().unwrap_or_default().to_owned();
    parts
        .zip(1..)
        .fold(first, |sql, (part, number)| format!("{sql}${number}{part}"))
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

fn cell(row: &postgres::Row, at: usize) -> Result<Cell, postgres::Error> {
    if *row.columns()[at].type_() == Type::INT8 {
        row.try_get::<_, Option<i64>>(at).map(Cell::from)
    } else {
        row.try_get::<_, Option<String>>(at).map(Cell::from)
    }
}

fn may_pass(error: &postgres::Error) -> bool {
    match error.code() {
        // The link, a read-only standby or a timeout, a deadlock, resources, a lock, a shutdown.
        Some(state) => ["08", "25", "40", "53", "55P03", "57"]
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

fn describe(error: &postgres::Error) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

fn explain(error: postgres::Error) -> anyhow::Error {
    fault(
        may_pass(&error),
        format!("PostgreSQL: {}", describe(&error)),
    )
}
