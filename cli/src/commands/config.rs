//! `seckill config`, `pause` and `resume`: one `SECKILL.CONFIG` for each key of some sales.

use anyhow::{Result, ensure};

use super::selection::{Selection, at_once, expect_ok};
use crate::redis::model::{Info, arguments, item_label};
use crate::redis::parts;
use crate::redis::sale::Sale;
use crate::terminal::{Verdict, count, say, tell};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill config tv HOLD 15m LIMIT 2
  seckill config tv ITEM black LIMIT 1
  seckill config 'sale:*' --match END 2027-03-01T00:00:00+08:00")]
pub struct Options {
    #[command(flatten)]
    pub sales: Selection,
    /// What SECKILL.CONFIG takes after the key
    #[arg(required = true, value_name = "RULE")]
    rules: Vec<String>,
}

#[derive(clap::Args)]
pub struct Scope {
    #[command(flatten)]
    pub sales: Selection,
    /// Only this item, which has a pause of its own
    #[arg(long)]
    item: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill resume tv
  seckill resume tv --thaw")]
pub struct Resume {
    #[command(flatten)]
    pub scope: Scope,
    /// Lift a freeze too. Put lost orders back first, or their units are sold again
    #[arg(long, conflicts_with = "item")]
    thaw: bool,
}

pub fn run(sale: Sale, Options { sales, rules }: &Options) -> Result<Verdict> {
    // Every option of CONFIG takes one value.
    let mut names = rules.iter().step_by(2);
    ensure!(
        !names.any(|name| name.eq_ignore_ascii_case("IFVERSION")),
        "each key has a version of its own, and a resend would meet a later one, so leave IFVERSION out"
    );
    configure(sale, sales, |_, _| Ok(rules.clone()))
}

pub fn pause(sale: Sale, scope: &Scope) -> Result<Verdict> {
    configure(sale, &scope.sales, |sale, info| {
        // Such as one that has not been launched yet.
        if scope.sales.is_glob && scope.item.is_none() && info.rules.gate.paused != 0 {
            tell(&format!(
                "seckill: note: {:?} was paused already, and `resume --match` would open it too",
                sale.key
            ));
        }
        Ok(scope.paused("YES"))
    })
}

pub fn resume(sale: Sale, Resume { scope, thaw }: &Resume) -> Result<Verdict> {
    configure(sale, &scope.sales, |sale, info| {
        let mut rules = scope.paused("NO");
        // A freeze that comes after this look is not lifted, since nobody was told of it.
        if info.rules.frozen != 0 {
            let why = why_frozen(sale);
            say!("{:?} is frozen. {why}.", sale.key)?;
            ensure!(
                *thaw,
                "it stays frozen. Once `seckill restore` has put any lost orders back, resume the sale with --thaw"
            );
            rules.extend(["FROZEN", "NO"].map(String::from));
        }
        if scope.item.is_none() {
            tell_paused_items(sale, info);
        }
        Ok(rules)
    })
}

/// The sale's state will be open, though these sell nothing.
fn tell_paused_items(sale: &mut Sale, info: &Info) {
    if info.rules.part.is_some_and(|part| part > 0) {
        return;
    }
    let mut paused = sale.items().unwrap_or_default();
    paused.retain(|item| item.item.is_some() && item.gate.paused != 0);
    if let Some(first) = paused.first() {
        tell(&format!(
            "seckill: note: {:?} keeps {} paused, starting with {}. Resume each with --item",
            parts::whole_of(&sale.key, info).map_or(&*sale.key, |it| it.0),
            count(paused.len(), "item"),
            item_label(first.item.as_deref())
        ));
    }
}

impl Scope {
    fn paused(&self, value: &str) -> Vec<String> {
        let rules = arguments::item(&self.item).into_iter();
        let rules = rules.chain([("PAUSED", value)]);
        rules.flat_map(<[_; 2]>::from).map(String::from).collect()
    }
}

fn configure(
    mut sale: Sale,
    sales: &Selection,
    rules_for: impl Fn(&mut Sale, &Info) -> Result<Vec<String>> + Sync,
) -> Result<Verdict> {
    let (targets, mut failures) = sales.find(&mut sale)?;
    let keys = (targets.iter()).flat_map(|target| target.keys.iter().map(move |key| (target, key)));
    let results = at_once(&sale.link, &Vec::from_iter(keys), |target, sale| {
        let info = target.info(sale)?;
        let rules = rules_for(sale, &info)?;
        let answer: String = (sale.link).write(sale.command("SECKILL.CONFIG").arg(&rules))?;
        expect_ok(sale, &answer)?;
        Ok((rules, sale.info()?))
    });
    let mut results = results.into_iter();
    for target in &targets {
        let keys = target.keys.iter().zip(&mut results);
        let done = Vec::from_iter(keys.filter_map(|(key, result)| failures.note(key, result)));
        if let Some((rules, _)) = done.first().filter(|_| done.len() == target.keys.len()) {
            let info = parts::sum_infos(done.iter().map(|(_, info)| info));
            let (name, rules, state) = (&target.name, rules.join(" "), &info.state);
            match parts::whole_of(name, &info).filter(|_| done.len() == 1) {
                Some((whole, parts)) => say!(
                    "{name:?} has {rules}, and is {state}. It is only one of {parts} parts. For all of them, name {whole:?}."
                ),
                None => say!("{name:?} has {rules}. The sale's state is {state}."),
            }?;
        }
    }
    failures.report("The old rules may still hold there. It is safe to run this again.")
}

/// The module says why it has frozen a server's sales. A freeze by `CONFIG` carries no reason.
fn why_frozen(sale: &mut Sale) -> String {
    match sale.warning("frozen") {
        Ok(Some(warning)) => format!("Its server says: {warning}"),
        Ok(None) => "Its server did not freeze it. So `seckill sync` found orders lost and printed DIVERGED, \
            or `seckill restore` has run, or a person or an earlier primary froze it"
            .into(),
        Err(error) => format!("Its server cannot be asked why: {error:#}"),
    }
}
