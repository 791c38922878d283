use arrayvec::ArrayVec;

use super::host::Sink;

/// The deepest reply: a page, its events, an event, its order, its refunds, a refund, its items, a line.
const DEPTH_MAX: usize = 8;

struct Open {
    is_map: bool,
    /// A map's names and values are counted apart.
    left: usize,
}

/// Writes a reply as JSON text, straight into a buffer.
pub struct Json<'a> {
    out: &'a mut Vec<u8>,
    open: ArrayVec<Open, DEPTH_MAX>,
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self {
            out,
            open: ArrayVec::new(),
        }
    }

    fn scalar(&mut self, write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>) {
        write(self.out).expect("a vector takes any bytes");
        self.end_value();
    }

    fn begin(&mut self, is_map: bool, left: usize) {
        self.out.push(if is_map { b'{' } else { b'[' });
        if left > 0 {
            return self.open.push(Open { is_map, left });
        }
        self.out.push(if is_map { b'}' } else { b']' });
        self.end_value();
    }

    /// Writes what follows a value: a separator, or the brackets that it completes.
    fn end_value(&mut self) {
        while let Some(open) = self.open.last_mut() {
            open.left -= 1;
            if open.left > 0 {
                return self.out.push(if open.is_map && open.left % 2 == 1 {
                    b':'
                } else {
                    b','
                });
            }
            self.out.push(if open.is_map { b'}' } else { b']' });
            self.open.pop();
        }
    }
}

impl Sink for Json<'_> {
    fn nil(&mut self) {
        self.scalar(|out| serde_json::to_writer(out, &()));
    }

    fn int(&mut self, value: i64) {
        self.scalar(|out| serde_json::to_writer(out, &value));
    }

    fn text(&mut self, utf8: &[u8]) {
        self.scalar(|out| serde_json::to_writer(out, &*String::from_utf8_lossy(utf8)));
    }

    fn list(&mut self, len: usize) {
        self.begin(false, len);
    }

    fn map(&mut self, len: usize) {
        self.begin(true, len * 2);
    }
}
