//! Whether all the handshakes that failed or hung came from one address.

use std::net::IpAddr;

use tlsprof_dissect::{Code, Handshake, Outcome};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origins {
    all: Tally,
    failed_or_hung: Tally,
    hung: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    first: Option<IpAddr>,
    has_others: bool,
    handshakes: u64,
}

/// The one client of several handshakes that did not complete.
pub(crate) struct SoleOrigin {
    pub(crate) client: IpAddr,
    pub(crate) handshakes: u64,
    /// These are the ones that hung. Others failed, and not all of those came from this client.
    pub(crate) is_of_hangs_only: bool,
}

/// Whether it ended or was stuck, and was not merely cut off by the end of the capture.
pub(crate) fn failed_or_hung(handshake: &Handshake) -> bool {
    match handshake.outcome {
        Outcome::Complete => false,
        Outcome::Failed => true,
        _ => (handshake.findings.iter()).any(|finding| finding.code == Code::HandshakeFailed),
    }
}

impl Origins {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        let client = handshake.client.ip();
        self.all.add(client);
        if failed_or_hung(handshake) {
            self.failed_or_hung.add(client);
            if handshake.outcome != Outcome::Failed {
                self.hung.add(client);
            }
        }
    }

    /// None if the capture has only one client, whose address then says nothing.
    pub(crate) fn sole(&self) -> Option<SoleOrigin> {
        let sole = |tally: Tally, is_of_hangs_only| {
            let is_telling = self.all.has_others && !tally.has_others && tally.handshakes > 1;
            Some(SoleOrigin {
                client: tally.first.filter(|_| is_telling)?,
                handshakes: tally.handshakes,
                is_of_hangs_only,
            })
        };
        sole(self.failed_or_hung, false).or(sole(self.hung, true))
    }
}

impl Tally {
    fn add(&mut self, client: IpAddr) {
        self.has_others |= *self.first.get_or_insert(client) != client;
        self.handshakes += 1;
    }
}
