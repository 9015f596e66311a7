//! What a client sends over TCP before its ClientHello.

mod proxy;
mod starttls;

pub use proxy::ProxyHeader;
pub(super) use starttls::Refusal;
pub use starttls::Starttls;
