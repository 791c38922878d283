//! All that a server will say about one sale.

use serde_json::Value;
use testkit::Server;

use crate::reader::Transcript;
use crate::{Sale, details};

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub sale: Sale,
    pub info: Value,
    pub items: Vec<Value>,
    /// Oldest first.
    pub orders: Vec<Value>,
    pub events: Vec<Value>,
    /// The log as a reader pieced it together while the sale ran.
    pub followed: Option<Vec<Value>>,
}

impl Evidence {
    /// The sale must be at rest, since this takes many commands.
    pub fn collect(server: &Server, sale: Sale) -> Self {
        let mut client = server.client();
        let info = client.ok(&format!("SECKILL.INFO {}", sale.key));
        let mut list = |command: &str| {
            let mut all = Vec::new();
            loop {
                let page = format!(
                    "SECKILL.{command} {} OFFSET {} COUNT 1000 FORMAT JSON",
                    sale.key,
                    all.len()
                );
                match details(client.ok(&page)) {
                    Value::Array(page) if page.is_empty() => return all,
                    Value::Array(page) => all.extend(page),
                    other => panic!("{command} on {} gave {other}", sale.key),
                }
            }
        };
        let (items, mut orders) = (list("ITEMS"), list("ORDERS"));
        orders.reverse();
        let mut log = Transcript::new(sale);
        log.read_to_end(server.port());
        Self {
            sale,
            info,
            items,
            orders,
            events: log.events,
            followed: None,
        }
    }
}
