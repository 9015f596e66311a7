//! Certificate compression (RFC 8879).

use std::borrow::Cow;
use std::io::{self, Read};

use crate::base::limits::UNPACKED_BYTES;

const ZLIB: u16 = 1;
const BROTLI: u16 = 2;
const ZSTD: u16 = 3;

/// Every algorithm that has a code point.
pub(crate) const ALGORITHMS: [u16; 3] = [ZLIB, BROTLI, ZSTD];

/// The first seven bits of Brotli's large-window variant, which may ask for a gigabyte.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

/// Why a compressed certificate stays unreadable.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DecompressError {
    #[error("its compression algorithm, {0}, is unknown")]
    UnknownAlgorithm(u16),
    #[error("it declares {0} bytes, over the limit of {UNPACKED_BYTES}")]
    TooLarge(usize),
    #[error("it does not unpack to the {0} bytes that it declares")]
    WrongLength(usize),
    #[error("its compressed data is damaged ({0})")]
    Damaged(#[from] io::Error),
}

pub(crate) fn name(algorithm: u16) -> Cow<'static, str> {
    match algorithm {
        ZLIB => "zlib".into(),
        BROTLI => "brotli".into(),
        ZSTD => "zstd".into(),
        _ => format!("0x{algorithm:04x}").into(),
    }
}

/// The body of a Certificate message, which must be exactly `declared_len` bytes.
pub(crate) fn decompress(
    algorithm: u16,
    data: &[u8],
    declared_len: usize,
) -> Result<Vec<u8>, DecompressError> {
    if declared_len > UNPACKED_BYTES {
        return Err(DecompressError::TooLarge(declared_len));
    }
    let limit = declared_len + 1;
    let body = match algorithm {
        ZLIB => read_up_to(flate2::bufread::ZlibDecoder::new(data), limit)?,
        BROTLI
            if data
                .first()
                .is_some_and(|b| b & 0x7f == BROTLI_LARGE_WINDOW) =>
        {
            return Err(io::Error::other("a window that RFC 7932 does not allow").into());
        }
        BROTLI => read_up_to(brotli::Decompressor::new(data, 4096), limit)?,
        ZSTD => zstd::bulk::decompress(data, limit)?,
        _ => return Err(DecompressError::UnknownAlgorithm(algorithm)),
    };
    if body.len() != declared_len {
        return Err(DecompressError::WrongLength(declared_len));
    }
    Ok(body)
}

/// `body` at the algorithm's best setting, which a server that compresses once can afford.
pub(crate) fn compress(algorithm: u16, body: &[u8]) -> Option<Vec<u8>> {
    let packed = match algorithm {
        ZLIB => {
            let encoder = flate2::bufread::ZlibEncoder::new(body, flate2::Compression::best());
            read_up_to(encoder, usize::MAX)
        }
        BROTLI => read_up_to(
            brotli::CompressorReader::new(body, 4096, 11, 22),
            usize::MAX,
        ),
        ZSTD => zstd::bulk::compress(body, 19),
        _ => return None,
    };
    packed.ok()
}

/// With zstd at its default level, which takes a thousandth of the time of the best.
pub(crate) fn compress_quickly(body: &[u8]) -> Option<(u16, Vec<u8>)> {
    Some((
        ZSTD,
        zstd::bulk::compress(body, zstd::DEFAULT_COMPRESSION_LEVEL).ok()?,
    ))
}

fn read_up_to(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_declared_length_is_accepted() {
        let body = b"certificate ".repeat(50);
        for algorithm in ALGORITHMS {
            let packed = compress(algorithm, &body).unwrap();
            assert!(packed.len() < body.len() / 4);
            assert_eq!(decompress(algorithm, &packed, body.len()).unwrap(), body);
            for wrong in [0, body.len() - 1, body.len() + 1, UNPACKED_BYTES + 1] {
                assert!(decompress(algorithm, &packed, wrong).is_err());
            }
            assert!(decompress(algorithm, &packed[..packed.len() / 2], body.len()).is_err());
        }
    }

    #[test]
    fn an_unknown_algorithm_is_named() {
        let error = decompress(77, b"", 0).unwrap_err();
        assert_eq!(
            error.to_string(),
            "its compression algorithm, 77, is unknown"
        );
    }
}
