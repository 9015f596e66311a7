//! Handshakes of which the capture shows too little for some gate to judge them.

use tlsprof_dissect::{Cause, Code, Evidence, Handshake, Key, Outcome};

use crate::text::plural;

/// Findings that say that packets of a handshake are missing.
const MISSING_PACKETS: [Code; 3] = [
    Code::CaptureOneWay,
    Code::CaptureGap,
    Code::CaptureTruncated,
];

#[derive(Debug, Default)]
pub(crate) struct Unseen {
    /// They may have completed out of the capture's sight.
    pub(crate) outcome: Tally,
    /// They completed, but their latency lacks its start.
    pub(crate) start: Tally,
    /// They completed, with an unknown number of extra round trips.
    pub(crate) round_trips: Tally,
    /// For each cause, those with unattributed time that may belong to it.
    causes: [Tally; Cause::ALL.len()],
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) handshakes: u64,
    /// The number of the first, and the finding that says why.
    example: Option<(u64, Code)>,
}

impl Unseen {
    pub(super) fn add(&mut self, number: u64, handshake: &Handshake) {
        let mut codes = handshake.findings.iter().map(|finding| finding.code);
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
        let mut is_candidate = [false; Cause::ALL.len()];
        for finding in &handshake.findings {
            if let Some(Evidence::Undecided {
                between, sender, ..
            }) = finding.evidence
            {
                for cause in between.candidates(sender) {
                    is_candidate[cause.index()] = true;
                }
            }
        }
        for (tally, _) in self
            .causes
            .iter_mut()
            .zip(is_candidate)
            .filter(|&(_, is_so)| is_so)
        {
            tally.add(number, Code::Ambiguous);
        }
    }

    pub(crate) fn may_have(&self, cause: Cause) -> Tally {
        self.causes[cause.index()]
    }
}

impl Tally {
    fn add(&mut self, number: u64, why: Code) {
        self.handshakes += 1;
        self.example.get_or_insert((number, why));
    }

    /// Why a gate fails that needs `what` of these handshakes. None if there are none.
    pub(crate) fn hides(self, what: &str) -> Option<String> {
        let (number, code) = self.example?;
        Some(format!(
            "the capture does not show {what} of {}, such as no. {number}, which has {code}",
            plural(self.handshakes, "handshake")
        ))
    }
}
