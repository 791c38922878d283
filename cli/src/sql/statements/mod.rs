//! Runs the shop's own statements, inside the caller's transaction.

mod file;
mod parameters;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::driver::{Dialect, Record, bytes, chunks};
use super::{Database, Step};
use crate::redis::model::Line;
use crate::retry::Transient;
pub(super) use file::is_in_word;
use file::{STOCK, Statement, Token};
use parameters::{OF_A_LINE, Subject, TIMES};

/// Of the values of one statement. No server's limit is lower by default.
const VALUE_BYTES_MAX: usize = 1 << 20;

pub struct Statements(Vec<Statement>);

impl Statements {
    pub fn read(path: &Path) -> Result<Self> {
        let statements = file::read(path).with_context(|| format!("cannot use {path:?}"))?;
        Ok(Self(statements))
    }

    /// Each run of a statement that the steps call for, in order: its place in the file, and its values.
    fn runs(&self, sale: &str, steps: &[&Step]) -> Vec<(usize, Record)> {
        let (mut runs, mut taken) = (Vec::new(), BTreeMap::<_, (&Step, i64)>::new());
        let on = |kind| (self.0.iter().enumerate()).filter(move |it| it.1.types.contains(&kind));
        let values = |statement: &Statement, step, line: Option<&Line>| {
            let subject = Subject { sale, step, line };
            Vec::from_iter(statement.parameters.iter().map(|it| it.1(&subject)))
        };
        for &step in steps {
            for (at, statement) in on(step.kind.as_str()) {
                if (statement.parameters.iter()).any(|it| OF_A_LINE.contains(&it.0)) {
                    let lines = step.order.items.iter();
                    runs.extend(lines.map(|line| (at, values(statement, step, Some(line)))));
                } else {
                    runs.push((at, values(statement, step, None)));
                }
            }
            for (item, qty) in &step.taken {
                taken.entry(item).or_insert((step, 0)).1 += qty;
            }
        }
        // Once for each item, and last, so that its row is locked for the shortest time.
        for (item, (step, qty)) in taken.into_iter().filter(|(_, (_, qty))| *qty != 0) {
            let item = item.clone();
            let line = Line {
                item,
                qty,
                ..Line::default()
            };
            runs.extend(on(STOCK).map(|(at, it)| (at, values(it, step, Some(&line)))));
        }
        runs
    }

    /// A statement that comes after it might ask for the id of the row that it has inserted.
    fn may_merge(&self, at: usize) -> bool {
        let (own, mut later) = (&self.0[at], self.0[at + 1..].iter());
        own.row_at.is_some() && !later.any(|it| it.types.iter().any(|it| own.types.contains(it)))
    }
}

/// More than one row is for a plain `INSERT`.
fn render(statement: &Statement, dialect: &Dialect, rows: usize) -> String {
    let (mut sql, mut number) = (String::new(), 0);
    for row in 0..rows {
        let start = statement.row_at.filter(|_| row > 0);
        sql.extend(start.map(|_| ','));
        for token in &statement.tokens[start.unwrap_or(0)..] {
            match token {
                Token::Sql(text) => sql += text,
                Token::Parameter((name, _)) => {
                    number += 1;
                    let mark = (dialect.mark)(number);
                    sql += &match TIMES.contains(name) {
                        true => dialect.time_of_ms.replace('?', &mark),
                        false => mark,
                    };
                }
            }
        }
    }
    sql
}

impl Database {
    pub fn check(&mut self, statements: &Statements) -> Result<()> {
        statements.0.iter().try_for_each(|statement| {
            let sql = render(statement, &self.driver.dialect(), 1);
            let checked = self.driver.check(&sql, statement.parameters.len());
            checked.with_context(|| format!("cannot use the statement at line {}", statement.line))
        })
    }

    /// Applies all the steps, or none and gives the reason. An error is a fault that is not theirs.
    pub fn apply(&mut self, statements: &Statements, steps: &[&Step]) -> Result<Option<String>> {
        let runs = statements.runs(&self.sale, steps);
        if runs.is_empty() {
            return Ok(None);
        }
        self.driver.run("SAVEPOINT seckill")?;
        let refusal = match self.run_all(statements, &runs) {
            Ok(()) => None,
            Err(error) if error.is::<Transient>() => return Err(error),
            Err(error) => {
                let (refusal, undone) = (
                    format!("{error:#}"),
                    self.driver.run("ROLLBACK TO SAVEPOINT seckill"),
                );
                undone.with_context(|| refusal.clone())?;
                Some(refusal)
            }
        };
        self.driver.run("RELEASE SAVEPOINT seckill")?;
        Ok(refusal)
    }

    fn run_all(&mut self, statements: &Statements, runs: &[(usize, Record)]) -> Result<()> {
        let (dialect, mut texts, mut calls) = (self.driver.dialect(), BTreeMap::new(), Vec::new());
        for same in runs.chunk_by(|a, b| a.0 == b.0 && statements.may_merge(a.0)) {
            for rows in chunks(same, VALUE_BYTES_MAX, |run| run.1.iter().map(bytes).sum()) {
                let shape = (rows[0].0, rows.len());
                (texts.entry(shape))
                    .or_insert_with(|| render(&statements.0[shape.0], &dialect, shape.1));
                calls.push((shape, Vec::from_iter(rows.iter().flat_map(|run| &run.1))));
            }
        }
        let sent = calls
            .iter()
            .map(|(shape, cells)| (&*texts[shape], &**cells));
        let counts = self.driver.execute_all(&Vec::from_iter(sent));
        for (&((at, rows), _), count) in calls.iter().zip(counts) {
            let (line, is_optional) = (statements.0[at].line, statements.0[at].is_optional);
            let count = count.with_context(|| format!("the statement at line {line} failed"))?;
            ensure!(
                is_optional || count >= rows as u64,
                "the statement at line {line} touched no row. If it need not, write `-- optional` above it"
            );
        }
        self.driver.check_deferred()
    }
}
