//! From a captured frame to a packet, and what only a view of all flows can add to it.

mod attempts;
mod ice;
pub(crate) mod link;
pub(crate) mod lookups;
mod opening;
pub(crate) mod packet;
pub(crate) mod recognize;
mod relays;
mod stun;
mod turn;
pub(crate) mod unanalyzed;
