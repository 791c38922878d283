use std::ops::ControlFlow;

use super::Paged;

const FAN_OUT: usize = 32;
/// Enough for 2^25 leaves under the root.
const LEVELS: usize = 5;
const NONE: u64 = u64::MAX;

/// A growing row of optional values that knows its minimum, and finds the small ones without
/// looking at the rest.
#[derive(Clone, Debug)]
pub struct MinTree {
    /// The leaves first. Each node above is the minimum of [`FAN_OUT`] below.
    levels: [Paged<u64>; LEVELS],
    root: u64,
}

impl Default for MinTree {
    fn default() -> Self {
        Self {
            levels: Default::default(),
            root: NONE,
        }
    }
}

impl MinTree {
    pub fn min(&self) -> Option<u64> {
        (self.root != NONE).then_some(self.root)
    }

    pub fn leaf(&self, leaf: usize) -> Option<u64> {
        Some(self.levels[0][leaf]).filter(|&value| value != NONE)
    }

    pub fn push_empty(&mut self) {
        let mut at = self.levels[0].len();
        for level in &mut self.levels {
            if at == level.len() {
                level.push(NONE);
            }
            at /= FAN_OUT;
        }
    }

    /// Sets a leaf to `value`, unless it is smaller already.
    pub fn lower(&mut self, leaf: usize, value: u64) {
        let mut at = leaf;
        for level in &mut self.levels {
            if level[at] <= value {
                return;
            }
            level[at] = value;
            at /= FAN_OUT;
        }
        self.root = self.root.min(value);
    }

    pub fn set(&mut self, leaf: usize, value: Option<u64>) {
        let (mut at, mut value) = (leaf, value.unwrap_or(NONE));
        for level in &mut self.levels {
            if std::mem::replace(&mut level[at], value) == value {
                return;
            }
            at /= FAN_OUT;
            value = children(level, at)
                .map(|child| level[child])
                .fold(NONE, u64::min);
        }
        self.root = value;
    }

    /// Visits, in order, the leaves whose value is at most `bound`.
    pub fn visit_up_to(&self, bound: u64, visit: &mut impl FnMut(usize) -> ControlFlow<()>) {
        let _ = self.descend(LEVELS - 1, 0, bound, visit);
    }

    fn descend(
        &self,
        depth: usize,
        parent: usize,
        bound: u64,
        visit: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let level = &self.levels[depth];
        children(level, parent)
            .filter(|&at| level[at] <= bound)
            .try_for_each(|at| match depth {
                0 => visit(at),
                _ => self.descend(depth - 1, at, bound, visit),
            })
    }

    pub fn heap_bytes(&self) -> usize {
        self.levels.iter().map(Paged::heap_bytes).sum()
    }
}

fn children(level: &Paged<u64>, parent: usize) -> std::ops::Range<usize> {
    parent * FAN_OUT..level.len().min((parent + 1) * FAN_OUT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_row() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut tree, mut row) = (MinTree::default(), Vec::<Option<u64>>::new());
        for step in 0..40_000 {
            tree.push_empty();
            row.push(None);
            let (leaf, value) = (random.usize(..row.len()), random.u64(..100_000));
            if random.bool() {
                tree.lower(leaf, value);
                row[leaf] = Some(row[leaf].map_or(value, |old| old.min(value)));
            } else {
                row[leaf] = random.bool().then_some(value);
                tree.set(leaf, row[leaf]);
            }
            if step % 500 == 0 {
                assert_eq!(tree.min(), row.iter().flatten().min().copied());
                let mut visited = Vec::new();
                tree.visit_up_to(value, &mut |leaf| {
                    visited.push(leaf);
                    ControlFlow::Continue(())
                });
                let small = (0..row.len()).filter(|&leaf| row[leaf].is_some_and(|v| v <= value));
                assert_eq!(visited, small.collect::<Vec<_>>());
            }
        }
    }
}
