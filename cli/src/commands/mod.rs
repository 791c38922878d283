//! The subcommands: each has its arguments, its calls and its output.

mod access;
mod add;
mod audit;
pub mod balance;
mod config;
mod draw;
mod export;
mod import;
mod list;
mod load;
mod metrics;
mod orders;
mod relay;
mod restore;
mod selection;
mod sync;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use crate::redis::link::Link;
use crate::redis::parts;
use crate::redis::sale::Sale;
use crate::terminal::{self, Verdict};
use crate::{retry, sheet};

const CONNECTING: &str = "\
Redis URLs:
  unix:///PATH                       a socket
  HOST:PORT,HOST:PORT                several nodes of a cluster, to outlive the loss of one
  redis+sentinel://.../SERVICE/DB    USER:PASSWORD@ is the primary's login. The sentinels' is
                                     ?sentinel_username=...&sentinel_password=...
  rediss://...?cacert=FILE           TLS with a private authority. For a client certificate, add
                                     &cert=FILE&key=FILE

Database URLs:
  ?sslmode=prefer                    the default: TLS if it is offered, without checking who answers
  ?sslmode=verify-full               checks the certificate and its host name, as require and verify-ca
                                     do too. For a private authority, add &sslrootcert=FILE
  ?sslmode=verify-ca-only            with sslrootcert, checks only the authority, as the certificate
                                     that MySQL makes for itself needs. With MySQL any public authority
                                     passes too, so keep this to a private network
  ?sslmode=disable                   no TLS
  For PostgreSQL, PGSSLMODE and PGSSLROOTCERT stand in for what the URL leaves out. PgBouncer may be in
  any mode but statement. With MySQL, max_allowed_packet must hold your largest order.

In a password, write / ? # % @ as %2F %3F %23 %25 %40.
A key is UTF-8 without ://, and at most 256 bytes to go into SQL, which knows a sale by its key alone.
In a cluster, braces in the name of a sale or a stream must form a hash tag.";

/// Loads and watches a seckill sale, and lands its orders in SQL exactly once.
///
/// Exits with 0 when all is well, 1 when it has listed something that needs attention, and 2 on an error.
#[derive(Parser)]
#[command(name = "seckill", version, after_long_help = CONNECTING)]
pub struct Arguments {
    /// Redis: redis://[USER:PASSWORD@]HOST:PORT[/DB] for a server or a cluster,
    /// redis+sentinel://HOST:PORT[,HOST:PORT]/SERVICE, or either with rediss for TLS
    #[arg(
        long,
        global = true,
        env = "REDIS_URL",
        hide_env_values = true,
        default_value = "redis://127.0.0.1:6379"
    )]
    url: String,
    /// How long Redis or the database may take over one request [default: 30, and 2 for metrics]
    #[arg(
        long,
        global = true,
        value_name = "SECONDS",
        value_parser = clap::value_parser!(u64).range(1..=86_400)
    )]
    timeout: Option<u64>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Follow a sale's orders into a SQL database, each exactly once
    Sync(sync::Options),
    /// Check a sale's counters, and a database, against its log
    Audit(audit::Options),
    /// Put back the orders, or the whole sale, that a database has and Redis lost
    Restore(restore::Options),
    /// Copy a sale's events into a Redis Stream, once each and in order
    Relay(relay::Options),
    /// Set a sale's items from CSV or .xlsx: item, total and, if wanted, limit, start, end. Or add its units: unit and, if wanted, item, and row or secret
    Load(load::Options),
    /// Record existing orders from CSV or .xlsx: user_id, state and, if wanted, order_id, item, qty, expires_at, data, payment_id
    Import(import::Options),
    /// Invite or ban the users in the column user_id of a CSV or .xlsx file
    Access(access::Options),
    /// Print the entrants of a sale's draw, or draw
    Draw(draw::Options),
    /// Print a sale's orders, oldest first
    #[command(after_help = "Example:\n  seckill export sale:1111 --bom > orders.csv")]
    Export {
        /// The sale
        key: String,
        #[arg(long, value_enum, default_value = "csv")]
        format: sheet::Format,
        /// Start with a byte order mark, which Excel needs to read UTF-8
        #[arg(long)]
        bom: bool,
    },
    /// Move units between the parts of a sale, to where they are wanted
    Balance(balance::Options),
    /// Stop a sale from taking new orders
    #[command(after_help = "Examples:
  seckill pause tv
  seckill pause tv --item black
  seckill pause 'sale:*' --match")]
    Pause(config::Scope),
    /// Let a paused sale take orders again
    Resume(config::Resume),
    /// Add stock to a sale, or take some away
    Add(add::Options),
    /// Change a sale's rules
    Config(config::Options),
    /// Look orders and buyers up, or list invitations and bans
    Orders(orders::Options),
    /// List the sales
    List(list::Options),
    /// Show a sale's stock, rate of orders and latest events, live. In a pipe, print them once
    #[command(after_help = "Example:\n  seckill watch tv")]
    Watch {
        /// The sale
        key: String,
    },
    /// Serve the numbers of the servers, the sales and sync to Prometheus
    Metrics(metrics::Options),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:
  seckill completions bash > ~/.local/share/bash-completion/completions/seckill")]
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            terminal::tell(error.to_string().trim_end());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    match run(arguments) {
        Ok(Verdict::Good) => ExitCode::SUCCESS,
        Ok(Verdict::NeedsAttention) => ExitCode::from(1),
        // What a shell reports for any program whose reader, such as `head`, has had enough.
        Err(error) if is_closed_pipe(&error) => ExitCode::from(141),
        Err(error) => {
            terminal::tell(&format!("seckill: {error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run(arguments: Arguments) -> Result<Verdict> {
    let Arguments { url, command, .. } = arguments;
    retry::set_timeout(arguments.timeout.unwrap_or(match command {
        Command::Metrics(_) => metrics::DEFAULT_TIMEOUT_S,
        _ => retry::DEFAULT_TIMEOUT_S,
    }));
    let open = |key: String| {
        refuse_url("KEY", &key)?;
        Link::connect(&url).map(|link| Sale { link, key })
    };
    let open_one = |key: String| {
        let mut sale = open(key)?;
        let keys = parts::keys_for(&mut sale)?;
        ensure!(
            keys.len() == 1,
            "{:?} is a sale in parts, and this command takes one at a time, such as {:?}",
            sale.key,
            keys[0]
        );
        Ok(sale)
    };
    match command {
        Command::Sync(options) => {
            return sync::run(&mut open(options.follow.key.clone())?, &options);
        }
        Command::Audit(options) => return audit::run(open(options.key.clone())?, &options),
        Command::Balance(options) => {
            return balance::run(open(options.name.clone())?.link, &options);
        }
        Command::Pause(scope) => return config::pause(open(scope.sales.key.clone())?, &scope),
        Command::Resume(options) => {
            return config::resume(open(options.scope.sales.key.clone())?, &options);
        }
        Command::Config(options) => return config::run(open(options.sales.key.clone())?, &options),
        Command::Add(options) => return add::run(open(options.sales.key.clone())?, &options),
        Command::Orders(options) => return orders::run(open(options.sales.key.clone())?, &options),
        Command::Metrics(options) => metrics::run(Link::to(&url)?, &options)?,
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "seckill", &mut script);
            std::io::stdout().write_all(&script)?;
        }
        Command::Restore(options) => {
            return restore::run(&mut open(options.key.clone())?, &options);
        }
        Command::Relay(options) => {
            refuse_url("STREAM", &options.stream)?;
            relay::run(&mut open(options.follow.key.clone())?, &options)?;
        }
        Command::Load(options) => load::run(&mut open(options.key.clone())?, &options)?,
        Command::Import(options) => {
            return import::run(&mut open_one(options.key.clone())?, &options);
        }
        Command::Access(options) => access::run(&mut open(options.key.clone())?, &options)?,
        Command::Draw(options) => draw::run(&mut open(options.key.clone())?, &options)?,
        Command::Export { key, format, bom } => export::run(&mut open_one(key)?, format, bom)?,
        Command::List(options) => list::run(&mut Link::connect(&url)?, &options)?,
        Command::Watch { key } => watch::run(&mut open(key)?)?,
    }
    Ok(Verdict::Good)
}

/// As a key's name, its password would be printed, and stored for any client to see.
fn refuse_url(argument: &str, key: &str) -> Result<()> {
    ensure!(
        !key.contains("://"),
        "{argument} takes the name of a Redis key, but got a URL. Name Redis with --url; \
         a stream is on the same Redis as its sale"
    );
    Ok(())
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<std::io::Error>();
    error.is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
