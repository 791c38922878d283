//! The sales that a command is for: one in one piece, one in parts, or all that match a glob.

use anyhow::{Context, Error, Result, ensure};

use crate::redis::link::{Link, Node};
use crate::redis::model::Info;
use crate::redis::parts::{self, Whole};
use crate::redis::sale::Sale;
use crate::redis::scan::{self, Found};
use crate::retry::Transient;
use crate::terminal::{Verdict, count, say, tell};

/// No part of a sale holds up another.
const THREADS_MAX: usize = parts::PARTS_MAX as usize;

#[derive(clap::Args)]
pub struct Selection {
    /// The sale. For one in parts, their common name
    pub key: String,
    /// Take KEY as a glob, such as 'sale:*'. A sale in parts is taken whole if its name or a part matches
    #[arg(long = "match")]
    pub is_glob: bool,
}

/// A sale's name and keys.
pub struct Target {
    pub name: String,
    pub keys: Vec<String>,
}

/// What could not be done. One failure stops no other work.
#[derive(Default)]
pub struct Failures {
    errors: Vec<(String, Error)>,
    has_success: bool,
}

impl Selection {
    pub fn find(&self, sale: &mut Sale) -> Result<(Vec<Target>, Failures)> {
        let (glob, mut failures) = (&self.key, Failures::default());
        if !self.is_glob {
            let (name, keys) = (self.key.clone(), parts::keys_for(sale)?);
            ensure!(
                !name.contains('*') || keys.len() > 1 || sale.try_info()?.is_some(),
                "no such sale: {name:?}. To take it as a glob, add --match"
            );
            return Ok((vec![Target { name, keys }], failures));
        }
        let (link, mut found) = (&mut sale.link, Vec::new());
        link.expect_module()?;
        for node in link.primaries()? {
            match search(link, &node, glob) {
                Ok(sales) => found.extend(sales),
                Err(error) => failures.errors.push((link.place(&node), error)),
            }
        }
        let target = |Whole { name, keys, .. }| Target { name, keys };
        let targets = Vec::from_iter(scan::wholes(found)?.into_iter().map(target));
        ensure!(
            targets.len() + failures.errors.len() > 0,
            "no sale matches {glob:?}. `seckill list` shows the sales"
        );
        Ok((targets, failures))
    }
}

fn search(link: &mut Link, node: &Node, glob: &str) -> Result<Vec<Found>> {
    let keys = scan::keys_on(link, node, glob)?;
    let (mut found, forbidden) = scan::read(link, &keys)?;
    if forbidden > 0 {
        let sales = count(forbidden, "sale");
        tell(&format!(
            "seckill: note: leaving out {sales} that this login may not read"
        ));
    }
    found.extend(scan::first_parts(link, node, glob)?);
    Ok(found)
}

impl Target {
    /// Refuses a key that is no sale, or only has the name of a part.
    pub fn info(&self, sale: &mut Sale) -> Result<Info> {
        match self.keys.len() {
            1 => sale.info(),
            count => parts::expect(&sale.key.clone(), count, sale.try_info()?)
                .with_context(|| format!("{:?} lacks a part", self.name)),
        }
    }
}

/// Runs a job on each of these keys of these sales, many at once. The results keep their order.
pub fn at_once<T: Send>(
    link: &Link,
    keys: &[(&Target, &String)],
    job: impl Fn(&Target, &mut Sale) -> T + Sync,
) -> Vec<T> {
    let work = |mut sale: Sale, share: &[(&Target, &String)]| {
        Vec::from_iter(share.iter().map(|&(target, key)| {
            sale.key.clone_from(key);
            job(target, &mut sale)
        }))
    };
    std::thread::scope(|scope| {
        let shares = keys.chunks(keys.len().div_ceil(THREADS_MAX).max(1));
        let threads = Vec::from_iter(shares.map(|share| {
            let (link, key) = (link.another(None), String::new());
            scope.spawn(move || work(Sale { link, key }, share))
        }));
        let ended = threads.into_iter().map(|thread| thread.join());
        ended
            .flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Failures {
    pub fn note<T>(&mut self, key: &str, result: Result<T>) -> Option<T> {
        self.has_success |= result.is_ok();
        result
            .map_err(|error| self.errors.push((key.into(), error)))
            .ok()
    }

    /// It is an error if nothing was done and the same run would fail again.
    pub fn report(mut self, advice: &str) -> Result<Verdict> {
        if self.errors.is_empty() {
            return Ok(Verdict::Good);
        }
        if !self.has_success && !self.errors.iter().any(|(_, error)| error.is::<Transient>()) {
            return Err(self.errors.swap_remove(0).1);
        }
        for (key, error) in &self.errors {
            say!("failed: {key:?}: {error:#}")?;
        }
        say!("{}. {advice}", count(self.errors.len(), "failure"))?;
        Ok(Verdict::NeedsAttention)
    }
}

/// Explains the answers that `CONFIG` and `STOCK.ADD` share.
pub fn expect_ok(sale: &Sale, answer: &str) -> Result<()> {
    ensure!(answer != "NO_SALE", sale.missing());
    ensure!(
        answer != "NO_ITEM",
        "NO_ITEM: name one of the items of {:?}. `seckill watch` shows them",
        sale.key
    );
    ensure!(answer == "OK", "{:?} answered {answer}", sale.key);
    Ok(())
}
