//! Who is invited and who is banned.

use crate::sale::store::{Hash, Index, Paged};
use crate::sale::terms::{Hashed, Name, Standing};

#[derive(Clone, Debug, Default)]
pub struct Access {
    list: Paged<(Box<[u8]>, Standing)>,
    by_name: Index,
    name_bytes: usize,
}

impl Access {
    pub fn count(&self) -> usize {
        self.list.len()
    }

    #[inline]
    pub fn prefetch(&self, user: Hashed) {
        self.by_name.prefetch(user.hash);
    }

    #[inline]
    pub fn standing(&self, user: Hashed) -> Option<Standing> {
        self.find(user).map(|at| self.list[at].1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Name<'_>, Standing)> {
        self.list
            .iter()
            .map(|(name, standing)| (Name(name), *standing))
    }

    pub(super) fn set(&mut self, user: Hashed, standing: Option<Standing>) {
        let bytes = user.name.0.len().next_multiple_of(8);
        match (self.find(user), standing) {
            (Some(at), Some(standing)) => self.list[at].1 = standing,
            (None, Some(standing)) => {
                self.by_name.insert(user.hash, self.list.len() as u32);
                self.list.push((user.name.0.into(), standing));
                self.name_bytes += bytes;
            }
            (Some(at), None) => {
                self.by_name.remove(user.hash, at as u32);
                self.list.swap_remove(at);
                self.name_bytes -= bytes;
                if at < self.list.len() {
                    let moved = Hash::of(&self.list[at].0);
                    self.by_name
                        .replace(moved, self.list.len() as u32, at as u32);
                }
            }
            (None, None) => {}
        }
    }

    #[inline]
    fn find(&self, user: Hashed) -> Option<usize> {
        let theirs = |at| Some(at as usize).filter(|&at| *self.list[at].0 == *user.name.0);
        self.by_name.find(user.hash, theirs)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.list.heap_bytes() + self.by_name.heap_bytes() + self.name_bytes
    }
}
