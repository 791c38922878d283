//! The field types of the stored format. Fixed-width numbers are little-endian.
//!
//! ```text
//! varint   LEB128
//! bytes    varint length, then the bytes
//! ```

#[inline(always)]
pub fn varint(mut value: u64, mut push: impl FnMut(u8)) {
    while value >= 0x80 {
        push(value as u8 | 0x80);
        value >>= 7;
    }
    push(value as u8);
}

pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// The low `N` bytes.
    #[inline(always)]
    pub fn fixed<const N: usize>(&mut self, value: u64) {
        self.0.extend_from_slice(&value.to_le_bytes()[..N]);
    }

    #[inline]
    pub fn varint(&mut self, value: u64) {
        varint(value, |byte| self.0.push(byte));
    }

    /// Zero stands for none.
    pub fn optional(&mut self, value: Option<u64>) {
        self.varint(value.unwrap_or(0));
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}

/// Every read gives `None` on input that is cut short or out of range. None allocates.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Gives what `read` gives, and the bytes that it took.
    #[inline]
    pub fn span<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<(T, &'a [u8])> {
        let before = self.rest;
        let value = read(self)?;
        Some((value, &before[..before.len() - self.rest.len()]))
    }

    /// Reads a field only if it is there.
    #[inline]
    pub fn when<T>(
        &mut self,
        is_there: bool,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<Option<T>> {
        if is_there {
            read(self).map(Some)
        } else {
            Some(None)
        }
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    pub fn flag(&mut self) -> Option<bool> {
        self.byte().filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }

    #[inline]
    pub fn fixed<const N: usize>(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(self.rest.split_off(..N)?);
        Some(u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            return Some((*byte).into());
        }
        let (value, rest) = self.long_varint()?;
        self.rest = rest;
        Some(value)
    }

    /// Nine bytes at most: nothing stored needs the 64th bit.
    fn long_varint(mut self) -> Option<(u64, &'a [u8])> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, self.rest));
            }
        }
        None
    }

    #[inline(always)]
    pub fn varint32(&mut self) -> Option<u32> {
        self.varint()?.try_into().ok()
    }

    /// Zero stands for none.
    pub fn optional(&mut self) -> Option<Option<u64>> {
        self.varint().map(|value| (value != 0).then_some(value))
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.rest.split_off(..length)
    }
}
