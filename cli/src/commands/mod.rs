//! The subcommands: each has its arguments, its calls and its output.

mod access;
mod audit;
pub mod balance;
mod config;
mod draw;
mod export;
mod import;
mod list;
mod load;
mod relay;
mod restore;
mod sync;
mod watch;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use crate::redis::link::Link;
use crate::redis::sale::Sale;
use crate::terminal::{self, Verdict};
use crate::{retry, sheet};

/// Loads and watches a seckill sale, and lands its orders in SQL exactly once.
///
/// Exits with 0 when all is well, 1 when it has listed something that needs attention, and 2 on an error.
#[derive(Parser)]
#[command(name = "seckill", version)]
struct Arguments {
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
    /// How long Redis or the database may take over one request
    #[arg(
        long,
        global = true,
        value_name = "SECONDS",
        default_value_t = retry::DEFAULT_TIMEOUT_S,
        value_parser = clap::value_parser!(u64).range(1..=86_400)
    )]
    timeout: u64,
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
    /// Change rules on every part of a sale
    Config(config::Options),
    /// List the sales
    List(list::Options),
    /// Show a sale's stock, rate of orders and latest events, live
    Watch {
        /// The sale
        key: String,
    },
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
    retry::set_timeout(arguments.timeout);
    let open = |key: String| {
        refuse_url("KEY", &key)?;
        Link::connect(&url).map(|link| Sale { link, key })
    };
    match command {
        Command::Sync(options) => {
            return sync::run(&mut open(options.follow.key.clone())?, &options);
        }
        Command::Audit(options) => return audit::run(open(options.key.clone())?, &options),
        Command::Balance(options) => {
            return balance::run(open(options.name.clone())?.link, &options);
        }
        Command::Config(options) => {
            return config::run(&open(options.name.clone())?.link, &options);
        }
        Command::Restore(options) => {
            return restore::run(&mut open(options.key.clone())?, &options);
        }
        Command::Relay(options) => {
            refuse_url("STREAM", &options.stream)?;
            relay::run(&mut open(options.follow.key.clone())?, &options)?;
        }
        Command::Load(options) => load::run(&mut open(options.key.clone())?, &options)?,
        Command::Import(options) => return import::run(&mut open(options.key.clone())?, &options),
        Command::Access(options) => access::run(&mut open(options.key.clone())?, &options)?,
        Command::Draw(options) => draw::run(&mut open(options.key.clone())?, &options)?,
        Command::Export { key, format, bom } => export::run(&mut open(key)?, format, bom)?,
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
