//! Servers at which only the opening packets of a connection are ever lost: the SYN or the ClientHello.
//!
//! Seen from the client, one such loss fits both the path and a full listen queue, so its row leaves
//! the time unattributed. But a path drops later packets as readily, and a listen queue never does.

use std::net::SocketAddr;

use serde::Serialize;
use tlsprof_dissect::{Doubt, Evidence, Handshake};

use super::capped::Capped;
use super::chance::{SIGNIFICANCE, ln_binomial_tail};

/// The SYN, the SYN-ACK and the hello.
const OPENING_PACKETS: f64 = 3.0;
/// Of the drops, at least this share hit an opening. A judgement.
const NEARLY_ALL: f64 = 0.9;

#[derive(Default)]
pub(super) struct Openings(Capped<SocketAddr, Server>);

struct Server {
    drops: IgnoredOpenings,
    /// Summed over the drops: the chance that a random one would have hit the opening.
    expected: f64,
}

/// The drops on the way to and from one server.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct IgnoredOpenings {
    pub(crate) server: SocketAddr,
    pub(crate) openings_lost: u64,
    pub(crate) others_lost: u64,
    /// The handshakes that lost an opening, and the time that it cost them.
    #[serde(skip)]
    pub(super) handshakes: u64,
    #[serde(skip)]
    pub(super) cost_us: f64,
}

impl Openings {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        let new = || Server {
            drops: IgnoredOpenings {
                server: handshake.server,
                openings_lost: 0,
                others_lost: 0,
                handshakes: 0,
                cost_us: 0.0,
            },
            expected: 0.0,
        };
        let (mut unanswered_us, mut others) = (None, 0);
        for finding in &handshake.findings {
            match finding.evidence {
                Some(Evidence::Undecided {
                    between: Doubt::DropOrListenQueue,
                    ..
                }) => unanswered_us = finding.cost_us,
                Some(
                    Evidence::Drop {
                        may_be_listen_queue: false,
                        ..
                    }
                    | Evidence::Undecided {
                        between: Doubt::HostOrTimer,
                        ..
                    },
                ) => others += 1,
                _ => {}
            }
        }
        if (unanswered_us.is_some() || others > 0)
            && let Some(server) = self.0.entry(&handshake.server, new)
        {
            server.add(handshake, unanswered_us, others);
        }
    }

    /// The server with the most lost openings, of those where chance does not explain them.
    pub(super) fn ignored(&self) -> Option<IgnoredOpenings> {
        let ranked = self.0.ranked(|server| server.drops.openings_lost);
        let mut servers = Vec::from_iter(ranked.map(|(_, server)| server));
        servers.retain(|server| server.drops.openings_lost > 0);
        let limit = (SIGNIFICANCE / servers.len() as f64).ln();
        servers.into_iter().find_map(|Server { drops, expected }| {
            let all = drops.openings_lost + drops.others_lost;
            let is_significant = drops.openings_lost as f64 >= all as f64 * NEARLY_ALL
                && ln_binomial_tail(drops.openings_lost, all, expected / all as f64) <= limit;
            is_significant.then(|| drops.clone())
        })
    }
}

impl Server {
    /// `unanswered_us` is what a lost opening cost, and `others` counts the handshake's other drops.
    fn add(&mut self, handshake: &Handshake, unanswered_us: Option<f64>, others: u64) {
        // One that is ignored again and again is more than one chance.
        let openings = unanswered_us.map_or(0, |_| {
            u64::from(handshake.retransmissions.client).clamp(1, 2)
        });
        self.drops.openings_lost += openings;
        self.drops.others_lost += others;
        self.expected += opening_share(handshake) * (openings + others) as f64;
        if let Some(us) = unanswered_us {
            self.drops.handshakes += 1;
            self.drops.cost_us += us;
        }
    }
}

/// Of the packets whose loss would show.
fn opening_share(handshake: &Handshake) -> f64 {
    let flight = handshake
        .server_flight_bytes
        .zip(handshake.path.segment_bytes);
    let later = flight.map_or(1, |(bytes, segment)| bytes.div_ceil(segment.max(1)).max(1));
    OPENING_PACKETS / (OPENING_PACKETS + f64::from(later))
}

#[cfg(test)]
mod tests {
    use tlsprof_dissect::{Code, Finding, Side};

    use super::*;

    fn is_named(openings: usize, others: usize, flight_bytes: u32) -> bool {
        let mut all = Openings::default();
        for number in 0..openings + others {
            let mut finding = Finding::new(Code::Ambiguous, "", Vec::new());
            finding.cost_us = Some(1e6);
            finding.evidence = Some(Evidence::Undecided {
                between: if number < openings {
                    Doubt::DropOrListenQueue
                } else {
                    Doubt::HostOrTimer
                },
                sender: Side::Client,
                segments_sent: None,
            });
            let mut lossy = Handshake::default();
            lossy.server_flight_bytes = Some(flight_bytes);
            lossy.path.segment_bytes = Some(1448);
            lossy.findings.push(finding);
            all.add(&lossy);
        }
        all.ignored().is_some()
    }

    #[test]
    fn lost_openings_name_the_queue_only_where_later_packets_had_their_chance() {
        assert!(is_named(4, 0, 15_000));
        assert!(!is_named(2, 0, 15_000));
        assert!(!is_named(4, 0, 1_000));
        assert!(is_named(40, 1, 1_000));
        assert!(!is_named(40, 20, 15_000));
    }
}
