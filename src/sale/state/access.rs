//! Who is invited and who is banned.

use crate::sale::store::{Hash, Index, Paged};
use crate::sale::terms::{Hashed, Name, Standing};

/// A sale that lists nobody pays one word for this.
#[derive(Clone, Debug, Default)]
pub struct Access(Option<Box<Listed>>);

#[derive(Clone, Debug, Default)]
struct Listed {
    users: Paged<(Box<[u8]>, Standing)>,
    by_name: Index,
    name_bytes: usize,
}

impl Access {
    #[inline]
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(0, |listed| listed.users.len())
    }

    #[inline]
    pub fn prefetch(&self, user: Hashed) {
        if let Some(listed) = &self.0 {
            listed.by_name.prefetch(user.hash);
        }
    }

    #[inline]
    pub fn standing(&self, user: Hashed) -> Option<Standing> {
        let listed = self.0.as_ref()?;
        listed.find(user).map(|at| listed.users[at].1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Name<'_>, Standing)> {
        let users = self.0.iter().flat_map(|listed| listed.users.iter());
        users.map(|(name, standing)| (Name(name), *standing))
    }

    pub(super) fn set(&mut self, user: Hashed, standing: Option<Standing>) {
        self.0.get_or_insert_default().set(user, standing);
        self.0.take_if(|listed| listed.users.len() == 0);
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |listed| {
            let own = size_of::<Listed>() + listed.name_bytes;
            own + listed.users.heap_bytes() + listed.by_name.heap_bytes()
        })
    }
}

impl Listed {
    fn find(&self, user: Hashed) -> Option<usize> {
        let theirs = |at| Some(at as usize).filter(|&at| *self.users[at].0 == *user.name.0);
        self.by_name.find(user.hash, theirs)
    }

    fn set(&mut self, user: Hashed, standing: Option<Standing>) {
        let bytes = user.name.0.len().next_multiple_of(8);
        match (self.find(user), standing) {
            (Some(at), Some(standing)) => self.users[at].1 = standing,
            (None, Some(standing)) => {
                self.by_name.insert(user.hash, self.users.len() as u32);
                self.users.push((user.name.0.into(), standing));
                self.name_bytes += bytes;
            }
            (Some(at), None) => {
                self.by_name.remove(user.hash, at as u32);
                self.users.swap_remove(at);
                self.name_bytes -= bytes;
                if at < self.users.len() {
                    let (moved, from) = (Hash::of(&self.users[at].0), self.users.len());
                    self.by_name.replace(moved, from as u32, at as u32);
                }
            }
            (None, None) => {}
        }
    }
}
