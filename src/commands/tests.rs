use super::durability::{Durability, Waits};
use super::*;
use crate::sale::{Fault, Rules, Sale, UnixMs};

/// A server that cannot hold a reply back, as in a script.
#[derive(Clone, Copy)]
struct Server {
    conditions: Conditions,
    may_write: bool,
    is_in_transaction: bool,
}

const ALONE: Server = Server {
    conditions: Conditions::NONE,
    may_write: true,
    is_in_transaction: false,
};

impl Host for Server {
    fn now(&self) -> UnixMs {
        UnixMs(1_800_000_000_000)
    }

    fn random(&self) -> u64 {
        1
    }

    fn is_replica(&self) -> bool {
        false
    }

    fn is_out_of_memory(&self) -> bool {
        false
    }

    fn conditions(&self) -> Conditions {
        self.conditions
    }

    fn may_evict(&self) -> bool {
        false
    }

    fn may_write(&self) -> bool {
        self.may_write
    }

    fn is_in_transaction(&self) -> bool {
        self.is_in_transaction
    }

    fn may_block(&self) -> bool {
        false
    }

    fn is_replaying(&self) -> bool {
        false
    }
}

impl Key for Option<Sale> {
    fn open(&mut self) -> Result<Option<&mut Sale>, Error> {
        Ok(self.as_mut())
    }

    fn create(&mut self, sale: Sale) {
        *self = Some(sale);
    }

    fn acknowledged_events(&mut self) -> Option<u64> {
        None
    }
}

#[derive(Default)]
struct Bench {
    sale: Option<Sale>,
    report: Report,
    reply: Vec<u8>,
}

impl Bench {
    /// Gives the answer's word, or the error, and how many allocations the command made.
    fn run(&mut self, line: &str) -> (String, u64) {
        let (name, args) = line.split_once(' ').unwrap();
        let name = format!("seckill.{name}").to_lowercase();
        let command = COMMANDS
            .iter()
            .find(|command| command.name == name)
            .unwrap();
        let args: Vec<_> = args.split(' ').map(str::as_bytes).collect();
        self.report.answers.reserve(1);
        self.reply.clear();
        self.reply.reserve(4096);
        let out = Output {
            sink: &mut Json::new(&mut self.reply),
            report: &mut self.report,
        };
        let mut call = Call {
            command,
            host: &ALONE,
            key: &mut self.sale,
            out,
        };
        let mut result = Ok(());
        let allocations = allocation_counter::measure(|| result = call.run(&args));
        let answer = result.map_or_else(|error| error.0, |()| self.report.answers[0].word().into());
        (answer, allocations.count_total)
    }
}

#[test]
fn a_refusal_allocates_nothing() {
    let mut bench = Bench::default();
    assert_eq!(bench.run("BUY u"), ("NO_SALE".into(), 0));
    let setup = [
        "CREATE LIMIT 9 HOLD 1h",
        "STOCK.SET 2 ITEM held LIMIT 2",
        "STOCK.SET 0 ITEM none",
        "STOCK.SET 1 ITEM paused PAUSED YES",
        "STOCK.SET 1 ITEM soon START 9000000000000",
        "STOCK.SET 1 ITEM over END 100000000000",
        "CANCEL ORDER void",
        // The longest reply comes first, so the JSON buffer has its size.
        "BUY winner ORDER o ITEM held 2 DATA padding-padding FORMAT JSON",
    ];
    for line in setup {
        assert_eq!(bench.run(line).0, "OK");
    }
    bench.run("BUY winner ITEM held 1 FORMAT JSON");
    let refusals = [
        ("u ORDER o ITEM held 2", "CONFLICT"),
        ("u ORDER void ITEM held 1", "ORDER_CANCELLED"),
        ("u ITEM unknown 1", "NO_ITEM"),
        ("winner ITEM held 1", "DUPLICATE"),
        ("u ITEM paused 1", "PAUSED"),
        ("u ITEM soon 1", "NOT_STARTED"),
        ("u ITEM over 1", "ENDED"),
        ("u ITEM held 2 ITEM held 1", "OVER_LIMIT"),
        ("用户 ORDER new ITEM none 1 ITEM held 1 DATA x", "SOLD_OUT"),
        ("u ITEM held 1", "ALL_HELD"),
    ];
    for (args, answer) in refusals {
        for command in ["BUY", "CHECK"] {
            for format in ["", " FORMAT MAP", " FORMAT JSON"] {
                let line = format!("{command} {args}{format}");
                assert_eq!(bench.run(&line), (answer.into(), 0), "{line}");
            }
        }
    }
}

#[test]
fn a_win_allocates_only_when_a_page_or_a_segment_fills() {
    let mut bench = Bench::default();
    bench.run("STOCK.SET 100000 HOLD 1h");
    let allocations: u64 = (0..100_000)
        .map(|n| bench.run(&format!("BUY u{n} ORDER o{n}")).1)
        .sum();
    assert!(allocations < 2000, "{allocations}");
}

#[test]
fn a_full_sale_takes_nothing_new_and_still_settles() {
    let mut bench = Bench::default();
    bench.run("STOCK.SET 5");
    bench.run("BUY a ORDER o");
    bench.sale.as_mut().unwrap().fill_journal();
    for line in [
        "BUY b",
        "IMPORT b CONFIRMED",
        "CANCEL ORDER new",
        "STOCK.ADD 1 ID r",
    ] {
        assert!(bench.run(line).0.starts_with("ERR sale is full"), "{line}");
    }
    for line in [
        "BUY a ORDER o",
        "CONFIRM ORDER o",
        "REFUND ORDER o",
        "CONFIG PAUSED YES",
    ] {
        assert_eq!(bench.run(line).0, "OK", "{line}");
    }
}

#[test]
fn only_so_many_orders_of_a_user_are_adopted_with_one_number() {
    let mut bench = Bench::default();
    bench.run("STOCK.SET 1");
    bench.run("BUY first");
    let mut adopt = |n: u64| {
        let (at, line) = (1_700_000_000_000 + n, r#"{"item":null,"qty":1}"#);
        let order = format!(r#""number":1,"user":"u","state":"cancelled","items":[{line}]"#);
        bench
            .run(&format!(r#"ADOPT {{{order},"placed_at":{at}}}"#))
            .0
    };
    assert!((0..64).all(|n| adopt(n) == "OK"));
    assert!(adopt(64).starts_with("ERR 64 unnamed orders"));
    assert_eq!(adopt(63), "OK");
}

#[test]
fn no_write_vouches_for_what_the_server_could_take_back() {
    // For a write that waits by the rule, always, and never.
    let faults_if = |change: fn(&mut Server)| {
        let mut server = ALONE;
        change(&mut server);
        [Waits::ByRule, Waits::Always, Waits::Never].map(|waits| {
            let durability = Durability::check(&server, waits, &Rules::default());
            durability.and_then(Durability::check_vouching).err()
        })
    };
    assert_eq!(
        faults_if(|it| it.conditions.awaits_replicas = true),
        [Some(Fault::CannotWait), Some(Fault::MustWait), None]
    );
    assert_eq!(
        faults_if(|it| it.conditions.lacks_state_file = true),
        [Some(Fault::NoStateFile), Some(Fault::NoStateFile), None]
    );
    assert_eq!(
        faults_if(|it| it.may_write = false),
        [Some(Fault::NoRightToWrite); 3]
    );
    assert_eq!(faults_if(|it| it.is_in_transaction = true), [None; 3]);
    assert_eq!(
        faults_if(|it| it.conditions.drops_transactions = true),
        [None; 3]
    );
    assert_eq!(
        faults_if(|it| (it.conditions.drops_transactions, it.is_in_transaction) = (true, true)),
        [Some(Fault::DroppedOnReplay); 3]
    );
}
