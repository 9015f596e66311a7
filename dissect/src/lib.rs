//! Packets to handshakes: bytes, causes, chains and predictions.
//!
//! This crate is internal to `tlsprof`, and promises no stable API. It does no I/O and reads no
//! clock, so one capture always yields one answer.
//!
//! # From a packet to its row
//!
//! Take a segment from the middle of a server's Certificate message, which waited for an ACK.
//!
//! 1. [`Decoder::decode`] strips the link layers and tunnels off its [`Frame`], and gives a
//!    [`Packet`] (`decode`).
//! 2. [`Analyzer::push`] finds its connection by the addresses and ports (`follow`).
//! 3. That TCP connection logs its headers, and puts its payload in order (`transport`).
//! 4. Once the record is whole, it is decrypted if there are keys, and its messages are read (`tls`).
//!    The certificates are measured (`pki`).
//! 5. When the handshake is over, [`Analyzer::poll`] gives an [`Observation`]. The segment is now one
//!    packet of its trace (`observed`), which says when it passed the capture point.
//! 6. [`explain()`] works out when each packet left its sender and reached its receiver, and which
//!    ones were dropped (`place`).
//! 7. It then walks back from the last Finished, and asks the transport what released each packet
//!    (`explain`). This one left as an ACK arrived, with a full congestion window, so that round
//!    trip is charged to `window`. Where a packet was dropped, a model of the sender says what the
//!    flight would have taken otherwise (`sender`).
//! 8. The wait becomes a [`Finding`] with its frames and a sentence (`wording`), in a [`Handshake`]
//!    (`model`). That is the row which every report and export reads. Had the handshake failed,
//!    [`Explained::compare`] would add what the capture's other handshakes show, from their [`History`].
//! 9. [`whatif`] and [`chain`] play the same flight through the sender model after a change
//!    (`predict`).
//!
//! Each stage is a folder, and imports only those that are declared before it here.
//! `tests/layout` holds the crate to that.

#![forbid(unsafe_code)]

mod base;

mod model;

mod pki;

mod wording;

mod decode;

mod observed;

mod tls;

mod place;

mod sender;

mod transport;

mod follow;

mod predict;

mod explain;

pub use base::limits::{CAPTURE_GAP_NANOS, SHARDS};
pub use base::loss::{Loss, LossChain, LossState};
pub use base::secret_store::{Overflow, SecretBytes};
pub use base::secrets::{ClientRandom, SecretLabel, Secrets};
pub use base::time::Timestamp;
pub use base::units;
pub use decode::link::*;
pub use decode::packet::{Frame, LinkType, Packet};
pub use explain::history::{History, Precedent};
pub use explain::{Context, Explained, explain, needs_history, spans};
pub use follow::Analyzer;
pub use model::*;
pub use pki::algorithms;
pub use predict::{chain, whatif};
pub use transport::{Identity, Observation, Unopened};
pub use wording::what_happened;
