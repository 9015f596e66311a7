//! What a handshake or a certificate chain would cost under other conditions.

pub mod chain;
pub mod whatif;
