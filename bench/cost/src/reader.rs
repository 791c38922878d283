//! Stands in for a reader that has seen all of a sale's events. To read them would take longer than
//! what is measured, so it relies on the form of a cursor in a sale that has had one writer.

use testkit::Server;

use crate::meter::counter;

pub struct Reader<'a> {
    server: &'a Server,
    key: &'a str,
    epoch: String,
}

impl<'a> Reader<'a> {
    pub fn of(server: &'a Server, key: &'a str) -> Self {
        let page = server
            .client()
            .ok(&format!("SECKILL.EVENTS {key} 0 COUNT 1"));
        let cursor = page["cursor"]
            .as_str()
            .and_then(|text| text.split_once('-'));
        let epoch = cursor.expect("an epoch and a number").0.into();
        Self { server, key, epoch }
    }

    pub fn trim_all(&self) {
        let Self { server, key, epoch } = self;
        let events = counter(server, key, "events");
        let trim = format!("SECKILL.TRIM {key} {epoch}-{events} BEFORE 9000-01-01T00:00:00Z");
        let mut client = server.client();
        while client.call(&trim).expect("TRIM answers") == "MORE" {}
        assert_eq!(counter(server, key, "trimmed"), events);
    }
}
