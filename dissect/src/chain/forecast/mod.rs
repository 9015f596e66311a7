//! How many round trips a server's first flight takes, on a fast link that loses nothing.

mod messages;
mod quic;
mod tcp;

use serde::Serialize;

use super::Conditions;
use crate::Transport;
pub(super) use messages::Messages;

/// A flight over one transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// Transport payload.
    pub flight_bytes: u32,
    /// TCP segments or QUIC datagrams.
    pub segments: u32,
    /// What leaves before the server must wait.
    pub first_round_bytes: u32,
    pub extra_round_trips: u32,
    /// How much the flight can grow, through its chain, before it costs one more.
    pub headroom_bytes: u32,
    /// For QUIC.
    pub amplification_limit_bytes: Option<u32>,
}

/// A flight, and how it is sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sender {
    pub(super) transport: Transport,
    pub(super) messages: Messages,
    pub(super) conditions: Conditions,
}

struct Sent {
    bytes: u32,
    segments: u32,
    first_round_bytes: u32,
    extra_round_trips: u32,
}

impl Sender {
    pub(super) fn forecast(&self) -> Forecast {
        let now = self.send();
        let grown = |by: u32| self.with_certificate(self.messages.certificate + by).send();
        // The next window is at most twice all that came before it, or the initial window.
        let window = self
            .conditions
            .initial_window
            .saturating_mul(self.conditions.segment_bytes.max(1200));
        let most = now
            .bytes
            .saturating_add(window)
            .saturating_mul(3)
            .min(1 << 30);
        let too_much = first_where(most, |by| {
            grown(by).extra_round_trips > now.extra_round_trips
        });
        let is_quic = self.transport == Transport::Quic;
        Forecast {
            flight_bytes: now.bytes,
            segments: now.segments,
            first_round_bytes: now.first_round_bytes,
            extra_round_trips: now.extra_round_trips,
            headroom_bytes: grown(too_much.unwrap_or(most).saturating_sub(1)).bytes - now.bytes,
            amplification_limit_bytes: is_quic.then(|| quic::amplification_limit(&self.messages)),
        }
    }

    pub(super) fn extra_round_trips(&self) -> u32 {
        self.send().extra_round_trips
    }

    pub(super) fn with_certificate(self, bytes: u32) -> Self {
        Self {
            messages: self.messages.with_certificate(bytes),
            ..self
        }
    }

    /// Accounts for what the model leaves out of a measured flight: padding, and smaller records.
    pub(super) fn padded_to(mut self, flight_bytes: u32) -> Self {
        self.messages.extensions += flight_bytes.saturating_sub(self.send().bytes);
        self
    }

    /// The least that the chain must lose to save a round trip. None if no chain is short enough.
    pub(super) fn shortening_needed(&self) -> Option<u32> {
        let (now, certificate) = (self.extra_round_trips(), self.messages.certificate);
        first_where(certificate, |by| {
            self.with_certificate(certificate - by).extra_round_trips() < now
        })
    }

    /// The smallest initial window under which the flight costs no more than `extra_round_trips`.
    pub(super) fn window_needed(&self, extra_round_trips: u32) -> Option<u32> {
        // Each write may add a short segment, and no flight has more writes than twice its segments.
        let most = self.send().segments.saturating_mul(3) + 3;
        first_where(most, |initial_window| {
            let conditions = Conditions {
                initial_window,
                ..self.conditions
            };
            initial_window > 0
                && Self {
                    conditions,
                    ..*self
                }
                .extra_round_trips()
                    <= extra_round_trips
        })
    }

    fn send(&self) -> Sent {
        match self.transport {
            Transport::Tcp => tcp::send(&self.messages, &self.conditions),
            Transport::Quic => quic::send(&self.messages, &self.conditions),
        }
    }
}

/// The rounds that `waiting` takes when the first of them may carry `window`.
fn rounds_of_slow_start(mut waiting: u32, mut window: u32) -> u32 {
    let mut rounds = 0;
    while waiting > 0 {
        waiting = waiting.saturating_sub(window);
        window = window.saturating_mul(2);
        rounds += 1;
    }
    rounds
}

/// The first of `0..=most` that passes. A longer chain can take fewer segments, when it moves the
/// end of a write, so bisection alone could jump over the answer: strides come first.
fn first_where(most: u32, passes: impl Fn(u32) -> bool) -> Option<u32> {
    let stride = most / 2048 + 1;
    let strides = (0..most).step_by(stride as usize).chain([most]);
    let mut high = strides.into_iter().find(|&n| passes(n))?;
    let mut low = high.saturating_sub(stride - 1);
    while low < high {
        let middle = low.midpoint(high);
        match passes(middle) {
            true => high = middle,
            false => low = middle + 1,
        }
    }
    Some(high)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algorithms::group_named;
    use crate::chain::{Options, Stack};

    fn sender(
        transport: Transport,
        stack: Stack,
        group: &str,
        certificate: u32,
        signature: u32,
    ) -> Sender {
        let options = Options {
            stack: Some(stack),
            ..Options::default()
        };
        Sender {
            transport,
            messages: Messages::assumed(group_named(group).unwrap(), certificate, signature),
            conditions: Conditions::resolve(&options, None),
        }
    }

    #[test]
    fn short_segments_waste_the_window() {
        let flight =
            |stack| sender(Transport::Tcp, stack, "X25519MLKEM768", 10_300, 2420).forecast();
        let (buffered, single) = (flight(Stack::Openssl), flight(Stack::Rustls));
        assert!(buffered.flight_bytes < 14_480);
        assert_eq!((buffered.segments, buffered.extra_round_trips), (11, 1));
        assert_eq!((single.segments, single.extra_round_trips), (10, 0));
        assert_eq!(single.flight_bytes + single.headroom_bytes, 14_480);
    }

    #[test]
    fn a_larger_client_hello_raises_the_amplification_limit() {
        let flight = |group| sender(Transport::Quic, Stack::Rustls, group, 4000, 256).forecast();
        let limit_and_cost = |f: Forecast| (f.amplification_limit_bytes, f.extra_round_trips);
        assert_eq!(limit_and_cost(flight("x25519")), (Some(3600), 1));
        assert_eq!(limit_and_cost(flight("X25519MLKEM768")), (Some(7200), 0));
    }

    /// From `tlsprof run --transport quic --rtt 60ms` with ML-DSA chains.
    #[test]
    fn quic_takes_the_rounds_that_quinn_took() {
        for (group, certificate, signature, real_bytes, real_rounds) in [
            ("X25519MLKEM768", 8081, 2420, 12_474, 1),
            ("X25519MLKEM768", 11_139, 3309, 16_555, 1),
            ("x25519", 11_139, 3309, 15_416, 2),
            ("X25519MLKEM768", 15_055, 4627, 22_031, 2),
            ("X25519MLKEM768", 22_566, 4627, 29_830, 2),
        ] {
            let flight = sender(
                Transport::Quic,
                Stack::Rustls,
                group,
                certificate,
                signature,
            )
            .forecast();
            assert_eq!(flight.extra_round_trips, real_rounds, "{real_bytes}");
            assert!(flight.flight_bytes.abs_diff(real_bytes) < 100, "{flight:?}");
        }
    }

    #[test]
    fn headroom_and_remedies_agree_with_trying_every_size() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..40 {
            let transport = [Transport::Tcp, Transport::Tcp, Transport::Quic][random.usize(..3)];
            let stack = [Stack::Openssl, Stack::Rustls][random.usize(..2)];
            let certificate = random.u32(500..30_000);
            let mut sender = sender(
                transport,
                stack,
                "X25519MLKEM768",
                certificate,
                random.u32(64..5000),
            );
            sender.conditions.initial_window = random.u32(2..16);
            let forecast = sender.forecast();
            let costs = |bytes| sender.with_certificate(bytes).extra_round_trips();
            let last = (certificate..).find(|&bytes| costs(bytes + 1) > forecast.extra_round_trips);
            let grown = sender.with_certificate(last.unwrap()).send().bytes;
            assert_eq!(
                grown - forecast.flight_bytes,
                forecast.headroom_bytes,
                "{sender:?}"
            );
            if let Some(by) = sender.shortening_needed() {
                assert!(
                    costs(certificate - by) < costs(certificate - by + 1),
                    "{sender:?}"
                );
            }
        }
    }
}
