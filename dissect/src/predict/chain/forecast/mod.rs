//! How many round trips a server's first flight takes, on a fast link that loses nothing.

mod exchange;
mod messages;
mod writes;

use serde::Serialize;

use super::{Conditions, Stack};
use crate::base::time::Nanos;
use crate::model::{Cause, Transport};
use crate::predict::whatif::{ADVISED_HELLO_DATAGRAMS, Change, Replay, raise_limit};
use crate::sender::{BUFFER_BYTES, Constraints, FlightModel, MAX_FRAGMENT_BYTES, Write};
use crate::transport::rules_of;
pub(super) use messages::Messages;

use writes::DATAGRAM_BYTES;

/// Rounds are only counted, so any delay will do.
const ONE_WAY: Nanos = Nanos::seconds(1);
/// Headroom is sought this far: to the longest message that TLS has, or to so many segments.
const FARTHEST: (u32, u32) = (1 << 24, 1 << 14);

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
pub(super) struct FirstFlight<'a> {
    pub(super) transport: Transport,
    pub(super) messages: Messages,
    pub(super) conditions: Conditions,
    pub(super) captured: Option<Captured<'a>>,
    /// What a QUIC client pads its ClientHello to.
    pub(super) hello_datagrams: Option<u32>,
}

/// The flight as a capture shows it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Captured<'a> {
    pub(super) replay: &'a Replay,
    pub(super) messages: Messages,
    pub(super) stack: Stack,
}

impl FirstFlight<'_> {
    pub(super) fn assumed(
        transport: Transport,
        messages: Messages,
        conditions: Conditions,
    ) -> Self {
        Self {
            transport,
            messages,
            conditions,
            captured: None,
            hello_datagrams: None,
        }
    }

    pub(super) fn with_padded_hello(self) -> Self {
        Self {
            hello_datagrams: Some(ADVISED_HELLO_DATAGRAMS),
            ..self
        }
    }

    pub(super) fn forecast(&self) -> Forecast {
        let model = self.model();
        let (now, segment) = (model.play(), model.constraints.segment);
        let grown = |by: u32| self.with_certificate(self.messages.certificate + by);
        // The next window is at most twice all that came before it, or the initial window.
        let most = (model
            .bytes()
            .saturating_add(model.constraints.window.saturating_mul(segment)))
        .saturating_mul(3);
        let most = most.min(FARTHEST.0).min(segment.saturating_mul(FARTHEST.1));
        let too_much = first_size(most, grown, |flight| {
            flight.extra_round_trips() > now.arrived.rounds
        });
        Forecast {
            flight_bytes: model.bytes(),
            segments: now.segments,
            first_round_bytes: now.first_round_bytes,
            extra_round_trips: now.arrived.rounds,
            headroom_bytes: grown(too_much.unwrap_or(most).saturating_sub(1)).bytes()
                - model.bytes(),
            amplification_limit_bytes: model
                .constraints
                .amplification
                .map(|datagrams| datagrams * segment),
        }
    }

    pub(super) fn extra_round_trips(&self) -> u32 {
        self.model().play().arrived.rounds
    }

    pub(super) fn with_certificate(self, bytes: u32) -> Self {
        Self {
            messages: self.messages.with_certificate(bytes),
            ..self
        }
    }

    pub(super) fn with_request_shorter_by(mut self, bytes: u32) -> Self {
        self.messages.extensions = self.messages.extensions.saturating_sub(bytes);
        self
    }

    /// Accounts for what the model leaves out of a measured flight: padding, and smaller records.
    pub(super) fn padded_to(mut self, flight_bytes: u32) -> Self {
        self.messages.extensions += flight_bytes.saturating_sub(self.bytes());
        self
    }

    /// The least that the chain must lose to save a round trip. None if no chain is short enough.
    pub(super) fn shortening_needed(&self) -> Option<u32> {
        let (now, certificate) = (self.extra_round_trips(), self.messages.certificate);
        first_size(
            certificate,
            |by| self.with_certificate(certificate - by),
            |flight| flight.extra_round_trips() < now,
        )
    }

    /// The smallest initial window under which the flight costs no more than `extra_round_trips`.
    pub(super) fn window_needed(&self, extra_round_trips: u32) -> Option<u32> {
        let with = |initial_window| Self {
            conditions: Conditions {
                initial_window,
                ..self.conditions
            },
            ..*self
        };
        let most = with(u32::MAX).model().play().segments + 1;
        first_where(1, most, |window| {
            with(window).extra_round_trips() <= extra_round_trips
        })
    }

    fn bytes(&self) -> u32 {
        self.model().bytes()
    }

    fn model(&self) -> FlightModel {
        let mut model = self.replayed().unwrap_or_else(|| self.worked_out());
        model.constraints.one_way = ONE_WAY;
        model
    }

    /// The flight that `whatif` plays. None without a capture, or where the conditions ask for
    /// another transport, stack, segment size or CertificateRequest than the captured one.
    fn replayed(&self) -> Option<FlightModel> {
        let captured = self
            .captured
            .filter(|own| own.replay.transport == self.transport)
            .filter(|own| own.messages.extensions == self.messages.extensions)?;
        let change = Change {
            initial_window: Some(self.conditions.initial_window),
            hello_datagrams: self.hello_datagrams,
            ..Change::default()
        };
        let growth = self.messages.growth_since(&captured.messages);
        let model = captured.replay.unhindered_flight(&change, growth)?;
        let is_sent_alike = self.conditions.stack == captured.stack
            && self.conditions.segment_bytes == model.constraints.segment;
        (self.transport != Transport::Tcp || is_sent_alike).then_some(model)
    }

    fn worked_out(&self) -> FlightModel {
        let (sizes, segment) = match self.transport {
            Transport::Tcp => (
                writes::over_tcp(&self.messages, self.conditions.stack),
                self.conditions.segment_bytes,
            ),
            Transport::Quic | Transport::Dtls => {
                (vec![writes::over_quic(&self.messages)], DATAGRAM_BYTES)
            }
        };
        let rules = rules_of(self.transport);
        let limit = |datagrams: u32| Some(rules.amplification_factor()? * datagrams);
        let mut constraints = Constraints {
            segment,
            window: rules.first_burst(self.conditions.initial_window),
            amplification: limit(writes::hello_datagrams(&self.messages).max(1)),
            ..Constraints::default()
        };
        if let Some(raised) = self.hello_datagrams.and_then(limit) {
            raise_limit(&mut constraints, raised);
        }
        let write = |bytes| Write::prompt(bytes, Cause::Server);
        FlightModel {
            writes: sizes.into_iter().map(write).collect(),
            constraints,
        }
    }

    /// Flights of one shape differ only in the length of one write.
    fn shape(&self) -> (u32, Vec<bool>) {
        let records = self.messages.certificate.div_ceil(MAX_FRAGMENT_BYTES);
        let writes = self.model().writes.into_iter();
        (
            records,
            writes.map(|write| write.bytes == BUFFER_BYTES).collect(),
        )
    }
}

/// The least change of size, up to `most`, after which the flight passes. A longer chain can take
/// fewer segments when it moves the end of a write, so bisection may jump over the answer. The
/// last record's worth before its result is therefore searched again, shape by shape.
fn first_size<'a>(
    most: u32,
    resized: impl Fn(u32) -> FirstFlight<'a>,
    passes: impl Fn(FirstFlight<'a>) -> bool,
) -> Option<u32> {
    let found = first_where(0, most, |by| passes(resized(by)))?;
    let mut low = found.saturating_sub(MAX_FRAGMENT_BYTES);
    loop {
        let shape = resized(low).shape();
        let Some(next) = first_where(low, found, |by| resized(by).shape() != shape) else {
            return Some(found);
        };
        if let Some(earlier) = first_where(low, next - 1, |by| passes(resized(by))) {
            return Some(earlier);
        }
        low = next;
    }
}

/// The first of `low..=high` that passes, where all after it do.
fn first_where(mut low: u32, mut high: u32, passes: impl Fn(u32) -> bool) -> Option<u32> {
    if !passes(high) {
        return None;
    }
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
    use crate::pki::algorithms::group_named;
    use crate::predict::chain::Options;

    fn first_flight(
        transport: Transport,
        stack: Stack,
        group: &str,
        certificate: u32,
        signature: u32,
    ) -> FirstFlight<'static> {
        let options = Options {
            stack: Some(stack),
            ..Options::default()
        };
        FirstFlight::assumed(
            transport,
            Messages::assumed(group_named(group).unwrap(), certificate, signature),
            Conditions::resolve(&options, None),
        )
    }

    #[test]
    fn short_segments_waste_the_window() {
        let flight =
            |stack| first_flight(Transport::Tcp, stack, "X25519MLKEM768", 10_300, 2420).forecast();
        let (buffered, single) = (flight(Stack::Openssl), flight(Stack::Rustls));
        assert!(buffered.flight_bytes < 14_480);
        assert_eq!((buffered.segments, buffered.extra_round_trips), (11, 1));
        assert_eq!((single.segments, single.extra_round_trips), (10, 0));
        assert_eq!(single.flight_bytes + single.headroom_bytes, 14_480);
    }

    #[test]
    fn a_larger_client_hello_raises_the_amplification_limit() {
        let flight =
            |group| first_flight(Transport::Quic, Stack::Rustls, group, 4000, 256).forecast();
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
            let flight = first_flight(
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
            let mut flight = first_flight(
                transport,
                stack,
                "X25519MLKEM768",
                certificate,
                random.u32(64..5000),
            );
            flight.conditions.initial_window = random.u32(2..16);
            let forecast = flight.forecast();
            let costs = |bytes| flight.with_certificate(bytes).extra_round_trips();
            let last = (certificate..).find(|&bytes| costs(bytes + 1) > forecast.extra_round_trips);
            let grown = flight.with_certificate(last.unwrap()).bytes();
            assert_eq!(
                grown - forecast.flight_bytes,
                forecast.headroom_bytes,
                "{flight:?}"
            );
            if let Some(by) = flight.shortening_needed() {
                assert!(
                    costs(certificate - by) < costs(certificate - by + 1),
                    "{flight:?}"
                );
            }
        }
    }
}
