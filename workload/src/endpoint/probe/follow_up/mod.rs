//! The handshakes after a verdict: why the verdict is what it is, and what the server supports.

use serde::Serialize;
use tlsprof_dissect::Transport;

use super::attempt::{Attempt, Chain, Ending, Shape, Stage};
use super::hello::post_quantum_groups;
use super::target::Target;
use super::verdict::Verdict;
use crate::endpoint::{Error, KeyExchange};

const TLS_1_3: u16 = 0x0304;
/// handshake_failure and insufficient_security, with which a server says that it shares no group
/// with the client (RFC 8446 §4.1.1).
const NO_SHARED_GROUP: [Ending; 2] = [Ending::Alert(40), Ending::Alert(71)];
/// SecP256r1Kyber768Draft00, which servers can be expected to refuse.
const RARE_GROUP: u16 = 0x639a;
/// protocol_version.
const NO_SHARED_VERSION: Ending = Ending::Alert(70);

/// All that a probe found. What it could not find is `None`.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// The handshakes on which the verdict rests.
    pub attempts: Vec<Attempt>,
    pub follow_ups: Vec<Attempt>,
    /// Those that the server accepts, whether or not it prefers them, in ascending order.
    pub post_quantum_groups: Option<Vec<u16>>,
    pub without_share: Option<WithoutShare>,
}

/// Why an endpoint does not negotiate the post-quantum group, where its verdict leaves that open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    #[serde(rename = "no-tls-1.3")]
    NoTls13,
    NoPostQuantumGroup,
    /// The server accepts the probe's group, and chooses a classical one.
    PrefersClassical,
    /// The server accepts post-quantum groups, but not the probe's.
    OtherGroup,
    /// Hellos with this name hang or are cut off, and like ones without it are answered.
    NameBlocked,
    /// Hellos with this name get an alert, and like ones without it succeed.
    NameRefused,
    /// Over QUIC, the server's refusals arrive, and its flight never does.
    OnlyShortReplies,
    StarttlsFailed,
    NoRoute,
    // These two are for a target that never came to be probed.
    Unresolved,
    BadTarget,
}

/// What a client gets that offers the post-quantum group without a key share for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WithoutShare {
    /// After a HelloRetryRequest.
    PostQuantum,
    Classical,
    Fails,
}

impl Outcome {
    pub fn has_success(&self) -> bool {
        self.attempts.iter().any(Attempt::succeeded)
    }

    /// The first handshake of this shape.
    pub fn first(&self, shape: Shape) -> Option<&Attempt> {
        self.with_own_name().find(|attempt| attempt.shape == shape)
    }

    /// The highest version that the server chose.
    pub fn version(&self) -> Option<u16> {
        self.with_own_name().filter_map(|a| a.version).max()
    }

    pub fn chain(&self) -> Option<&Chain> {
        let hybrid_first = self.first(Shape::Hybrid).into_iter();
        (hybrid_first.chain(self.with_own_name())).find_map(|attempt| attempt.chain.as_ref())
    }

    /// Another name may lead to another server.
    fn with_own_name(&self) -> impl Iterator<Item = &Attempt> {
        let all = self.attempts.iter().chain(&self.follow_ups);
        all.filter(|attempt| !matches!(attempt.shape, Shape::NoName | Shape::OtherName))
    }

    fn lacks_tls_1_3(&self) -> bool {
        self.version().is_some_and(|version| version < TLS_1_3)
    }
}

/// Makes one handshake. The groups are those of a [`Shape::GroupQuery`].
type Handshake<'a> = dyn FnMut(Shape, &[u16]) -> Result<Attempt, Error> + 'a;

pub(super) fn complete(
    target: &Target,
    kx: KeyExchange,
    verdict: Verdict,
    attempts: Vec<Attempt>,
    handshake: &mut Handshake<'_>,
) -> Result<Outcome, Error> {
    let mut inquiry = Inquiry {
        target,
        kx,
        handshake,
        outcome: Outcome {
            verdict,
            reason: None,
            attempts,
            follow_ups: Vec::new(),
            post_quantum_groups: None,
            without_share: None,
        },
    };
    inquiry.outcome.reason = match verdict {
        // Further answers could come from any of several servers, or add to an overload.
        Verdict::Inconsistent => None,
        _ if inquiry.outcome.has_success() => inquiry.after_success()?,
        _ => inquiry.after_failure()?,
    };
    Ok(inquiry.outcome)
}

struct Inquiry<'a, 'b> {
    target: &'a Target,
    kx: KeyExchange,
    handshake: &'a mut Handshake<'b>,
    outcome: Outcome,
}

impl Inquiry<'_, '_> {
    fn after_success(&mut self) -> Result<Option<Reason>, Error> {
        if self.outcome.lacks_tls_1_3() {
            self.outcome.post_quantum_groups = Some(Vec::new());
        } else {
            self.outcome.post_quantum_groups = self.accepted_groups()?;
            let groups = self.outcome.post_quantum_groups.as_ref();
            if groups.is_none_or(|groups| groups.contains(&self.kx.code)) {
                self.outcome.without_share = self.without_share()?;
            }
        }
        if self.target.transport == Transport::Quic {
            for (shape, unacknowledged) in [
                (Shape::Classical, Shape::ClassicalUnacknowledged),
                (Shape::Hybrid, Shape::HybridUnacknowledged),
            ] {
                if self.outcome.first(shape).is_some_and(Attempt::succeeded) {
                    self.try_shape(unacknowledged)?;
                }
            }
        }
        if self.outcome.verdict != Verdict::ReadyButClassical {
            return Ok(None);
        }
        Ok(match self.outcome.post_quantum_groups.as_deref() {
            _ if self.outcome.lacks_tls_1_3() => Some(Reason::NoTls13),
            None => None,
            Some([]) => Some(Reason::NoPostQuantumGroup),
            Some(groups) if groups.contains(&self.kx.code) => Some(Reason::PrefersClassical),
            Some(_) => Some(Reason::OtherGroup),
        })
    }

    fn after_failure(&mut self) -> Result<Option<Reason>, Error> {
        let Some(classical) = self.outcome.first(Shape::Classical).cloned() else {
            return Ok(None);
        };
        if classical.ending == Ending::NoRoute {
            return Ok(Some(Reason::NoRoute));
        } else if classical.stage == Stage::Starttls {
            return Ok(Some(Reason::StarttlsFailed));
        } else if !classical.sent_hello() || self.outcome.verdict == Verdict::NotTls {
            return Ok(None);
        }
        if self.outcome.version().is_none() {
            if classical.ending == NO_SHARED_VERSION {
                self.outcome.post_quantum_groups = Some(Vec::new());
                return Ok(Some(Reason::NoTls13));
            } else if classical.ending == Ending::TimedOut {
                return self.why_silent(&classical);
            } else if let Some(reason) = self.fault_of_name(&classical)? {
                return Ok(Some(reason));
            }
            let groups = self.accepted_groups()?;
            // A server that refuses every hello has shown nothing by refusing one more.
            if let Some(groups) = groups.filter(|groups| !groups.is_empty()) {
                let lacks_ours = !groups.contains(&self.kx.code);
                self.outcome.post_quantum_groups = Some(groups);
                if !lacks_ours {
                    self.outcome.without_share = self.without_share()?;
                }
                return Ok(lacks_ours.then_some(Reason::OtherGroup));
            }
            if self.target.transport == Transport::Tcp {
                self.try_shape(Shape::OldCiphers)?;
            }
        }
        if self.outcome.lacks_tls_1_3() {
            self.outcome.post_quantum_groups = Some(Vec::new());
            return Ok(Some(Reason::NoTls13));
        }
        Ok(None)
    }

    /// A hello without the name may fare better only because its reply is shorter. So the name is
    /// blamed only if it also stops a hello that needs no more than an alert.
    fn why_silent(&mut self, named: &Attempt) -> Result<Option<Reason>, Error> {
        let reason = self.fault_of_name(named)?;
        let is_quic = self.target.transport == Transport::Quic;
        if reason.is_none() && !(is_quic && named.stage >= Stage::HelloAcknowledged) {
            return Ok(None);
        }
        Ok(
            match self.try_with(Shape::GroupQuery, &[RARE_GROUP])?.ending {
                Ending::Alert(_) | Ending::Answered => is_quic.then_some(Reason::OnlyShortReplies),
                _ => reason,
            },
        )
    }

    /// The name is at fault if a hello without it fares better, and the hello with it then fails
    /// again.
    fn fault_of_name(&mut self, named: &Attempt) -> Result<Option<Reason>, Error> {
        if !self.target.sends_name() {
            return Ok(None);
        }
        for shape in [Shape::NoName, Shape::OtherName] {
            let other = self.try_shape(shape)?;
            let ends_a_silence =
                named.ending == Ending::TimedOut && matches!(other.ending, Ending::Alert(_));
            if other.succeeded() || ends_a_silence {
                let again = self.try_shape(Shape::Classical)?;
                return Ok(match again.ending {
                    _ if again.version.is_some() || !again.sent_hello() => None,
                    Ending::Alert(_) => other.succeeded().then_some(Reason::NameRefused),
                    _ => Some(Reason::NameBlocked),
                });
            }
        }
        Ok(None)
    }

    /// Each query names the groups that are still in question, and the server picks one or refuses.
    fn accepted_groups(&mut self) -> Result<Option<Vec<u16>>, Error> {
        let negotiated = |a: &Attempt| a.succeeded() && a.group == Some(self.kx.code);
        let has_ours = self.outcome.attempts.iter().any(negotiated);
        let (mut accepted, mut left): (Vec<_>, Vec<_>) =
            post_quantum_groups().partition(|&code| has_ours && code == self.kx.code);
        let mut was_refused = false;
        while !left.is_empty() {
            let query = self.try_with(Shape::GroupQuery, &left)?;
            if let Some(at) = left.iter().position(|&code| Some(code) == query.group) {
                accepted.push(left.remove(at));
                was_refused = false;
                continue;
            }
            if query.ending == Ending::TimedOut || query.succeeded() || !query.sent_hello() {
                return Ok(None);
            } else if NO_SHARED_GROUP.contains(&query.ending) || was_refused {
                break;
            }
            // Some servers refuse with a reset or another alert. That counts if it happens twice,
            // around a query that is answered.
            if !self.try_shape(Shape::ClassicalGroupQuery)?.succeeded() {
                return Ok(None);
            }
            was_refused = true;
        }
        accepted.sort_unstable();
        Ok(Some(accepted))
    }

    /// A failure counts only if it happens again.
    fn without_share(&mut self) -> Result<Option<WithoutShare>, Error> {
        for _ in 0..2 {
            match self.try_shape(Shape::WithoutShare)? {
                attempt if !attempt.sent_hello() => return Ok(None),
                attempt if !attempt.succeeded() => {}
                attempt if attempt.is_post_quantum() => return Ok(Some(WithoutShare::PostQuantum)),
                _ => return Ok(Some(WithoutShare::Classical)),
            }
        }
        Ok(Some(WithoutShare::Fails))
    }

    fn try_shape(&mut self, shape: Shape) -> Result<Attempt, Error> {
        self.try_with(shape, &[])
    }

    fn try_with(&mut self, shape: Shape, groups: &[u16]) -> Result<Attempt, Error> {
        let attempt = (self.handshake)(shape, groups)?;
        self.outcome.follow_ups.push(attempt.clone());
        Ok(attempt)
    }
}

#[cfg(test)]
mod tests;
