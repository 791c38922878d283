use std::ops::{Index, IndexMut};

const PAGE_LEN: usize = 1024;

/// A vector that never copies more than one page to grow. The first page starts small.
#[derive(Clone, Debug)]
pub struct Paged<T> {
    pages: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            len: 0,
        }
    }
}

impl<T> Paged<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, value: T) {
        if self.len.is_multiple_of(PAGE_LEN) {
            self.add_page();
        }
        self.pages[self.len / PAGE_LEN].push(value);
        self.len += 1;
    }

    #[cold]
    fn add_page(&mut self) {
        if self.pages.is_empty() {
            self.pages = vec![Vec::with_capacity(1)];
        } else {
            self.pages.push(Vec::with_capacity(PAGE_LEN));
        }
    }

    /// Removes an element, and puts the last in its place.
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.len -= 1;
        let last = self.pages[self.len / PAGE_LEN].pop();
        let last = last.expect("no page is empty");
        self.pages.pop_if(|page| page.is_empty());
        if index == self.len {
            return last;
        }
        std::mem::replace(&mut self[index], last)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flatten()
    }

    pub fn heap_bytes(&self) -> usize {
        let slots: usize = self.pages.iter().map(Vec::capacity).sum();
        slots * size_of::<T>() + self.pages.capacity() * size_of::<Vec<T>>()
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE_LEN][index % PAGE_LEN]
    }
}

impl<T> IndexMut<usize> for Paged<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[index / PAGE_LEN][index % PAGE_LEN]
    }
}
