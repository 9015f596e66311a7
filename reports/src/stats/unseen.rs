//! Handshakes of which the capture shows too little for some gate to judge them.

use itertools::Itertools;
use tlsprof_dissect::{Cause, Code, Evidence, Handshake, Key, Outcome};

/// Findings that say that packets of a handshake are missing.
const MISSING_PACKETS: [Code; 3] = [
    Code::CaptureOneWay,
    Code::CaptureGap,
    Code::CaptureTruncated,
];

#[derive(Default)]
pub(crate) struct Unseen {
    /// These may have completed in packets that the capture lacks.
    pub(crate) outcome: Doubtful,
    /// They completed, but their latency lacks its start.
    pub(crate) start: Doubtful,
    /// They completed, with an unknown number of extra round trips.
    pub(crate) round_trips: Doubtful,
    /// The server sent a chain that could not be read.
    pub(crate) chain: Doubtful,
    /// For each cause, those with unattributed time that may belong to it.
    pub(crate) causes: [Doubtful; Cause::ALL.len()],
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Doubtful {
    pub(crate) handshakes: u64,
    /// The number of the first, and the finding that says why.
    pub(crate) example: Option<(u64, Code)>,
}

impl Unseen {
    pub(super) fn add(&mut self, number: u64, handshake: &Handshake) {
        let mut codes = handshake.findings.iter().map(|finding| finding.code);
        let hides_chain = |code: &Code| {
            MISSING_PACKETS.contains(code) || matches!(code, Code::KeysMissing | Code::KeysWrong)
        };
        if handshake.server_certificates.is_none()
            && handshake.resumed != Some(true)
            && let Some(code) = codes.clone().find(hides_chain)
        {
            self.chain.add(number, code);
        }
        if handshake.outcome == Outcome::Incomplete {
            if let Some(code) = codes.find(|code| MISSING_PACKETS.contains(code)) {
                self.outcome.add(number, code);
            }
            return;
        }
        if handshake.outcome != Outcome::Complete {
            return;
        }
        if codes.any(|code| code == Code::CaptureStartsLate) {
            self.start.add(number, Code::CaptureStartsLate);
        }
        if handshake.extra_round_trips.is_none() {
            self.round_trips.add(number, Code::Ambiguous);
        }
        let undecided = handshake.findings.iter().filter_map(|f| match f.evidence {
            Some(Evidence::Undecided {
                between, sender, ..
            }) => Some(between.candidates(sender)),
            _ => None,
        });
        for cause in undecided.flatten().unique() {
            self.causes[cause.index()].add(number, Code::Ambiguous);
        }
    }
}

impl Doubtful {
    fn add(&mut self, number: u64, why: Code) {
        self.handshakes += 1;
        self.example.get_or_insert((number, why));
    }
}
