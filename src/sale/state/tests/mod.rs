//! What no command can show: forged records and snapshots, and what a sale takes in memory.

mod admitting;
mod admitting_units;
mod bounds;
mod footprint;
mod loading;
mod restarting;
mod work;

use super::Sale;
use crate::Sandbox;
use crate::sale::format::write_record;
use crate::sale::store::Writer;
use crate::sale::terms::{Name, Record, Tally, UnixMs};

const NOW: UnixMs = UnixMs(1_800_000_000_000);
const BAD_NAME: Name = Name(b"\n");

/// Item 0 has no unit left and item 1 has one. Orders 1 and 2 have expired, 3 and 4 are held,
/// 5 has been amended and 6 waits. Bob's are unnamed.
const SHOP: &str = "CREATE LIMIT NONE HOLD 1h QUEUE 9
    STOCK.SET 2 ITEM x
    STOCK.ADD 1 ITEM x ID restock
    STOCK.SET 2 ITEM y
    QUOTA cap 9
    QUOTA each 9 PERUSER
    ACCESS BAN eve mal
    CANCEL ORDER void
    BUY ann ORDER late ITEM x 1
    BUY bob ITEM y 1
    an hour passes
    BUY ann ORDER held ITEM x 1
    BUY bob ITEM y 1
    BUY cat ORDER more ITEM x 1
    AMEND ORDER more ITEM x 2
    JOIN dan ORDER waits ITEM x 1";

const PART: &str = "CREATE PART 0 PARTS 3
    STOCK.SET 9
    GIVE 1 2
    TAKE 1 3
    ALONE YES";

const RAFFLE: &str = "CREATE QUEUE 9 DRAW 1800000000001
    STOCK.SET 0
    JOIN ann ORDER a
    JOIN bob ORDER b
    an hour passes";

/// Item 0 has seats: the first is held and the last of four is dropped. Item 1 has secrets, and item 2 counts.
const HALL: &str = "CREATE LIMIT NONE HOLD 1h
    UNIT ITEM seat ADD ROW A NAMES a b c d
    UNIT ITEM code ADD SECRETS c1 AAA c2 BBB
    STOCK.SET 9999 ITEM mug
    UNIT ITEM seat DROP d
    BUY ann ORDER held ITEM seat 1";

/// The replica of a sale that was sent these commands, which lack their prefix and key.
fn sale_after(script: &str) -> Sale {
    let (mut primary, mut sale) = (Sandbox::new(1), Sale::default());
    for mut line in script.lines().map(str::trim) {
        if line == "an hour passes" {
            primary.now_ms += 3_600_000;
            line = "SWEEP";
        }
        let mut args = Vec::from_iter(line.split(' ').map(str::to_owned));
        args.splice(..1, [format!("SECKILL.{}", args[0]), "s".into()]);
        let reply = primary.call(&args).expect(line);
        assert!(reply == "OK" || reply == "WAITING", "{line}: {reply}");
        for effect in primary.take_replicated() {
            let applied = sale.apply_effect(&effect[2], &mut Tally::default());
            applied.expect(line);
        }
    }
    sale
}

/// These lines for each number, which stands for `#` in 16 digits.
fn repeated(times: usize, lines: &str) -> String {
    let each = (0..times).map(|n| lines.replace('#', &format!("{n:016}")));
    Vec::from_iter(each).join("\n")
}

fn bytes_of(record: &Record) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_record(record, &mut Writer(&mut bytes));
    bytes
}

impl Sale {
    #[track_caller]
    fn take(&mut self, record: Record) {
        assert!(self.admits(&record), "{record:?}");
        self.apply(&record, &bytes_of(&record), &mut Tally::default());
    }

    fn drop_events_to(&mut self, to: u64) {
        let from = self.trimmed_count();
        self.take(Record::Trim { from, to });
    }
}
