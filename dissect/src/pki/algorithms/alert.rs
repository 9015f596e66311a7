//! The descriptions of the alerts that rules go by (RFC 8446 §6).

pub(crate) const CLOSE_NOTIFY: u8 = 0;
pub(crate) const UNEXPECTED_MESSAGE: u8 = 10;
pub(crate) const RECORD_OVERFLOW: u8 = 22;
pub(crate) const HANDSHAKE_FAILURE: u8 = 40;
pub(crate) const BAD_CERTIFICATE: u8 = 42;
pub(crate) const CERTIFICATE_UNKNOWN: u8 = 46;
pub(crate) const ILLEGAL_PARAMETER: u8 = 47;
pub(crate) const UNKNOWN_CA: u8 = 48;
pub(crate) const ACCESS_DENIED: u8 = 49;
pub(crate) const DECODE_ERROR: u8 = 50;
pub(crate) const PROTOCOL_VERSION: u8 = 70;
pub(crate) const INSUFFICIENT_SECURITY: u8 = 71;
pub(crate) const INTERNAL_ERROR: u8 = 80;
pub(crate) const MISSING_EXTENSION: u8 = 109;
pub(crate) const UNRECOGNIZED_NAME: u8 = 112;
pub(crate) const CERTIFICATE_REQUIRED: u8 = 116;
pub(crate) const NO_APPLICATION_PROTOCOL: u8 = 120;
