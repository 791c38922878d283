//! A sorted map to weights that also knows each key's rank, and finds the first light key without
//! looking at the heavy ones. It is a B+ tree whose branches keep each child's count and least weight.

use std::ops::ControlFlow;

const FANOUT: usize = 32;

#[derive(Clone, Debug)]
pub struct RankTree<K>(Node<K>);

#[derive(Clone, Debug)]
enum Node<K> {
    Leaf(Vec<(K, u64)>),
    Branch(Vec<Child<K>>),
}

#[derive(Clone, Debug)]
struct Child<K> {
    /// No key below it is less, and every key to its left is.
    first: K,
    count: usize,
    least: u64,
    node: Node<K>,
}

impl<K> Default for RankTree<K> {
    fn default() -> Self {
        Self(Node::Leaf(Vec::new()))
    }
}

impl<K: Copy + Ord> RankTree<K> {
    pub fn len(&self) -> usize {
        self.0.count()
    }

    pub fn least_weight(&self) -> Option<u64> {
        (self.0.width() > 0).then(|| self.0.least())
    }

    pub fn get(&self, key: K) -> Option<u64> {
        let (_, leaf) = self.leaf_for(key);
        let at = leaf.binary_search_by_key(&key, |entry| entry.0).ok()?;
        Some(leaf[at].1)
    }

    /// How many keys are below this one.
    pub fn rank(&self, key: K) -> usize {
        let (before, leaf) = self.leaf_for(key);
        before + leaf.partition_point(|entry| entry.0 < key)
    }

    pub fn nth(&self, mut n: usize) -> Option<K> {
        let mut node = &self.0;
        loop {
            match node {
                Node::Leaf(entries) => return Some(entries.get(n)?.0),
                Node::Branch(children) => {
                    let holds_it = |child: &&Child<K>| {
                        n.checked_sub(child.count).map(|rest| n = rest).is_none()
                    };
                    node = &children.iter().find(holds_it)?.node;
                }
            }
        }
    }

    /// Adds, changes or, with `None`, removes a key.
    pub fn set(&mut self, key: K, weight: Option<u64>) {
        if let (_, Some(upper)) = self.0.set(key, weight) {
            let lower = std::mem::take(self).0;
            self.0 = Node::Branch(vec![Child::of(lower), Child::of(upper)]);
        }
        while let Node::Branch(children) = &mut self.0
            && children.len() <= 1
        {
            *self = (children.pop()).map_or_else(Self::default, |only| Self(only.node));
        }
    }

    /// Visits the keys that weigh `most` or less, ascending, until `visit` breaks.
    pub fn visit_light<T>(
        &self,
        most: u64,
        mut visit: impl FnMut(K) -> ControlFlow<T>,
    ) -> Option<T> {
        self.0.visit(most, false, &mut visit).break_value()
    }

    /// As [`Self::visit_light`], descending.
    pub fn visit_light_back<T>(
        &self,
        most: u64,
        mut visit: impl FnMut(K) -> ControlFlow<T>,
    ) -> Option<T> {
        self.0.visit(most, true, &mut visit).break_value()
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    /// The leaf where a key belongs, and how many keys lie before it.
    fn leaf_for(&self, key: K) -> (usize, &[(K, u64)]) {
        let (mut node, mut before) = (&self.0, 0);
        loop {
            match node {
                Node::Leaf(entries) => return (before, entries),
                Node::Branch(children) => {
                    let at = child_for(children, key);
                    before += children[..at].iter().map(|c| c.count).sum::<usize>();
                    node = &children[at].node;
                }
            }
        }
    }
}

impl<K: Copy + Ord> Child<K> {
    fn of(node: Node<K>) -> Self {
        Self {
            first: node.first(),
            count: node.count(),
            least: node.least(),
            node,
        }
    }

    /// Follows one key's change of weight below it.
    fn follow(&mut self, key: K, old: Option<u64>, new: Option<u64>) {
        self.count = self.count + usize::from(new.is_some()) - usize::from(old.is_some());
        if new.is_some() {
            self.first = self.first.min(key);
        }
        match new {
            Some(new) if new <= self.least => self.least = new,
            _ if old == Some(self.least) && !self.node.has_weight(self.least) => {
                self.least = self.node.least()
            }
            _ => {}
        }
    }

    fn refresh(&mut self) {
        (self.first, self.count, self.least) =
            (self.node.first(), self.node.count(), self.node.least());
    }
}

impl<K: Copy + Ord> Node<K> {
    fn width(&self) -> usize {
        match self {
            Self::Leaf(entries) => entries.len(),
            Self::Branch(children) => children.len(),
        }
    }

    fn first(&self) -> K {
        match self {
            Self::Leaf(entries) => entries[0].0,
            Self::Branch(children) => children[0].first,
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Leaf(entries) => entries.len(),
            Self::Branch(children) => children.iter().map(|child| child.count).sum(),
        }
    }

    fn least(&self) -> u64 {
        match self {
            Self::Leaf(entries) => entries.iter().fold(u64::MAX, |a, entry| a.min(entry.1)),
            Self::Branch(children) => children.iter().fold(u64::MAX, |a, c| a.min(c.least)),
        }
    }

    fn has_weight(&self, weight: u64) -> bool {
        match self {
            Self::Leaf(entries) => entries.iter().any(|entry| entry.1 == weight),
            Self::Branch(children) => children.iter().any(|child| child.least == weight),
        }
    }

    /// Gives the key's old weight, and the upper part if the node has split.
    fn set(&mut self, key: K, weight: Option<u64>) -> (Option<u64>, Option<Self>) {
        match self {
            Self::Leaf(entries) => {
                match (entries.binary_search_by_key(&key, |entry| entry.0), weight) {
                    (Ok(at), Some(weight)) => {
                        (Some(std::mem::replace(&mut entries[at].1, weight)), None)
                    }
                    (Ok(at), None) => (Some(entries.remove(at).1), None),
                    (Err(at), Some(weight)) => {
                        (None, insert(entries, at, (key, weight)).map(Self::Leaf))
                    }
                    (Err(_), None) => (None, None),
                }
            }
            Self::Branch(children) => {
                let at = child_for(children, key);
                let (old, upper) = children[at].node.set(key, weight);
                if let Some(upper) = upper {
                    children[at].refresh();
                    return (
                        old,
                        insert(children, at + 1, Child::of(upper)).map(Self::Branch),
                    );
                }
                children[at].follow(key, old, weight);
                if children[at].count == 0 {
                    children.remove(at);
                } else if weight.is_none() {
                    join_if_small(children, at);
                }
                (old, None)
            }
        }
    }

    fn visit<T>(
        &self,
        most: u64,
        back: bool,
        visit: &mut impl FnMut(K) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let width = self.width();
        (0..width)
            .map(|n| if back { width - 1 - n } else { n })
            .try_for_each(|at| match self {
                Self::Leaf(entries) if entries[at].1 <= most => visit(entries[at].0),
                Self::Branch(children) if children[at].least <= most => {
                    children[at].node.visit(most, back, visit)
                }
                _ => ControlFlow::Continue(()),
            })
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::Leaf(entries) => entries.capacity() * size_of::<(K, u64)>(),
            Self::Branch(children) => {
                let below: usize = children.iter().map(|child| child.node.heap_bytes()).sum();
                children.capacity() * size_of::<Child<K>>() + below
            }
        }
    }
}

fn child_for<K: Copy + Ord>(children: &[Child<K>], key: K) -> usize {
    children[1..].partition_point(|child| child.first <= key)
}

/// Gives the upper part of a node that was full. Ascending keys, the usual kind, leave full nodes.
fn insert<T>(node: &mut Vec<T>, at: usize, new: T) -> Option<Vec<T>> {
    if node.len() < FANOUT {
        node.insert(at, new);
        return None;
    }
    if at == FANOUT {
        return Some(vec![new]);
    }
    let mut upper = Vec::with_capacity(FANOUT);
    upper.extend(node.drain(FANOUT / 2..));
    match at.checked_sub(FANOUT / 2) {
        Some(at) => upper.insert(at, new),
        None => node.insert(at, new),
    }
    Some(upper)
}

fn join_if_small<K: Copy + Ord>(children: &mut Vec<Child<K>>, at: usize) {
    let is_small = |&lower: &usize| {
        (children.get(lower..lower + 2))
            .is_some_and(|pair| pair[0].node.width() + pair[1].node.width() <= FANOUT / 2)
    };
    let Some(lower) = [at.saturating_sub(1), at].into_iter().find(is_small) else {
        return;
    };
    match (children.remove(lower + 1).node, &mut children[lower].node) {
        (Node::Leaf(upper), Node::Leaf(lower)) => lower.extend(upper),
        (Node::Branch(upper), Node::Branch(lower)) => lower.extend(upper),
        _ => unreachable!("all leaves are at one depth"),
    }
    children[lower].refresh();
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn agrees_with_a_plain_map_as_it_fills_and_empties() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut tree, mut map) = (RankTree::default(), BTreeMap::new());
        for step in 0..60_000 {
            let key = random.u32(..5000);
            let weight = (step < 20_000 && random.u8(..4) > 0).then(|| random.u64(..1000));
            tree.set(key, weight);
            match weight {
                Some(weight) => map.insert(key, weight),
                None => map.remove(&key),
            };
            if step % 97 > 0 {
                continue;
            }
            let (key, most) = (random.u32(..5000), random.u64(..10));
            let mut light = map.iter().filter(|entry| *entry.1 <= most).map(|e| *e.0);
            let n = map.range(..key).count();
            assert_eq!((tree.len(), tree.rank(key)), (map.len(), n));
            assert_eq!(tree.get(key), map.get(&key).copied());
            assert_eq!(tree.nth(n), map.keys().nth(n).copied());
            assert_eq!(tree.least_weight(), map.values().min().copied());
            let first = tree.visit_light(most, ControlFlow::Break);
            assert_eq!(first, light.clone().next());
            let last = tree.visit_light_back(most, ControlFlow::Break);
            assert_eq!(last, light.next_back());
        }
        assert!(tree.heap_bytes() <= 1024, "{}", tree.heap_bytes());
    }
}
