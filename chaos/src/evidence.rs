//! All that a server will say about one sale.

use serde_json::Value;
use testkit::Server;

use crate::reader::Transcript;
use crate::{Sale, details, number, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub sale: Sale,
    pub info: Value,
    pub items: Vec<Value>,
    pub quotas: Vec<Value>,
    /// Oldest first.
    pub orders: Vec<Value>,
    /// The numbers of the orders that `SCAN` gives.
    pub scanned: Vec<Value>,
    /// From the first, trimmed or not.
    pub events: Vec<Value>,
    /// The log as a reader pieced it together while the sale ran, with nil for what it was told
    /// had been trimmed.
    pub followed: Option<Vec<Value>>,
    /// Events that the reader saw before it was told `DIVERGED`.
    pub retracted: Vec<Value>,
}

impl Evidence {
    /// The sale must be at rest, since this takes many commands. The events that it has trimmed
    /// come from `archived`.
    pub fn collect(server: &Server, sale: Sale, archived: &[Value]) -> Self {
        let mut client = server.client();
        let mut read = |command: &str, rest: &str| {
            details(client.ok(&format!(
                "SECKILL.{command} {} {rest} FORMAT JSON",
                sale.key
            )))
        };
        let list = |page: Value| match page {
            Value::Array(list) => list,
            other => panic!("{} gave {other} for a list", sale.key),
        };
        let (info, quotas) = (read("INFO", ""), list(read("QUOTAS", "")));
        let [items, mut orders] = ["ITEMS", "ORDERS"].map(|command| {
            let mut all = Vec::new();
            loop {
                let page = list(read(command, &format!("OFFSET {} COUNT 1000", all.len())));
                if page.is_empty() {
                    return all;
                }
                all.extend(page);
            }
        });
        orders.reverse();

        let (mut scanned, mut cursor) = (Vec::new(), "0".to_owned());
        loop {
            let mut page = read("SCAN", &cursor);
            let found = list(page["orders"].take());
            scanned.extend(found.iter().map(|order| order["number"].clone()));
            cursor = text(&page["cursor"]).to_owned();
            if cursor == "0" {
                break;
            }
        }

        let mut log = Transcript::new(sale);
        log.read_to_end(server.port());
        let trimmed = number(&info["trimmed"]) as usize;
        assert!(
            trimmed <= archived.len(),
            "{} was trimmed too far",
            sale.key
        );
        log.events[..trimmed].clone_from_slice(&archived[..trimmed]);
        Self {
            sale,
            info,
            items,
            quotas,
            orders,
            scanned,
            events: log.events,
            followed: None,
            retracted: Vec::new(),
        }
    }

    pub fn trimmed(&self) -> usize {
        number(&self.info["trimmed"]) as usize
    }
}
