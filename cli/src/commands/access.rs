//! `seckill access`: invites or bans the users that a file lists.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::redis::parts;
use crate::redis::sale::Sale;
use crate::sheet::{self, Column, Sheet, Source};
use crate::terminal::{count, progress, say};

const COLUMNS: [Column; 1] = [Column::required("user_id user", "")];
const CALL_USERS: usize = 1000;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").required(true)))]
#[command(after_help = "Examples:
  seckill access tv members.csv --invite
  seckill access tv customers.xlsx --ban --column user_id=Email --only Status=blocked")]
pub struct Options {
    /// The sale
    pub key: String,
    #[command(flatten)]
    source: Source,
    /// Let them buy under the rule INVITED. It lifts no ban
    #[arg(long, group = "change")]
    invite: bool,
    /// Refuse them
    #[arg(long, group = "change")]
    ban: bool,
    /// Take back their invitations and bans
    #[arg(long, group = "change")]
    reset: bool,
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<()> {
    let sheet = Sheet::read(&options.source, &[&COLUMNS])?;
    let keys = parts::keys_for(sale)?;
    for key in &keys {
        sale.key.clone_from(key);
        sale.info()?;
    }
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    let mut faults = sheet.each_row(|row| {
        let user = row.need("user_id", sheet::id)?;
        lists
            .entry(parts::of_user(&keys, &user))
            .or_default()
            .push(user);
        Ok(())
    });
    faults.check()?;

    let (change, done) = match (options.invite, options.ban) {
        (true, _) => ("INVITE", "Invited"),
        (_, true) => ("BAN", "Banned"),
        _ => ("RESET", "Reset"),
    };
    let users: usize = lists.values().map(Vec::len).sum();
    let bar = progress("sending users", users as i64);
    for (key, list) in lists {
        for batch in list.chunks(CALL_USERS) {
            let mut command = redis::cmd("SECKILL.ACCESS");
            let answer: String = (sale.link.write(command.arg((key, change, batch))))
                .context("the list stopped part of the way, and is safe to send again")?;
            ensure!(
                answer == "OK",
                "{key:?} answered {answer}. For a sale in parts, give their common name"
            );
            bar.inc(batch.len() as u64);
        }
    }
    Ok(say!("{done} {}.", count(users, "user"))?)
}
