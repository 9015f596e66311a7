//! The bytes of a key log's secrets, of which only the latest stay in memory.

use std::io;

use smallvec::{SmallVec, smallvec};

/// Secrets begin at multiples of this, so that 32 bits can place 64 GiB of them.
const UNIT: usize = 16;
/// Enough for about 30,000 connections.
const IN_MEMORY_BYTES: usize = 4 << 20;

/// One secret. A secret of any of TLS's hashes needs no allocation.
pub type SecretBytes = SmallVec<[u8; 64]>;

/// Room for secrets outside the process's memory.
pub trait Overflow: Send + Sync {
    /// Stores `bytes` from `offset` on.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Fills `bytes` with what was stored from `offset` on.
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

#[derive(Default)]
pub(super) struct SecretStore {
    overflow: Option<Box<dyn Overflow>>,
    /// How much the overflow holds. `latest` follows that.
    moved: u64,
    latest: Vec<u8>,
    /// The overflow took no more, so all further secrets stay in memory.
    is_full: bool,
}

impl SecretStore {
    pub(super) fn with_overflow(overflow: Box<dyn Overflow>) -> Self {
        Self {
            overflow: Some(overflow),
            ..Self::default()
        }
    }

    /// Returns the secret's place.
    pub(super) fn add(&mut self, secret: &[u8]) -> Option<u32> {
        if self.latest.len() + secret.len() > IN_MEMORY_BYTES
            && !self.is_full
            && let Some(overflow) = &mut self.overflow
        {
            self.is_full = overflow.write_at(self.moved, &self.latest).is_err();
            if !self.is_full {
                self.moved += self.latest.len() as u64;
                self.latest.clear();
            }
        }
        let place = u32::try_from((self.moved + self.latest.len() as u64) / UNIT as u64).ok()?;
        self.latest.extend_from_slice(secret);
        self.latest
            .resize(self.latest.len().next_multiple_of(UNIT), 0);
        Some(place)
    }

    pub(super) fn get(&self, place: u32, length: u8) -> Option<SecretBytes> {
        let (offset, length) = (u64::from(place) * UNIT as u64, usize::from(length));
        if let Some(start) = offset.checked_sub(self.moved) {
            return Some(SecretBytes::from_slice(
                &self.latest[start as usize..][..length],
            ));
        }
        let mut secret = smallvec![0; length];
        self.overflow.as_ref()?.read_at(offset, &mut secret).ok()?;
        Some(secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes so many bytes, and then fails as a full disk does.
    struct Disk(Vec<u8>, usize);

    impl Overflow for Disk {
        fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
            assert_eq!(offset, self.0.len() as u64);
            if self.0.len() + bytes.len() > self.1 {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.0.extend(bytes);
            Ok(())
        }

        fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
            bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
            Ok(())
        }
    }

    #[test]
    fn every_secret_comes_back_however_much_the_overflow_takes() {
        let secret = |number: u32| number.to_le_bytes().repeat(51 + number as usize % 12);
        for (room, moves) in [(0, 0), (IN_MEMORY_BYTES, 1), (usize::MAX, 2)] {
            let mut store = SecretStore::with_overflow(Box::new(Disk(Vec::new(), room)));
            let places: Vec<_> = (0..45_000)
                .map(|number| store.add(&secret(number)))
                .collect();
            assert_eq!((store.moved as usize).div_ceil(IN_MEMORY_BYTES), moves);
            for (number, place) in (0..).zip(places) {
                let found = store.get(place.unwrap(), secret(number).len() as u8);
                assert_eq!(found.as_deref(), Some(&secret(number)[..]));
            }
        }
    }
}
