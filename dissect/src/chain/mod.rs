//! What a certificate chain costs on the wire, and what is wrong with it.

mod message;
mod resign;

pub(crate) use message::compressed_bytes;
pub(crate) use resign::resigned_bytes;
