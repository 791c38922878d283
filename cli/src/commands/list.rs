//! `seckill list`.

use anyhow::Result;
use serde_json::{Map, Value, from_value, json};

use crate::redis::link::Link;
use crate::redis::model::Info;
use crate::redis::parts::{self, Whole};
use crate::redis::sale::parse;
use crate::redis::scan::{Found, describe};
use crate::terminal::{print_data, printable, say, table, tell};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seckill list --whole")]
pub struct Options {
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Show the parts of a sale as one, under its name. Its state is incomplete if a part is missing,
    /// and mixed if theirs differ
    #[arg(long)]
    whole: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people
    Table,
    /// JSON Lines: for each sale, its key as "sale" and all of its INFO
    Jsonl,
}

const HEADINGS: [&str; 8] = [
    "SALE",
    "STATE",
    "ITEMS",
    "TOTAL",
    "AVAILABLE",
    "HELD",
    "SOLD",
    "ORDERS",
];

pub fn run(link: &mut Link, options: &Options) -> Result<()> {
    let Some(mut sales) = describe(link, "*")? else {
        return Ok(());
    };
    if sales.is_empty() {
        tell("There are no sales. SECKILL.STOCK.SET or `seckill load` makes one.");
        return Ok(());
    }
    if options.whole {
        sales = join_parts(sales)?;
    }
    let sales = (sales.iter()).map(|(key, json)| (String::from_utf8_lossy(key), json));
    match options.format {
        Format::Table => {
            let mut rows = vec![HEADINGS.map(String::from)];
            for (key, json) in sales {
                rows.push(row(&key, parse(json)?));
            }
            table(&rows, 2).iter().try_for_each(|line| say!("{line}"))?;
        }
        Format::Jsonl => {
            for (key, json) in sales {
                let mut object = Map::from_iter([("sale".into(), key.into())]);
                object.extend(parse::<Map<_, _>>(json)?);
                print_data(&Value::from(object).to_string())?;
            }
        }
    }
    Ok(())
}

fn join_parts(sales: Vec<Found>) -> Result<Vec<Found>> {
    let (mut joined, mut split) = (Vec::new(), Vec::new());
    for (key, json) in sales {
        let info: Info = parse(&json)?;
        match str::from_utf8(&key) {
            Ok(key) if parts::whole_of(key, &info).is_some() => split.push((key.into(), info)),
            _ => joined.push((key, json)),
        }
    }
    for Whole { name, info, .. } in parts::join(split) {
        let mut json: Map<_, _> = from_value(json!(info))?;
        json.extend(from_value::<Map<_, _>>(json!(info.kept))?);
        json.extend([
            ("state".into(), info.state.into()),
            ("format".into(), info.format.into()),
            ("damaged".into(), info.damaged.into()),
        ]);
        joined.push((name.into(), Value::from(json).to_string()));
    }
    joined.sort();
    Ok(joined)
}

fn row(key: &str, info: Info) -> [String; 8] {
    [
        printable(key),
        info.state,
        info.items.to_string(),
        info.stock.total.to_string(),
        info.stock.available.to_string(),
        info.stock.held.to_string(),
        info.stock.sold.to_string(),
        info.orders.to_string(),
    ]
}
