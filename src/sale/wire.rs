//! The field types of the stored format. Fixed-width numbers are little-endian.
//!
//! ```text
//! varint   LEB128
//! time     6 bytes: Unix milliseconds
//! bytes    varint length, then the bytes
//! ```

use super::UnixMs;

const TIME_BYTES: usize = 6;

pub fn varint(mut value: u64, mut push: impl FnMut(u8)) {
    while value >= 0x80 {
        push(value as u8 | 0x80);
        value >>= 7;
    }
    push(value as u8);
}

pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    pub fn fixed(&mut self, value: u64) {
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    pub fn varint(&mut self, value: u64) {
        varint(value, |byte| self.0.push(byte));
    }

    pub fn time(&mut self, time: UnixMs) {
        self.0
            .extend_from_slice(&time.0.to_le_bytes()[..TIME_BYTES]);
    }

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
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    pub fn flag(&mut self) -> Option<bool> {
        self.byte().filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }

    pub fn fixed(&mut self) -> Option<u64> {
        self.little_endian::<8>()
    }

    pub fn time(&mut self) -> Option<UnixMs> {
        self.little_endian::<TIME_BYTES>().map(UnixMs)
    }

    fn little_endian<const N: usize>(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(self.rest.split_off(..N)?);
        Some(u64::from_le_bytes(bytes))
    }

    /// Nine bytes at most: nothing stored needs the 64th bit.
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn varint32(&mut self) -> Option<u32> {
        self.varint()?.try_into().ok()
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.rest.split_off(..length)
    }
}
