//! Handshakes of different shapes against one endpoint, and what their differences prove.
//!
//! The first handshakes lead to a [`Verdict`] on the server and the path. Follow-up handshakes then
//! find its [`Reason`], and what else the server supports.

mod attempt;
mod deadline;
mod follow_up;
mod hello;
mod preamble;
mod quic;
mod server_hello;
mod target;
mod tcp;
mod verdict;
mod verifier;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tlsprof_dissect::Transport;

use super::{Error, KeyExchange, threads};
pub use attempt::{Attempt, Chain, Ending, SMALL_MSS, Shape, Stage, name_of_group};
use deadline::Deadline;
pub use follow_up::{Outcome, Reason, WithoutShare};
use hello::Hello;
pub use preamble::{ProxyHeader, Starttls};
pub use target::{Target, check_name};
pub use verdict::Verdict;
use verdict::{Step, next_step};

/// Probes endpoints, from any number of threads. The prober sends no request, and accepts any
/// certificate.
pub struct Prober {
    kx: KeyExchange,
    timeout: Duration,
}

impl Prober {
    /// Sends nothing yet. `kx` is the post-quantum group, and `timeout` holds for each handshake.
    pub fn new(kx: KeyExchange, timeout: Duration) -> Result<Self, Error> {
        if kx.kem.is_none() {
            let why = format!("{kx} is classical, and a probe needs a post-quantum group");
            return Err(Error::Tls(why));
        }
        threads::prepare_process();
        Ok(Self { kx, timeout })
    }

    /// Makes one handshake at a time, and tells `watch` of each. Fails only for a reason on this
    /// host: what the path or the server does is the outcome. Once `stop` is set, this fails promptly
    /// with [`Error::Stopped`].
    pub fn probe(
        &self,
        target: &Target,
        stop: &AtomicBool,
        mut watch: impl FnMut(Shape),
    ) -> Result<Outcome, Error> {
        let mut attempt = |shape, groups: &[u16]| {
            watch(shape);
            let hello = Hello::new(target, self.kx, shape, groups)?;
            let deadline = Deadline::after(self.timeout, stop);
            let attempt = match target.transport {
                Transport::Quic => quic::attempt(target, hello, deadline),
                _ => tcp::attempt(target, hello, deadline),
            };
            match stop.load(Ordering::Relaxed) {
                true => Err(Error::Stopped),
                false => attempt,
            }
        };
        let mut attempts = Vec::new();
        let verdict = loop {
            match next_step(&attempts, target.transport) {
                Step::Conclude(verdict) => break verdict,
                Step::Try(shape) => attempts.push(attempt(shape, &[])?),
            }
        };
        follow_up::complete(target, self.kx, verdict, attempts, &mut attempt)
    }
}
