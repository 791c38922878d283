//! The commands that a plan comes to, and the wait for a part's replicas.

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, FromRedisValue, Value};

use super::plan::Transfer;
use crate::sale::Sale;

const WAIT_MS: u64 = 500;

pub struct Step {
    pub part: usize,
    name: &'static str,
    arguments: Vec<String>,
}

impl Step {
    pub fn give(item: Option<&str>, it: &Transfer) -> Self {
        let arguments = vec![it.to.to_string(), it.sum.to_string()];
        Self::new(it.from, "SECKILL.GIVE", arguments, item)
    }

    pub fn take(item: Option<&str>, it: &Transfer) -> Self {
        let arguments = vec![it.from.to_string(), it.sum.to_string()];
        Self::new(it.to, "SECKILL.TAKE", arguments, item)
    }

    /// A `YES` holds only at the version that was looked at: the part may have given since.
    pub fn alone(item: Option<&str>, part: usize, yes_at: Option<i64>) -> Self {
        let arguments = match yes_at {
            Some(version) => vec!["YES".into(), "IFVERSION".into(), version.to_string()],
            None => vec!["NO".into()],
        };
        Self::new(part, "SECKILL.ALONE", arguments, item)
    }

    fn new(
        part: usize,
        name: &'static str,
        mut arguments: Vec<String>,
        item: Option<&str>,
    ) -> Self {
        arguments.extend(item.iter().flat_map(|&item| ["ITEM".into(), item.into()]));
        Self {
            part,
            name,
            arguments,
        }
    }
}

/// Whether each step was done. It is an error unless `replicas` have them, or all that are connected.
pub fn send(sale: &mut Sale, steps: &[Step], replicas: Option<u16>) -> Result<Vec<bool>> {
    let replicas = match replicas {
        Some(replicas) => replicas.into(),
        None => connected(sale).context("without --replicas N, it needs ROLE")?,
    };
    let command = |step: &Step| sale.command(step.name).arg(&step.arguments).clone();
    let mut commands: Vec<_> = steps.iter().map(command).collect();
    let wait = redis::cmd("WAIT").arg(replicas).arg(WAIT_MS).clone();
    let expect_all = |answered: usize| {
        ensure!(
            answered >= replicas,
            "{answered} of {replicas} replicas answered"
        );
        Ok(())
    };
    if replicas > 0 {
        // Asked first too, or units would leave a part whose replicas are away, and be stuck.
        expect_all(ask_primary(sale, wait.clone())?)?;
        commands.push(wait);
    }
    let mut replies = sale.link.pipeline(&commands)?;
    if let Some(answered) = replies.split_off(steps.len()).pop() {
        expect_all(sale.link.read(answered)?)?;
    }
    let is_done = |reply| match sale.link.read::<String>(reply)?.as_str() {
        "OK" => Ok(true),
        // The part has changed since the look, and the next round plans anew.
        "NOT_ENOUGH" | "CONFLICT" => Ok(false),
        other => bail!("it answered {other}"),
    };
    replies.into_iter().map(is_done).collect()
}

fn connected(sale: &mut Sale) -> Result<usize> {
    match ask_primary::<Vec<Value>>(sale, redis::cmd("ROLE"))?.get(2) {
        Some(Value::Array(replicas)) => Ok(replicas.len()),
        _ => bail!("its node is no primary"),
    }
}

/// A command without a key reaches the part's node behind one with its key.
fn ask_primary<T: FromRedisValue>(sale: &mut Sale, command: Cmd) -> Result<T> {
    let commands = [sale.command("EXISTS"), command];
    let mut replies = sale.link.pipeline(&commands)?;
    sale.link.read::<()>(replies.remove(0))?;
    sale.link.read(replies.remove(0))
}
