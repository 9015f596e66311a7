//! Chooses the next attempt, or reaches a verdict, from the attempts so far.

use std::iter::once;

use serde::Serialize;
use tlsprof_dissect::Transport;

use super::attempt::Shape::{self, *};
use super::attempt::{Attempt, Ending, Stage};

const MAX_ATTEMPTS: usize = 12;
/// How often a shape must fail before the failure counts, if [`MAX_ATTEMPTS`] allows. That limit
/// always allows two failures. This is a judgement call.
const FAILURES_WANTED: usize = 3;
/// A timeout proves nothing unless it is this many times the slowest success. This is a judgement
/// call.
const MIN_TIMEOUT_RATIO: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Try(Shape),
    Conclude(Verdict),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ready,
    /// The hybrid ClientHello succeeds, and the server chooses a classical group.
    ReadyButClassical,
    /// The hybrid ClientHello succeeds, and a classical ClientHello is rejected.
    PostQuantumOnly,
    /// A handshake that fails with full-size segments succeeds with small segments.
    LargePackets,
    /// Like `LargePackets`, but the ClientHello is known to arrive, so the server's flight is lost.
    LargeAnswer,
    /// Small segments fix a classical handshake, but not the hybrid handshake.
    LargePacketsAndMore,
    /// A large ClientHello fails with segments of any size, and a small one succeeds even when
    /// split.
    LargeHello,
    SplitHello,
    GroupRefused,
    /// One shape had two results, or only some attempts could connect.
    Inconsistent,
    /// Successful handshakes took nearly as long as the timeout, so a hang cannot be told from a
    /// slow handshake.
    TooSlow,
    /// The failures repeat, and fit no known fault.
    Unexplained,
    NoConnection,
    NotTls,
    NoHandshake,
}

impl Verdict {
    /// Whether post-quantum clients can connect, if the probe found out.
    pub fn is_ready(self) -> Option<bool> {
        use Verdict::*;
        match self {
            Ready | ReadyButClassical | PostQuantumOnly => Some(true),
            LargePackets | LargeAnswer | LargePacketsAndMore | LargeHello | SplitHello
            | GroupRefused => Some(false),
            Inconsistent | TooSlow | Unexplained | NoConnection | NotTls | NoHandshake => None,
        }
    }
}

/// Concludes after [`MAX_ATTEMPTS`] at the latest.
pub(super) fn next_step(attempts: &[Attempt], transport: Transport) -> Step {
    let attempts = Attempts(attempts);
    if attempts.disagree() {
        return Step::Conclude(Verdict::Inconsistent);
    }
    let suspect = match transport {
        Transport::Quic => attempts.suspect_over_quic(),
        _ => attempts.suspect(),
    };
    let verdict = match suspect {
        Ok(verdict) => verdict,
        Err(Untried(shape)) => return Step::Try(shape),
    };
    match attempts.next_repeat() {
        Some(shape) => Step::Try(shape),
        None if attempts.timeout_was_too_short() => Step::Conclude(Verdict::TooSlow),
        None => Step::Conclude(verdict),
    }
}

struct Attempts<'a>(&'a [Attempt]);

/// The shape whose result is needed next.
struct Untried(Shape);

impl Attempts<'_> {
    /// The verdict, on the assumption that each shape always repeats its first result.
    fn suspect(&self) -> Result<Verdict, Untried> {
        let classical = self.first(Classical)?;
        if classical.stage == Stage::Syn {
            return Ok(Verdict::NoConnection);
        }
        if matches!(classical.ending, Ending::NotTls | Ending::Declined(_)) {
            return Ok(Verdict::NotTls);
        }
        if classical.stage == Stage::Starttls {
            return Ok(Verdict::NoHandshake);
        }
        for shape in [Hybrid, Padded, Split] {
            self.first(shape)?;
        }
        if self.passes(Hybrid)? {
            self.with_hybrid_passing()
        } else if self.passes(HybridClamped)? {
            self.with_small_segments_helping()
        } else {
            self.with_hybrid_failing()
        }
    }

    /// Every datagram of the probe has the same size. The classical hello takes one datagram, and
    /// the hybrid and the padded hello take two.
    fn suspect_over_quic(&self) -> Result<Verdict, Untried> {
        if !self.first(Classical)?.sent_hello() {
            return Ok(Verdict::NoConnection);
        }
        let hybrid = self.first(Hybrid)?;
        if self
            .0
            .iter()
            .all(|attempt| attempt.stage == Stage::HelloSent)
        {
            // A server that sends only large datagrams may be silent for that reason.
            if !self.passes(ClassicalClamped)? {
                return Ok(Verdict::NoConnection);
            }
        }
        Ok(if hybrid.succeeded() {
            match (self.passes(Classical)?, hybrid.is_post_quantum()) {
                (true, true) => Verdict::Ready,
                (true, false) => Verdict::ReadyButClassical,
                (false, true) if !self.hangs(Classical)? => Verdict::PostQuantumOnly,
                (false, _) => Verdict::Unexplained,
            }
        } else if self.hangs(Hybrid)? && self.passes(HybridClamped)? {
            Verdict::LargeAnswer
        } else if !self.passes(Classical)? {
            match self.hangs(Classical)? && self.passes(ClassicalClamped)? {
                true => Verdict::LargePacketsAndMore,
                false => Verdict::NoHandshake,
            }
        } else if self.passes(Padded)? {
            Verdict::GroupRefused
        } else {
            Verdict::SplitHello
        })
    }

    fn with_hybrid_passing(&self) -> Result<Verdict, Untried> {
        let is_post_quantum = self.first(Hybrid)?.is_post_quantum();
        if !self.passes(Classical)? {
            if !is_post_quantum || self.hangs(Classical)? {
                return Ok(Verdict::Unexplained);
            }
            // The split hello is classical too, so it cannot show what splitting does.
            return Ok(match self.passes(HybridClamped)? {
                true => Verdict::PostQuantumOnly,
                false => Verdict::SplitHello,
            });
        }
        // No real client sends the padding, so a server may reject it. A hang is still suspicious.
        Ok(if !self.passes(Split)? {
            Verdict::SplitHello
        } else if self.hangs(Padded)? {
            Verdict::Unexplained
        } else if is_post_quantum {
            Verdict::Ready
        } else {
            Verdict::ReadyButClassical
        })
    }

    fn with_small_segments_helping(&self) -> Result<Verdict, Untried> {
        let is_unanswered =
            self.hangs(Hybrid)? && self.first(Hybrid)?.stage >= Stage::HelloAcknowledged;
        // A proxy may acknowledge a ClientHello and then lose it, so an ACK alone does not show
        // which direction fails.
        let is_answer_at_fault = self.passes(Padded)? || self.hangs(Classical)?;
        Ok(if is_unanswered && is_answer_at_fault {
            Verdict::LargeAnswer
        } else if self.passes(Padded)? {
            Verdict::Unexplained
        } else {
            Verdict::LargePackets
        })
    }

    fn with_hybrid_failing(&self) -> Result<Verdict, Untried> {
        Ok(if !self.passes(Classical)? {
            if self.passes(Padded)? || self.passes(Split)? {
                Verdict::Unexplained
            } else if self.passes(ClassicalClamped)? {
                Verdict::LargePacketsAndMore
            } else {
                Verdict::NoHandshake
            }
        } else if self.passes(Padded)? {
            Verdict::GroupRefused
        } else if !self.passes(Split)? {
            Verdict::SplitHello
        } else if self.passes(PaddedClamped)? {
            Verdict::LargePacketsAndMore
        } else {
            Verdict::LargeHello
        })
    }

    /// Repeats go in rounds: a shape that passed, and then each that failed. With a success
    /// between two failures, no single outage explains both.
    fn next_repeat(&self) -> Option<Shape> {
        let is_first = |attempt: &&Attempt| {
            self.first(attempt.shape)
                .is_ok_and(|first| std::ptr::eq(first, *attempt))
        };
        let (passed, failed): (Vec<_>, Vec<_>) =
            (self.0.iter().filter(is_first)).partition(|attempt| attempt.succeeded());
        let Some(control) = passed.last() else {
            // With no success to set them against, failures of different shapes confirm each other.
            return (self.0.len() < 2).then_some(Classical);
        };
        let round = match failed.is_empty() {
            true => vec![Hybrid],
            false => once(control).chain(&failed).map(|a| a.shape).collect(),
        };
        let shapes = passed.len() + failed.len();
        let rounds = ((MAX_ATTEMPTS - shapes) / round.len()).min(FAILURES_WANTED - 1);
        round.repeat(rounds).get(self.0.len() - shapes).copied()
    }

    /// The shape cannot be the reason for a failure before the ClientHello is sent.
    fn disagree(&self) -> bool {
        let differ = |a: &Attempt, b: &Attempt| {
            let result = |a: &Attempt| a.succeeded().then(|| a.is_post_quantum());
            a.sent_hello() != b.sent_hello() || a.shape == b.shape && result(a) != result(b)
        };
        self.0.iter().any(|a| self.0.iter().any(|b| differ(a, b)))
    }

    fn timeout_was_too_short(&self) -> bool {
        let time = |attempt: &Attempt| attempt.time.saturating_sub(attempt.starttls_time);
        let successes = self.0.iter().filter(|attempt| attempt.succeeded());
        let slowest = successes.map(time).max().unwrap_or_default();
        let hangs = self.0.iter().filter(|a| a.ending == Ending::TimedOut);
        hangs
            .map(time)
            .any(|waited| waited < slowest * MIN_TIMEOUT_RATIO)
    }

    fn first(&self, shape: Shape) -> Result<&Attempt, Untried> {
        let found = self.0.iter().find(|attempt| attempt.shape == shape);
        found.ok_or(Untried(shape))
    }

    fn passes(&self, shape: Shape) -> Result<bool, Untried> {
        Ok(self.first(shape)?.succeeded())
    }

    fn hangs(&self, shape: Shape) -> Result<bool, Untried> {
        Ok(self.first(shape)?.ending == Ending::TimedOut)
    }
}

#[cfg(test)]
mod tests;
