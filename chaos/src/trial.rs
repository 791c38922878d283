//! One fleet, one crowd, some faults and a verdict.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::Value;
use testkit::now_ms;

use crate::reader::{Reader, Transcript};
use crate::split::Split;
use crate::{
    Ack, Action, BOOKS, BULKY, Breach, Crowd, Door, Evidence, FAIR, Fault, Fleet, Layout, PARTS,
    Record, Report, SALES, Sale, Tool, Trade, Violation, tool_path, wait_until,
};

/// With 1,000 bytes of `DATA` each, these fill more than three chunks of 64 KiB.
const BALLAST_ORDERS: usize = 200;
/// Planted holds fall due over this long, a step apart.
pub(crate) const PLANTED_SPAN_MS: u64 = 600;
const PLANTED_STEP_MS: usize = 50;

// The clients come first, so that they are dropped while the fleet still has its ports.
pub struct Trial {
    pub(crate) crowd: Crowd,
    pub(crate) reader: Reader,
    pub(crate) split: Option<Split>,
    pub fleet: Fleet,
    pub tool: Tool,
    pub(crate) rng: Rng,
    pub(crate) ack: Ack,
    pub(crate) report: Report,
    /// By key, the events that may be trimmed, which the checker will still need.
    archive: HashMap<&'static str, Transcript>,
    keeps_books: bool,
    may_lose: bool,
}

impl Trial {
    pub fn begin(layout: Layout, ack: Ack, seed: u64) -> Self {
        let (fleet, mut rng) = (Fleet::start(layout), Rng::with_seed(seed));
        let crowd = Crowd::gather(&fleet.ports(), ack, &mut rng);
        Self::with(fleet, crowd, ack, rng)
    }

    /// With the first release's commands alone, until [`Trial::modernise`].
    pub fn of_first_release(fleet: Fleet, ack: Ack, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let crowd = Crowd::of_first_release(&fleet.ports(), ack, &mut rng);
        Self::with(fleet, crowd, ack, rng)
    }

    fn with(fleet: Fleet, mut crowd: Crowd, ack: Ack, rng: Rng) -> Self {
        // The crowd may hold all the stock for a moment, and then an import is refused.
        wait_until("the bulky sale is bulky", || {
            crowd.import(BULKY, &[now_ms() + 60_000; BALLAST_ORDERS / 4], 1000, true);
            crowd.count(|exchange| {
                let action = &exchange.request.action;
                matches!(action, Action::Place(Door::Import { .. }, _)) && exchange.is_ok()
            }) >= BALLAST_ORDERS
        });
        Self {
            reader: Reader::follow(&fleet.ports(), crowd.is_modern()),
            crowd,
            split: None,
            fleet,
            tool: Tool::new(tool_path()),
            rng,
            ack,
            report: Report::default(),
            archive: HashMap::new(),
            keeps_books: false,
            may_lose: false,
        }
    }

    pub fn modernise(&mut self) {
        self.crowd.modernise();
    }

    /// Adds a sale in parts. It needs replicas.
    pub fn split(&mut self) {
        self.split = Some(Split::open(&self.tool, &self.fleet));
    }

    /// Has `sync` copy the busy sales to [`BOOKS`] before they are trimmed, and `audit` compare
    /// the two in the end.
    pub fn keep_books(&mut self) {
        self.keeps_books = true;
    }

    pub fn crowd(&self) -> &Crowd {
        &self.crowd
    }

    /// Whether some fault so far lets Redis forget acknowledged writes.
    pub fn may_lose(&self) -> bool {
        self.may_lose
    }

    pub(crate) fn sales(&self) -> impl Iterator<Item = Sale> + use<> {
        let parts = self.split.is_some().then_some(PARTS);
        SALES.into_iter().chain(parts.into_iter().flatten())
    }

    pub(crate) fn archived(&self, sale: Sale) -> &[Value] {
        self.archive.get(sale.key).map_or(&[], |log| &log.events)
    }

    /// Strikes, and returns once the fleet has recovered, the crowd buys again, and the timer alone
    /// has expired the holds that fell due meanwhile.
    pub fn strike(&mut self, fault: Fault) {
        self.fleet.settle();
        self.crowd.wait_for_wins(self.rng.u64(5..20));
        self.update_archive();
        self.plant_holds();
        self.crowd.allow_draw();
        let lot = self.split.as_mut().map(|it| it.offer_lot(&self.crowd));
        self.may_lose |= fault.may_lose(self.fleet.layout, self.ack);
        fault.strike(self);
        self.report.faults += 1;
        self.fleet.settle();
        self.crowd.wait_for_wins(10);
        self.wait_for_expiry(Sale::quiet());
        if let Some((split, lot)) = self.split.as_mut().zip(lot) {
            split.wait_until_sold_out(&lot, &self.fleet, &self.crowd);
        }
    }

    /// Reads the sales' news, and lets the crowd trim them that far.
    fn update_archive(&mut self) {
        for sale in self.sales().filter(|sale| sale.is_trimmed()) {
            let owner = &self.fleet.servers[self.fleet.owner(sale)];
            let log = self
                .archive
                .entry(sale.key)
                .or_insert_with(|| Transcript::new(sale));
            log.read_to_end(owner.port());
            if self.keeps_books {
                self.tool.run(
                    &owner.url(),
                    &format!("sync {} --to {BOOKS} --once", sale.key),
                );
            }
            self.crowd.allow_trim(sale, &log.cursor, log.events.len());
        }
    }

    /// Gives all quiet sales the same deadlines, and returns the last.
    pub(crate) fn plant_holds(&mut self) -> u64 {
        let now = now_ms();
        let deadlines: Vec<_> = (now + 1..=now + PLANTED_SPAN_MS)
            .rev()
            .step_by(PLANTED_STEP_MS)
            .collect();
        for sale in Sale::quiet() {
            self.crowd.import(sale, &deadlines, 0, false);
        }
        now + PLANTED_SPAN_MS
    }

    pub(crate) fn wait_for_expiry(&self, sales: impl IntoIterator<Item = Sale>) {
        for sale in sales {
            wait_until(&format!("the holds of {} have expired", sale.key), || {
                self.fleet.sale_count(sale, "held") == 0
            });
        }
    }

    /// Ends the sale, and panics on anything that breaks what these faults and this [`Ack`] promise.
    pub fn finish(mut self) -> (Report, Record) {
        let sales: Vec<_> = self.sales().collect();
        self.crowd.allow_draw();
        wait_until("the raffle is drawn", || {
            let info = format!("SECKILL.INFO {}", FAIR.key);
            let info = self.fleet.probe(self.fleet.owner(FAIR), &info);
            info.is_some_and(|info| !info["seed"].is_null())
        });
        if let Some(split) = self.split.take() {
            split.close(&self.tool, &self.fleet, &mut self.crowd);
        }
        self.crowd.disperse();
        self.fleet.settle();
        self.wait_for_expiry(sales.iter().copied());
        let record = self.collect(&sales);

        let mut violations = record.violations();
        let is_lost = |found: &&Violation| found.breach == Breach::LostOrder;
        self.report.lost = violations.iter().filter(is_lost).count() as u64;
        violations.retain(|found| {
            !(self.may_lose && matches!(found.breach, Breach::LostOrder | Breach::LostChange))
        });
        let shown: Vec<&Violation> = violations.iter().take(10).collect();
        assert!(
            violations.is_empty(),
            "{} violations, starting with {shown:#?}",
            violations.len()
        );
        self.audit_books(&sales);
        // In this order: a replica that is told to reload its AOF complains of its primary's pings.
        self.fleet.assert_logs_are_clean();
        self.fleet.assert_copies_match();
        self.report.count(&record);
        self.report.resends = self.crowd.setbacks().values().sum();
        (self.report, record)
    }

    fn collect(&mut self, sales: &[Sale]) -> Record {
        let mut transcripts = self.reader.stop().into_iter();
        let collect = |&sale| {
            let owner = &self.fleet.servers[self.fleet.owner(sale)];
            let mut evidence = Evidence::collect(owner, sale, self.archived(sale));
            if let Some(mut transcript) = transcripts.next() {
                transcript.read_to_end(owner.port());
                self.report.divergences += transcript.divergences;
                evidence.followed = Some(transcript.events);
            }
            evidence
        };
        let sales = sales.iter().map(collect).collect();
        let history = self.crowd.history();
        Record { history, sales }
    }

    fn audit_books(&self, sales: &[Sale]) {
        for &sale in sales
            .iter()
            .filter(|sale| self.keeps_books && sale.trade != Trade::Quiet)
        {
            let (url, key) = (self.fleet.url(sale), sale.key);
            self.tool
                .run(&url, &format!("sync {key} --to {BOOKS} --once"));
            self.tool
                .run(&url, &format!("audit {key} --against {BOOKS}"));
        }
    }
}
