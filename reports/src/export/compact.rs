//! A serializer for rows: the bytes of `serde_json::to_vec`, in a fraction of its time.
//!
//! It does not search field names for what to escape, and prints whole nanoseconds with integer
//! arithmetic. Unusual strings and floats go to `serde_json`, and unusual shapes are declined.

use std::cell::Cell;
use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Impossible, SerializeMap, SerializeSeq, SerializeStruct, Serializer};

/// A buffer that has grown past this is not kept.
const KEPT_BYTES: usize = 64 << 10;

thread_local! {
    /// Fresh memory was last used by the thread that writes the rows out, and is slow to write
    /// piece by piece. This stays in the cache.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// None if the value has a shape that no row has, or fails to serialize.
pub(super) fn to_vec(value: &impl Serialize) -> Option<Vec<u8>> {
    let mut compact = Compact(SCRATCH.take());
    value.serialize(&mut compact).ok()?;
    // With room for a newline.
    let mut row = Vec::with_capacity(compact.0.len() + 1);
    row.append(&mut compact.0);
    if compact.0.capacity() <= KEPT_BYTES {
        SCRATCH.set(compact.0);
    }
    Some(row)
}

struct Compact(Vec<u8>);

#[derive(Debug, thiserror::Error)]
#[error("this value needs the general serializer")]
struct Declined;

impl ser::Error for Declined {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

type Outcome<T = ()> = Result<T, Declined>;

impl Compact {
    #[inline(always)]
    fn raw(&mut self, text: &str) -> Outcome {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline(always)]
    fn quoted(&mut self, plain: &str) -> Outcome {
        debug_assert!(is_plain(plain));
        self.raw("\"")?;
        self.raw(plain)?;
        self.raw("\"")
    }

    #[inline(always)]
    fn element(&mut self, value: &(impl Serialize + ?Sized)) -> Outcome {
        value.serialize(&mut *self)?;
        self.raw(",")
    }

    /// The bracket replaces the last element's comma.
    #[inline]
    fn close(&mut self, bracket: &str) -> Outcome {
        self.0.pop_if(|last| *last == b',');
        self.raw(bracket)
    }

    #[inline(never)]
    fn general(&mut self, value: impl Serialize) -> Outcome {
        serde_json::to_writer(&mut self.0, &value).map_err(|_| Declined)
    }

    #[inline]
    fn integer(&mut self, value: u64) -> Outcome {
        match value {
            0..10 => self.0.push(b'0' + value as u8),
            10..100_000_000 => self.digits(value),
            _ => return self.general(value),
        }
        Ok(())
    }

    /// Splits up to eight digits inside one register, without a branch to mispredict.
    fn digits(&mut self, value: u64) {
        let fours = (value / 10_000) | ((value % 10_000) << 32);
        let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
        let twos = hundreds | ((fours - hundreds * 100) << 16);
        let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
        let digits = tens | ((twos - tens * 10) << 8);
        let zeros = digits.trailing_zeros() / 8;
        let end = self.0.len() + 8 - zeros as usize;
        let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros);
        self.0.extend_from_slice(&text.to_le_bytes());
        self.0.truncate(end);
    }

    /// No two decimals of up to 15 digits share an `f64`, so these digits are its shortest form.
    fn float(&mut self, value: f64) -> Outcome {
        if value.to_bits() == 0 {
            return self.raw("0.0");
        }
        let thousandths = (value * 1e3 + 0.5) as i64;
        let is_exact = (thousandths as f64 / 1e3).to_bits() == value.to_bits();
        if !is_exact || !(0..10_i64.pow(15)).contains(&thousandths) {
            return self.general(value);
        }
        self.integer(thousandths as u64 / 1000)?;
        let fraction = thousandths as u64 % 1000;
        let [a, b, c] = [fraction / 100, fraction / 10 % 10, fraction % 10].map(|d| b'0' + d as u8);
        self.0.extend_from_slice(&[b'.', a, b, c]);
        let zeros = usize::from(c == b'0') + usize::from([b, c] == *b"00");
        self.0.truncate(self.0.len() - zeros);
        Ok(())
    }
}

/// Whether JSON escapes none of it. Without an early exit, the scan vectorizes.
fn is_plain(text: &str) -> bool {
    let is_plain = |byte| (byte >= b' ') & (byte != b'"') & (byte != b'\\');
    text.bytes().fold(true, |all, byte| all & is_plain(byte))
}

/// Methods that hand their value to one of [`Compact`]'s.
macro_rules! forward {
    ($to:ident: $($method:ident($value:ty)),+) => {$(
        #[inline]
        fn $method(self, value: $value) -> Outcome {
            self.$to(value.into())
        }
    )+};
}

/// Methods for shapes that no row has.
macro_rules! decline {
    ($($method:ident($($argument:ty),+) -> $result:ty;)+) => {$(
        fn $method(self, $(_: $argument),+) -> Outcome<$result> {
            Err(Declined)
        }
    )+};
}

type Never = Impossible<(), Declined>;

impl Serializer for &mut Compact {
    type Ok = ();
    type Error = Declined;
    type SerializeSeq = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    forward!(integer: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    forward!(float: serialize_f64(f64));

    decline! {
        serialize_i8(i8) -> ();
        serialize_i16(i16) -> ();
        serialize_i32(i32) -> ();
        serialize_i64(i64) -> ();
        serialize_f32(f32) -> ();
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit_struct(&'static str) -> ();
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Outcome {
        Err(Declined)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Outcome {
        match value {
            true => self.raw("true"),
            false => self.raw("false"),
        }
    }

    fn serialize_str(self, text: &str) -> Outcome {
        match is_plain(text) {
            true => self.quoted(text),
            false => self.general(text),
        }
    }

    #[inline]
    fn serialize_unit(self) -> Outcome {
        self.raw("null")
    }

    #[inline]
    fn serialize_none(self) -> Outcome {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Outcome {
        value.serialize(self)
    }

    #[inline(always)]
    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Outcome {
        self.quoted(name)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        self.raw("[").map(|()| self)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Outcome<Self> {
        self.raw("{").map(|()| self)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Outcome<Self> {
        self.serialize_map(None)
    }
}

impl SerializeSeq for &mut Compact {
    type Ok = ();
    type Error = Declined;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        self.element(value)
    }

    #[inline]
    fn end(self) -> Outcome {
        self.close("]")
    }
}

impl SerializeMap for &mut Compact {
    type Ok = ();
    type Error = Declined;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome {
        key.serialize(&mut **self)?;
        match self.0.last() {
            Some(b'"') => self.raw(":"),
            _ => Err(Declined),
        }
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        self.element(value)
    }

    #[inline]
    fn end(self) -> Outcome {
        self.close("}")
    }
}

impl SerializeStruct for &mut Compact {
    type Ok = ();
    type Error = Declined;

    /// Inlined, so that the name is copied as a constant.
    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        debug_assert!(is_plain(name));
        self.raw("\"")?;
        self.raw(name)?;
        self.raw("\":")?;
        self.element(value)
    }

    #[inline]
    fn end(self) -> Outcome {
        self.close("}")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use tlsprof_dissect::{Causes, Handshake};

    use super::*;

    #[track_caller]
    fn assert_same(value: impl Serialize) {
        let ours = String::from_utf8(to_vec(&value).unwrap()).unwrap();
        assert_eq!(ours, serde_json::to_string(&value).unwrap());
    }

    #[test]
    fn a_row_is_as_serde_json_writes_it() {
        let mut handshake = Handshake::default();
        handshake.sni = Some("a\"b\\c\n\u{1f}µ,".to_owned());
        handshake.causes_us = Some(Causes::from_fn(|cause| f64::from(cause as u8) * 12.5));
        assert_same(handshake);
        assert_same(vec![vec![], vec![","]]);
    }

    #[test]
    fn numbers_are_as_serde_json_writes_them() {
        for odd in [0.0, -0.0, -1.5, 1e-7, 1e12, 1e16, f64::NAN, f64::INFINITY] {
            assert_same(odd);
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let whole = random.u64(..) >> random.u32(..64);
            assert_same(whole);
            assert_same(whole as f64 / 1e3);
            assert_same(f64::from_bits(random.u64(..)));
        }
    }

    #[test]
    fn declines_what_it_would_get_wrong() {
        assert_eq!(to_vec(&BTreeMap::from([(1_u8, true)])), None);
        assert_eq!(to_vec(&(1_u8, 2_u8)), None);
    }
}
