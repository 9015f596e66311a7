//! Where the secrets of a long key log wait until they are needed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use aes::Aes256;
use ctr::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use tlsprof_dissect::Overflow;

type Cipher = ctr::Ctr64BE<Aes256>;

/// A temporary file without a name, which is made when it is first written. It is encrypted under a
/// key that only this process has, so no secret is left on the disk.
#[derive(Default)]
pub struct EncryptedFile(Option<Mutex<(File, Cipher)>>);

fn create() -> io::Result<Mutex<(File, Cipher)>> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|cause| io::Error::other(cause.to_string()))?;
    let cipher = Cipher::new(&key.into(), &[0; 16].into());
    Ok(Mutex::new((tempfile::tempfile()?, cipher)))
}

impl Overflow for EncryptedFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let open = match &mut self.0 {
            Some(open) => open,
            None => self.0.insert(create()?),
        };
        let (file, cipher) = open.get_mut().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        cipher.seek(offset);
        bytes.chunks(64 << 10).try_for_each(|plain| {
            let mut sealed = plain.to_vec();
            cipher.apply_keystream(&mut sealed);
            file.write_all(&sealed)
        })
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let open = self.0.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?;
        let (file, cipher) = &mut *open.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)?;
        cipher.seek(offset);
        cipher.apply_keystream(bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(overflow: EncryptedFile) -> Vec<u8> {
        let (mut file, _) = overflow.0.unwrap().into_inner().unwrap();
        let mut bytes = Vec::new();
        file.rewind().unwrap();
        file.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn secrets_come_back_and_never_reach_the_file() {
        let secrets: Vec<u8> = (0..70_000_u32).map(|at| (at % 251) as u8).collect();
        let files = [(); 2].map(|()| {
            let mut overflow = EncryptedFile::default();
            overflow.write_at(0, &secrets[..48]).unwrap();
            overflow.write_at(48, &secrets[48..]).unwrap();
            for start in [65_570, 0, 32] {
                let mut secret = [0; 48];
                overflow.read_at(start as u64, &mut secret).unwrap();
                assert_eq!(secret, secrets[start..start + 48]);
            }
            stored(overflow)
        });
        assert_eq!(files[0].len(), secrets.len());
        assert!(!files[0].windows(16).any(|bytes| *bytes == secrets[..16]));
        assert_ne!(files[0], files[1]);
    }
}
