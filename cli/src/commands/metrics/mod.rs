//! `seckill metrics`: reads Redis and the database for each request of Prometheus.

mod page;
mod sales;
mod servers;

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Response, Server};

use crate::redis::link::Link;
use crate::redis::sale::Sale;
use crate::redis::scan;
use crate::retry::Outage;
use crate::sql::URL_HELP;
use crate::terminal::say;
use page::Page;
use servers::Servers;

/// Prometheus waits ten seconds, and must get the other numbers though a server and the database hang.
pub const DEFAULT_TIMEOUT_S: u64 = 2;
const CONTENT_TYPE: &str =
    "Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(clap::Args)]
#[command(after_help = "Example:
  seckill metrics --match 'sale:*' --database sqlite:orders.db")]
pub struct Options {
    /// Where to serve /metrics. It has no login and no TLS
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:9788")]
    listen: SocketAddr,
    /// Only the sales whose keys match. The key of a part ends in its number
    #[arg(long = "match", value_name = "GLOB", default_value = "*")]
    glob: String,
    #[arg(
        long,
        value_name = "URL",
        help = format!("The database of `seckill sync`, which is only read: {URL_HELP}"),
        env = "SECKILL_DATABASE_URL",
        hide_env_values = true
    )]
    database: Option<String>,
    /// The most series about sales and items. Items are left out first, and then sales that have ended
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_series: usize,
}

pub fn run(link: Link, options: &Options) -> Result<()> {
    let listen = options.listen;
    let server = Server::http(listen).map_err(|why| anyhow!("cannot listen on {listen}: {why}"))?;
    let content_type: Header = CONTENT_TYPE.parse().expect("the header is valid");
    let (mut servers, mut outage) = (Servers::default(), Outage::default());
    let key = String::new();
    let mut sale = Sale { link, key };
    let mut collect = || {
        let mut page = Page::default();
        let found = servers.report(&mut page, &mut sale.link, &options.glob);
        let wholes = page.unless_failed("Redis", scan::wholes(found));
        sales::report(&mut page, &mut sale, wholes.unwrap_or_default(), options);
        outage.tell(match page.faults.join("\n") {
            faults if faults.is_empty() => "seckill: all can be read".into(),
            faults => faults,
        });
        page.text()
    };
    // A wrong URL is told of now, and not at the first request.
    collect();
    say!("Serving http://{}/metrics", server.server_addr())?;
    loop {
        let request = server.recv()?;
        let response = match request.url().split('?').next() {
            Some("/metrics") => Response::from_data(collect()).with_header(content_type.clone()),
            _ => Response::from_string("Ask for /metrics.\n").with_status_code(404),
        };
        // It fails only if the client has gone.
        let _ = request.respond(response);
    }
}
