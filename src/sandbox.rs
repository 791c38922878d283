//! The commands without a server: keys in memory and a clock that the caller sets. The stories, the
//! simulator and the fuzzers run on it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::commands::{
    APPLY, Access, COMMANDS, Call, Conditions, Error, Host, Json, Key, Output, Report,
};
use crate::sale::{Fault, Progress, Sale, UnixMs};

pub struct Sandbox {
    pub now_ms: u64,
    pub is_replica: bool,
    pub out_of_memory: bool,
    pub conditions: Conditions,
    pub may_evict: bool,
    /// Whether a server would have held the last write's reply until its replicas had the sale.
    pub was_held: bool,
    random: Cell<u64>,
    is_replaying: bool,
    has_waited: bool,
    sales: BTreeMap<Vec<u8>, Sale>,
    replicated: Vec<Vec<Vec<u8>>>,
}

impl Sandbox {
    /// The seed makes the epochs. Sandboxes that share sales need different ones.
    pub fn new(seed: u64) -> Self {
        Self {
            now_ms: 1_800_000_000_000,
            is_replica: false,
            out_of_memory: false,
            conditions: Conditions::NONE,
            may_evict: false,
            was_held: false,
            random: Cell::new(seed),
            is_replaying: false,
            has_waited: false,
            sales: BTreeMap::new(),
            replicated: Vec::new(),
        }
    }

    /// Runs a command, name first, and gives its reply or its error line.
    pub fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Result<Value, String> {
        let args: Vec<&[u8]> = args.iter().map(AsRef::as_ref).collect();
        self.run(&args).map_err(|error| error.0)
    }

    /// Runs a command as if the primary had sent it.
    pub fn feed(&mut self, command: &[impl AsRef<[u8]>]) -> Result<Value, String> {
        self.is_replaying = true;
        let reply = self.call(command);
        self.is_replaying = false;
        reply
    }

    /// The commands sent to replicas since the last time.
    pub fn take_replicated(&mut self) -> Vec<Vec<Vec<u8>>> {
        std::mem::take(&mut self.replicated)
    }

    /// When the timer would next call `SWEEP` for a sale.
    pub fn due(&self, key: &str) -> Option<u64> {
        let due = self.sales.get(key.as_bytes())?.due(self.now());
        due.expiry
            .into_iter()
            .chain(due.queue)
            .min()
            .map(|time| time.0)
    }

    pub fn save(&self, key: &str) -> Option<Vec<Vec<u8>>> {
        let mut chunks = Vec::new();
        self.sales
            .get(key.as_bytes())?
            .save(|chunk| chunks.push(chunk.to_vec()));
        Some(chunks)
    }

    pub fn restore(&mut self, key: &str, chunks: &[Vec<u8>]) -> Result<(), String> {
        let mut sale = Sale::default();
        for chunk in chunks {
            if sale.load(chunk).map_err(|corrupt| corrupt.to_string())? == Progress::Done {
                self.sales.insert(key.into(), sale);
                return Ok(());
            }
        }
        Err("the last chunk is missing".into())
    }

    pub fn copy(&mut self, from: &str, to: &str) {
        if let Some(sale) = self.sales.get(from.as_bytes()) {
            self.sales.insert(to.into(), sale.clone());
        }
    }

    /// What a start does that may have lost orders.
    pub fn freeze_all(&mut self) {
        self.sales.values_mut().for_each(Sale::freeze);
        self.conditions.freezes_new_sales = true;
    }

    pub fn delete(&mut self, key: &str) {
        self.sales.remove(key.as_bytes());
    }

    fn run(&mut self, args: &[&[u8]]) -> Result<Value, Error> {
        self.was_held = false;
        let name = args.first().copied().unwrap_or_default();
        let command = COMMANDS
            .iter()
            .find(|command| name.eq_ignore_ascii_case(command.name.as_bytes()));
        let command = command.ok_or_else(|| Error::new("unknown command"))?;
        let fits = match command.arity {
            exactly @ 0.. => args.len() == exactly as usize,
            at_least => args.len() >= at_least.unsigned_abs() as usize,
        };
        if !fits {
            return Err(Error::wrong_arity(command.name));
        }
        if command.access == Access::Grow && self.out_of_memory {
            return Err(Fault::OutOfMemory.into());
        }

        let (mut sales, mut reply, mut report) = (
            std::mem::take(&mut self.sales),
            Vec::new(),
            Report::default(),
        );
        let out = Output {
            sink: &mut Json::new(&mut reply),
            report: &mut report,
        };
        let key = &mut Some(sales.entry(args[command.key_index()].to_vec()));
        let result = Call {
            command,
            host: self,
            key,
            out,
        }
        .run(&args[command.key_index() + 1..]);
        self.sales = sales;
        self.was_held = result.is_ok() && report.is_held();

        if report.verbatim {
            self.replicated
                .push(args.iter().map(|arg| arg.to_vec()).collect());
        } else if let effect @ [_, ..] = report.effect.bytes() {
            self.replicated.push(
                [APPLY.to_bytes(), args[1], effect]
                    .map(<[u8]>::to_vec)
                    .into(),
            );
        }
        // Nothing can happen during a wait, so it ends as its timeout would.
        self.has_waited = report.wait_ms.is_some();
        if self.has_waited {
            return self.run(args);
        }
        result.map(|()| serde_json::from_slice(&reply).expect("a command gives one whole reply"))
    }
}

impl Host for Sandbox {
    fn now(&self) -> UnixMs {
        UnixMs(self.now_ms)
    }

    fn random(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.random.get().hash(&mut hasher);
        self.random.set(hasher.finish());
        self.random.get()
    }

    fn is_replica(&self) -> bool {
        self.is_replica
    }

    fn is_out_of_memory(&self) -> bool {
        self.out_of_memory
    }

    fn conditions(&self) -> Conditions {
        self.conditions
    }

    fn may_evict(&self) -> bool {
        self.may_evict
    }

    fn may_write(&self) -> bool {
        true
    }

    fn is_in_transaction(&self) -> bool {
        false
    }

    fn may_block(&self) -> bool {
        !self.has_waited
    }

    fn is_replaying(&self) -> bool {
        self.is_replaying
    }
}

impl Key for Option<Entry<'_, Vec<u8>, Sale>> {
    fn open(&mut self) -> Result<Option<&mut Sale>, Error> {
        Ok(match self {
            Some(Entry::Occupied(entry)) => Some(entry.get_mut()),
            _ => None,
        })
    }

    fn create(&mut self, sale: Sale) {
        if let Some(entry) = self.take() {
            entry.or_insert(sale);
        }
    }

    fn acknowledged_events(&mut self) -> Option<u64> {
        None
    }
}
