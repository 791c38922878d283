const PAGE_BITS: u32 = 16;
const FIRST_PAGE_BITS: u32 = 8;

/// Where a record starts: its page, then [`PAGE_BITS`] of offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position(u64);

/// The position of a record that an index points to. Only the first 4 GiB have one.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub u32);

impl Position {
    pub fn address(self) -> Address {
        Address(
            self.0
                .try_into()
                .expect("`has_room` was checked before the record was written"),
        )
    }
}

impl From<Address> for Position {
    fn from(address: Address) -> Self {
        Self(address.0.into())
    }
}

/// Append-only pages of whole records. Pages double from 256 bytes to 64 KiB.
///
/// Where a page ends depends on the records alone, so equal sales give equal snapshots.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pages: Vec<Vec<u8>>,
}

impl Log {
    pub fn append(&mut self, record: &[u8]) -> Position {
        let count = self.pages.len();
        if self
            .pages
            .last()
            .is_none_or(|page| page.len() + record.len() > page_bytes(count - 1))
        {
            self.pages
                .push(Vec::with_capacity(page_bytes(count).max(record.len())));
        }
        let last = self.pages.len() - 1;
        let page = &mut self.pages[last];
        let position = Position((last as u64) << PAGE_BITS | page.len() as u64);
        page.extend_from_slice(record);
        position
    }

    /// Whether the next record gets an [`Address`], even if an epoch is written before it.
    pub fn has_room(&self) -> bool {
        self.has_room_for(2)
    }

    pub fn has_room_for(&self, records: usize) -> bool {
        self.pages.len() + records <= 1 << (u32::BITS - PAGE_BITS)
    }

    /// The bytes from a record to the end of its page.
    pub fn at(&self, position: Position) -> &[u8] {
        let (page, offset) = split(position);
        &self.pages[page][offset..]
    }

    /// Runs of whole records, from a record to the end of the log.
    pub fn runs_from(&self, position: Position) -> impl Iterator<Item = &[u8]> {
        let (page, offset) = split(position);
        let pages = self.pages[page..].iter().enumerate();
        pages.map(move |(index, page)| &page[if index == 0 { offset } else { 0 }..])
    }

    pub fn heap_bytes(&self) -> usize {
        let bytes: usize = self.pages.iter().map(Vec::capacity).sum();
        bytes + self.pages.capacity() * size_of::<Vec<u8>>()
    }

    /// Stands in for 4 GiB of records.
    #[cfg(test)]
    pub fn use_up_addresses(&mut self) {
        self.pages.resize(1 << (u32::BITS - PAGE_BITS), Vec::new());
    }
}

fn page_bytes(page: usize) -> usize {
    1 << (FIRST_PAGE_BITS as usize + page).min(PAGE_BITS as usize)
}

fn split(position: Position) -> (usize, usize) {
    (
        (position.0 >> PAGE_BITS) as usize,
        position.0 as usize & ((1 << PAGE_BITS) - 1),
    )
}
