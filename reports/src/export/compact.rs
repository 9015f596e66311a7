//! A serializer for rows: the bytes of `serde_json::to_vec`, in a fraction of its time.
//!
//! It does not search field names for what to escape, and prints whole nanoseconds with integer
//! arithmetic. Unusual strings and floats go to `serde_json`, and unusual shapes are declined.

use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Impossible, SerializeMap, SerializeSeq, SerializeStruct, Serializer};

/// Enough for most handshakes, so that a row is allocated once.
const ROW_BYTES: usize = 6 << 10;

/// None if the value has a shape that no row has, or fails to serialize.
pub(super) fn to_vec(value: &impl Serialize) -> Option<Vec<u8>> {
    let mut compact = Compact(Vec::with_capacity(ROW_BYTES));
    value.serialize(&mut compact).ok()?;
    Some(compact.0)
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

    /// Gathers the digits in a register: a copy of varying length costs more than they do.
    fn integer(&mut self, value: u64) -> Outcome {
        let Ok(mut rest @ ..100_000_000) = u32::try_from(value) else {
            return self.general(value);
        };
        let (mut digits, mut end) = (0_u64, self.0.len());
        loop {
            digits = digits << 8 | u64::from(b'0' + (rest % 10) as u8);
            (rest, end) = (rest / 10, end + 1);
            if rest == 0 {
                break;
            }
        }
        self.0.extend_from_slice(&digits.to_le_bytes());
        self.0.truncate(end);
        Ok(())
    }

    /// No two decimals of up to 15 digits share an `f64`, so these digits are its shortest form.
    fn float(&mut self, value: f64) -> Outcome {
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
