//! One fleet, one crowd, some faults and a verdict.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::Value;
use testkit::now_ms;

use crate::reader::{Reader, Transcript};
use crate::sales::ITEMS;
use crate::split::Split;
use crate::{
    BULKY, Breach, Crowd, DATABASE, Evidence, Exchange, FAIR, Fault, Fleet, Layout, Method, PARTS,
    Persistence, Record, Report, SALES, Sale, SaleKind, Tool, Violation, tool_path, wait_until,
};

/// With 1,000 bytes of `DATA` each, these fill more than three chunks of 64 KiB.
const BALLAST_ORDERS: usize = 200;
/// Planted holds fall due over this long, in even steps.
pub(crate) const PLANTED_SPAN_MS: u64 = 600;
const PLANTED_STEPS: u64 = 6;
pub(crate) const LOSSES: &[Breach] = &[Breach::LostOrder, Breach::LostChange, Breach::LostEvent];

/// A way to have answers at once, at the risk of losing orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortcut {
    /// `DURABLE NO` on each sale. Events still wait.
    NotDurable,
    /// `seckill.min-replicas 0` on each server.
    NoMinimum,
}

// The clients come first, so that they are dropped while the fleet still has its ports.
pub struct Trial {
    pub(crate) crowd: Crowd,
    pub(crate) reader: Reader,
    pub(crate) split: Option<Split>,
    pub fleet: Fleet,
    pub tool: Tool,
    pub(crate) rng: Rng,
    pub(crate) report: Report,
    /// By key, the events that may be trimmed, which the checker will still need.
    archive: HashMap<&'static str, Transcript>,
    uses_database: bool,
    /// The promises that a shortcut or a crash has voided.
    pub(crate) excused: &'static [Breach],
}

impl Trial {
    /// Under the shipped configuration.
    pub fn begin(layout: Layout, seed: u64) -> Self {
        Self::on(Fleet::start(layout, Persistence::Shipped), seed)
    }

    /// The same with a [plain](Crowd::set_plain) crowd.
    pub fn begin_plainly(layout: Layout, seed: u64) -> Self {
        Self::new(Fleet::start(layout, Persistence::Shipped), seed, true)
    }

    pub fn on(fleet: Fleet, seed: u64) -> Self {
        Self::new(fleet, seed, false)
    }

    fn new(fleet: Fleet, seed: u64, is_plain: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut crowd = Crowd::gather(&fleet.directory, fleet.persistence == Persistence::Shipped);
        crowd.set_plain(is_plain);
        let ballast = (BULKY, Method::Adopt { state: "cancelled" });
        crowd.bring_in(&[ballast; BALLAST_ORDERS], ITEMS[0], 1000);
        crowd.start_buying(&mut rng);
        Self {
            reader: Reader::follow(&fleet.directory),
            crowd,
            split: None,
            fleet,
            tool: Tool::new(tool_path()),
            rng,
            report: Report::default(),
            archive: HashMap::new(),
            uses_database: false,
            excused: &[],
        }
    }

    pub fn take(&mut self, shortcut: Shortcut) {
        match shortcut {
            Shortcut::NotDurable => {
                for sale in SALES {
                    let command = format!("SECKILL.CONFIG {} DURABLE NO", sale.key);
                    self.crowd.set_up(sale, command);
                }
                self.excused = &[Breach::LostOrder, Breach::LostChange];
            }
            Shortcut::NoMinimum => {
                self.fleet.configure_all("seckill.min-replicas 0");
                self.excused = LOSSES;
            }
        }
    }

    /// Runs the start-up code again, and brings a new crowd, after a crash that left no sale.
    pub(crate) fn start_over(&mut self) {
        self.crowd.disperse();
        self.reader.stop();
        let orders = self.crowd.count(Exchange::is_order) as u64;
        self.report.orders += orders;
        self.report.lost += orders;
        self.crowd = Crowd::gather(&self.fleet.directory, false);
        self.crowd.start_buying(&mut self.rng);
        self.reader = Reader::follow(&self.fleet.directory);
        self.archive.clear();
    }

    /// Adds a sale in parts. It needs replicas.
    pub fn split(&mut self) {
        self.split = Some(Split::open(&self.tool, &self.fleet));
    }

    /// Has `sync` copy the busy sales to [`DATABASE`] before they are trimmed, and `audit` compare
    /// the two in the end.
    pub fn use_database(&mut self) {
        self.uses_database = true;
    }

    pub fn crowd(&self) -> &Crowd {
        &self.crowd
    }

    /// Whether acknowledged orders may be lost, by a shortcut or by a crash so far.
    pub fn may_lose(&self) -> bool {
        !self.excused.is_empty()
    }

    /// Waits until the crowd has won orders, and the reader has had time to see them.
    pub(crate) fn wait_for_progress(&self) {
        self.crowd.wait_for_wins(15);
        self.reader.wait_for_a_round();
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
        self.fleet.save_roles();
        self.crowd.wait_for_wins(self.rng.u64(5..20));
        if !self.crowd.is_plain() {
            self.update_archive();
        }
        self.plant_holds(PLANTED_SPAN_MS);
        self.crowd.allow_draw();
        let lot = self.split.as_mut().map(|it| it.offer_lot(&self.crowd));
        fault.strike(self);
        self.report.faults += 1;
        self.fleet.settle();
        self.fleet.assert_no_doubt();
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
            if self.uses_database {
                self.tool.run(
                    &owner.url(),
                    &format!("sync {} --to {DATABASE} --once", sale.key),
                );
            }
            self.crowd.allow_trim(sale, &log.cursor, log.events.len());
        }
    }

    /// Gives all quiet sales the same deadlines, and returns the last.
    pub(crate) fn plant_holds(&self, span_ms: u64) -> u64 {
        let now = now_ms();
        let steps = (1..=PLANTED_STEPS).rev();
        let deadlines = steps.map(|step| now + span_ms * step / PLANTED_STEPS);
        let holds = |sale| {
            deadlines
                .clone()
                .map(move |until| (sale, Method::Import { until }))
        };
        let holds: Vec<_> = Sale::quiet().flat_map(holds).collect();
        self.crowd.bring_in(&holds, "", 0);
        now + span_ms
    }

    pub(crate) fn wait_for_expiry(&self, sales: impl IntoIterator<Item = Sale>) {
        for sale in sales {
            wait_until(&format!("the holds of {} have expired", sale.key), || {
                self.fleet.sale_count(sale, "held") == 0
            });
        }
    }

    /// Ends the sale, and panics on anything that breaks a promise.
    pub fn finish(self) -> (Report, Record) {
        self.finish_with(|_| ())
    }

    /// The same, where the record needs preparing for the checker.
    pub fn finish_with(mut self, prepare: impl FnOnce(&mut Record)) -> (Report, Record) {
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
        let mut record = self.collect(&sales);
        prepare(&mut record);

        let mut violations = record.violations();
        let is_lost = |found: &&Violation| found.breach == Breach::LostOrder;
        self.report.lost += violations.iter().filter(is_lost).count() as u64;
        violations.retain(|found| !self.excused.contains(&found.breach));
        let shown: Vec<&Violation> = violations.iter().take(10).collect();
        assert!(
            violations.is_empty(),
            "{} violations, starting with {shown:#?}",
            violations.len()
        );
        let is_alarmed = self.report.divergences > 0 && !self.may_lose();
        assert!(!is_alarmed, "the reader was told DIVERGED without a loss");
        self.audit_database(&sales);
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
                evidence.retracted = transcript.retracted;
            }
            evidence
        };
        let sales = sales.iter().map(collect).collect();
        let history = self.crowd.history();
        Record { history, sales }
    }

    fn audit_database(&self, sales: &[Sale]) {
        for &sale in sales
            .iter()
            .filter(|sale| self.uses_database && sale.kind != SaleKind::Quiet)
        {
            let (url, key) = (self.fleet.url(sale), sale.key);
            self.tool
                .run(&url, &format!("sync {key} --to {DATABASE} --once"));
            self.tool
                .run(&url, &format!("audit {key} --against {DATABASE}"));
        }
    }
}
