//! What the last load gave each item. Where the file still says that and the sale does not, someone
//! has changed the sale since.

use std::collections::HashMap;

use anyhow::Result;

use super::Target;
use super::entries::Entry;
use crate::redis::link::{Link, key_beside};
use crate::redis::model::arguments::or_none;

const BATCH_MAX: usize = 1000;

/// For each item, its cells as [`word`] gives them, with spaces between.
#[derive(Default)]
pub struct LastLoad(HashMap<String, String>);

fn key(targets: &[Target]) -> String {
    key_beside(&targets[0].key, "seckill-loaded")
}

fn word(column: &str, value: Option<i64>) -> String {
    format!("{column}={}", or_none(value))
}

impl LastLoad {
    /// A sale that is deleted leaves its record behind, so only the items that exist count.
    pub fn read(link: &mut Link, targets: &[Target]) -> Result<Self> {
        let is_everywhere = |item: &&String| targets.iter().all(|it| it.items.contains_key(*item));
        let items = Vec::from_iter(targets[0].items.keys().filter(is_everywhere));
        let mut last = HashMap::new();
        for items in items.chunks(BATCH_MAX) {
            let all: Vec<Option<String>> =
                link.query(redis::cmd("HMGET").arg((key(targets), items)))?;
            let pairs = items.iter().zip(all);
            last.extend(pairs.filter_map(|(item, words)| Some((item.to_string(), words?))));
        }
        Ok(Self(last))
    }

    pub fn gave(&self, item: &str, column: &str, value: Option<i64>) -> bool {
        let words = self.0.get(item);
        words.is_some_and(|words| words.split(' ').any(|it| it == word(column, value)))
    }

    pub fn write(link: &mut Link, targets: &[Target], entries: &[Entry]) -> Result<()> {
        for entries in entries.chunks(BATCH_MAX) {
            let mut command = redis::cmd("HSET");
            command.arg(key(targets));
            for entry in entries {
                let cells = entry.cells.iter().map(|&(rule, value)| word(rule, value));
                let words = Vec::from_iter(cells.chain([word("total", Some(entry.total))]));
                command.arg((&entry.item, words.join(" ")));
            }
            link.write::<()>(&command)?;
        }
        Ok(())
    }
}
