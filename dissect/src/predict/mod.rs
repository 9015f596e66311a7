//! What a handshake or a certificate chain would cost under other conditions.

mod certificates;
pub mod chain;
mod lossy;
pub mod whatif;
