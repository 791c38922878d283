use super::host::{Field, Sink, Value};

/// Writes a reply as JSON text, straight into a buffer.
pub struct Json<'a> {
    out: &'a mut Vec<u8>,
    /// How many entries an open list still lacks.
    left: usize,
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, left: 0 }
    }

    #[inline(always)]
    fn write(&mut self, value: Value) {
        let out = &mut *self.out;
        let written = match value {
            Value::Nil => serde_json::to_writer(out, &()),
            Value::Int(digit @ 0..10) => return out.push(b'0' + digit as u8),
            Value::Int(number) => serde_json::to_writer(out, &number),
            Value::Text(utf8) => {
                serde_json::to_writer(out, str::from_utf8(utf8).expect("a sale has only UTF-8"))
            }
            Value::Nested(write) => return write(&mut Json::new(out)),
        };
        written.expect("a vector takes any bytes");
    }

    fn entry(&mut self, value: Value) {
        self.write(value);
        self.end_entry();
    }

    fn end_entry(&mut self) {
        if self.left > 0 {
            self.left -= 1;
            self.out.push(if self.left > 0 { b',' } else { b']' });
        }
    }
}

impl Sink for Json<'_> {
    fn nil(&mut self) {
        self.entry(Value::Nil);
    }

    fn int(&mut self, value: i64) {
        self.entry(Value::Int(value));
    }

    fn text(&mut self, utf8: &[u8]) {
        self.entry(Value::Text(utf8));
    }

    fn list(&mut self, len: usize) {
        assert_eq!(self.left, 0, "no list is an entry of another");
        self.left = len;
        self.out
            .extend_from_slice(if len > 0 { b"[" } else { b"[]" });
    }

    fn map(&mut self, groups: &[&[Field]]) {
        let mut opening = *b"{\"";
        for &group in groups {
            for &(name, value) in group {
                self.out.extend_from_slice(&opening);
                self.out.extend_from_slice(name.as_bytes());
                self.out.extend_from_slice(b"\":");
                self.write(value);
                opening[0] = b',';
            }
        }
        self.out.push(b'}');
        self.end_entry();
    }
}
