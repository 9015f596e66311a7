//! Handshakes made up packet by packet, as raw IP frames.

// Each suite uses its own part.
#![allow(dead_code)]

pub(crate) mod capture;
pub(crate) mod dtls;
pub(crate) mod quic;
pub(crate) mod tcp;
pub(crate) mod tls;

pub(crate) const MS: i64 = 1_000_000;
