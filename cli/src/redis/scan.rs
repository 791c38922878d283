//! Finds the sales whose keys match a glob.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use redis::Cmd;

use crate::redis::link::{Link, Node, is_forbidden_key};
use crate::redis::model::Info;
use crate::redis::parts::{self, Whole};
use crate::redis::sale::parse;
use crate::terminal::{count, tell};

const SCAN_KEYS: usize = 1000;
const PIPELINE_KEYS: usize = 100;
/// In the key of a sale that `restore` is still building.
pub const DRAFT: &str = "restoring-";

/// A sale's key, which may be any bytes, and its `INFO` as JSON.
pub type Found = (Vec<u8>, String);

/// One `SCAN` of a node: the next cursor, 0 at the end, and some keys.
pub fn page(link: &mut Link, node: &Node, glob: &str, cursor: u64) -> Result<(u64, Vec<Vec<u8>>)> {
    let mut scan = redis::cmd("SCAN");
    scan.arg(cursor).arg("MATCH").arg(glob);
    link.query_at(
        node,
        scan.arg("COUNT")
            .arg(SCAN_KEYS)
            .arg("TYPE")
            .arg("seckill-s"),
    )
}

pub fn keys_on(link: &mut Link, node: &Node, glob: &str) -> Result<Vec<Vec<u8>>> {
    let (mut keys, mut cursor) = (BTreeSet::new(), 0);
    loop {
        let found;
        (cursor, found) = page(link, node, glob, cursor)?;
        keys.extend(found);
        if cursor == 0 {
            return Ok(keys.into_iter().collect());
        }
    }
}

/// The sales under these keys of one node, and the number of those that the login may not read.
pub fn read(link: &mut Link, keys: &[Vec<u8>]) -> Result<(Vec<Found>, usize)> {
    let (mut sales, mut forbidden) = (Vec::new(), 0);
    for keys in keys.chunks(PIPELINE_KEYS) {
        let commands = Vec::from_iter(keys.iter().map(|key| info(key)));
        for (key, reply) in keys.iter().zip(link.pipeline(&commands)?) {
            // A pipeline follows only a few redirections.
            match link.read(reply).or_else(|_| link.try_query(&info(key))) {
                Ok(Some(json)) => sales.push((key.clone(), json)),
                // It has gone since the scan.
                Ok(None) => {}
                // SCAN also names the keys outside a login's patterns.
                Err(error) if is_forbidden_key(&error) => forbidden += 1,
                Err(error) => return Err(link.explain(&error)),
            }
        }
    }
    Ok((sales, forbidden))
}

/// The first part of each split sale whose name matches. That name is no key, so `SCAN` misses it.
pub fn first_parts(link: &mut Link, node: &Node, glob: &str) -> Result<Vec<Found>> {
    let keys = keys_on(link, node, &parts::key(glob, 0))?;
    let mut found = read(link, &keys)?.0;
    found.retain(|(_, json)| parse::<Info>(json).is_ok_and(|info| info.rules.part == Some(0)));
    Ok(found)
}

/// The sales that [`followable`] keeps, each once and with its parts as one.
pub fn wholes(found: Vec<Found>) -> Result<Vec<Whole>> {
    let mut infos = BTreeMap::new();
    for (key, json) in found {
        if let Some(key) = followable(key) {
            infos.insert(key, parse(&json)?);
        }
    }
    Ok(parts::join(infos))
}

/// The sales on every primary that the login may read, by key. `None` in place of none at all if
/// there are others, which it may not.
pub fn describe(link: &mut Link, glob: &str) -> Result<Option<Vec<Found>>> {
    // A server without the module has no sales either, and deserves another message.
    link.expect_module()?;
    let (mut sales, mut forbidden) = (Vec::new(), 0);
    for node in link.primaries()? {
        let keys = keys_on(link, &node, glob)?;
        let (found, closed) = read(link, &keys)?;
        sales.extend(found);
        forbidden += closed;
    }
    sales.sort();
    sales.dedup_by(|one, other| one.0 == other.0);
    if forbidden > 0 {
        let sales = count(forbidden, "sale");
        tell(&format!(
            "seckill: note: not listing {sales} that this login may not read"
        ));
    }
    Ok((forbidden == 0 || !sales.is_empty()).then_some(sales))
}

/// The keys that `--match` stands for at this moment, in order.
pub fn matching(link: &mut Link, glob: &str) -> Result<Vec<String>> {
    let sales = describe(link, glob)?.into_iter().flatten();
    Ok(sales.filter_map(|(key, _)| followable(key)).collect())
}

/// Leaves out drafts, and keys that are no text.
pub fn followable(key: Vec<u8>) -> Option<String> {
    let is_draft = |key: &String| {
        let marks = key
            .split(':')
            .filter_map(|word| word.strip_prefix(DRAFT)?.get(..8));
        marks
            .into_iter()
            .any(|mark| u32::from_str_radix(mark, 16).is_ok())
    };
    String::from_utf8(key).ok().filter(|key| !is_draft(key))
}

fn info(key: &[u8]) -> Cmd {
    let mut command = redis::cmd("SECKILL.INFO");
    command.arg(key).arg("FORMAT").arg("JSON");
    command
}
