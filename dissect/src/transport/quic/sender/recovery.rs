//! A sender's loss detection and probe timer, after RFC 9002's appendix A.

use crate::base::time::{Nanos, Ratio};
use crate::observed::trace::Ack;

/// A packet is lost once one that is this many later is acknowledged, or any later one and this
/// share of the round trip has passed (§6.1).
const PACKET_THRESHOLD: u64 = 3;
const TIME_THRESHOLD: Ratio = Ratio(9, 8);
const GRANULARITY: Nanos = Nanos::millis(1);
/// The round trip that a sender assumes before its first sample (§6.2.2).
pub(crate) const INITIAL_RTT: Nanos = Nanos::millis(333);

/// A packet that is in flight.
#[derive(Clone, Copy)]
pub(crate) struct Sent {
    pub(crate) space: u8,
    pub(crate) number: u64,
    pub(crate) bytes: u32,
    pub(crate) at: Nanos,
}

#[derive(Default)]
pub(crate) struct Recovery {
    in_flight: Vec<Sent>,
    bytes_in_flight: u32,
    largest_acked: [Option<u64>; 3],
    /// The smoothed round trip and its variation, once there is a sample.
    rtt: Option<(Nanos, Nanos)>,
    last_sent: Nanos,
    /// Probe timeouts since the last ACK.
    probes: u32,
    /// A packet has been declared lost, which halves the congestion window (§7.3.2).
    pub(crate) has_lost: bool,
}

impl Recovery {
    pub(crate) fn bytes_in_flight(&self) -> u32 {
        self.bytes_in_flight
    }

    /// In the order in which they were sent.
    pub(crate) fn in_flight(&self) -> &[Sent] {
        &self.in_flight
    }

    pub(crate) fn smoothed_rtt(&self) -> Option<Nanos> {
        self.rtt.map(|(smoothed, _)| smoothed)
    }

    /// Only packets that elicit an ACK are given.
    pub(crate) fn on_sent(&mut self, packet: Sent) {
        self.bytes_in_flight = self.bytes_in_flight.saturating_add(packet.bytes);
        self.last_sent = packet.at;
        self.in_flight.push(packet);
    }

    pub(crate) fn on_ack(&mut self, space: u8, ack: &Ack, now: Nanos) {
        let largest = &mut self.largest_acked[usize::from(space)];
        *largest = (*largest).max(Some(ack.largest()));
        let is_largest = |sent: &&Sent| (sent.space, sent.number) == (space, ack.largest());
        if let Some(sent) = self.in_flight.iter().find(is_largest) {
            self.sample(now - sent.at);
        }
        if self.remove(|sent| sent.space == space && ack.covers(sent.number)) {
            self.probes = 0;
        }
        self.detect_losses(now);
    }

    /// A handshake's ACK delays are not subtracted (§5.3).
    fn sample(&mut self, latest: Nanos) {
        self.rtt = Some(match self.rtt {
            None => (latest, latest / 2),
            Some((smoothed, variation)) => (
                (smoothed * 7 + latest) / 8,
                (variation * 3 + (smoothed - latest).abs()) / 4,
            ),
        });
    }

    fn patience(&self) -> Nanos {
        (self.smoothed_rtt().unwrap_or(INITIAL_RTT) * TIME_THRESHOLD).max(GRANULARITY)
    }

    /// When the first packet that a later one has overtaken counts as lost (§6.1.2).
    pub(crate) fn loss_due(&self) -> Option<Nanos> {
        let is_overtaken =
            |sent: &&Sent| self.largest_acked[usize::from(sent.space)] > Some(sent.number);
        Some(self.in_flight.iter().find(is_overtaken)?.at + self.patience())
    }

    pub(crate) fn detect_losses(&mut self, now: Nanos) {
        let (patience, largest_acked) = (self.patience(), self.largest_acked);
        self.has_lost |= self.remove(|sent| {
            let largest = largest_acked[usize::from(sent.space)];
            let behind = largest.and_then(|largest| largest.checked_sub(sent.number));
            behind.is_some_and(|behind| behind >= PACKET_THRESHOLD || now - sent.at >= patience)
        });
    }

    /// The packets of a space whose keys are discarded no longer count (§6.4).
    pub(crate) fn discard(&mut self, space: u8) {
        self.remove(|sent| sent.space == space);
    }

    /// When the probe timer fires (§6.2.1). Stacks differ in what they assume without a sample.
    pub(crate) fn probe_due(&self) -> Option<Nanos> {
        self.rtt.filter(|_| self.bytes_in_flight > 0)?;
        Some(self.last_sent + self.probe_interval() * (1_i64 << self.probes.min(10)))
    }

    /// The probe timeout before any back-off, by the RFC's assumption until there is a sample.
    pub(crate) fn probe_interval(&self) -> Nanos {
        let (smoothed, variation) = self.rtt.unwrap_or((INITIAL_RTT, INITIAL_RTT / 2));
        smoothed + (variation * 4).max(GRANULARITY)
    }

    pub(crate) fn on_probe_timeout(&mut self) {
        self.probes += 1;
    }

    fn remove(&mut self, is_gone: impl Fn(&Sent) -> bool) -> bool {
        let before = self.in_flight.len();
        self.in_flight.retain(|sent| !is_gone(sent));
        let bytes = self.in_flight.iter().map(|sent| sent.bytes);
        self.bytes_in_flight = bytes.fold(0, u32::saturating_add);
        self.in_flight.len() < before
    }
}
