//! The binary form that ids and signatures are computed over.
//!
//! Sets and maps are B-trees because a node sorts them by key before it hashes anything, whatever
//! order the JSON had.

use std::collections::{BTreeMap, BTreeSet};

/// A value with a binary form.
pub trait Wire {
    fn write(&self, out: &mut Vec<u8>);

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(256);
        self.write(&mut out);
        out
    }
}

/// Unsigned LEB128.
pub(crate) fn write_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value.to_le_bytes()[0] | 0x80);
        value >>= 7;
    }
    out.push(value.to_le_bytes()[0]);
}

pub(crate) fn write_counted_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_varint(bytes.len(), out);
    out.extend_from_slice(bytes);
}

fn write_list(items: impl ExactSizeIterator<Item = impl Wire>, out: &mut Vec<u8>) {
    write_varint(items.len(), out);
    items.for_each(|item| item.write(out));
}

macro_rules! little_endian {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
little_endian!(u16, i16, u32, i64);

impl Wire for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl<T: Wire> Wire for &T {
    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self.iter(), out);
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self.iter(), out);
    }
}

impl<T: Wire> Wire for BTreeSet<T> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self.iter(), out);
    }
}

impl<K: Wire, V: Wire> Wire for BTreeMap<K, V> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self.iter(), out);
    }
}
