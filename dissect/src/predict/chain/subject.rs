//! Sets the model up for one chain, from the user's options and what a capture shows.

use crate::model::{Cause, Certificate, Handshake, Transport};
use crate::pki::message::plain_bytes;
use crate::predict::certificates::order::Links;
use crate::predict::certificates::reissue::{Reissued, Stapled};
use crate::predict::certificates::sizes;
use crate::predict::chain::conditions::window_for;
use crate::predict::chain::forecast::{Captured, FirstFlight, Messages};
use crate::predict::chain::{Conditions, Options, Reissue, WindowSource};
use crate::predict::whatif::Replay;
use crate::transport::rules_of;

/// A server's chain, with the handshake that sent it and the user's conditions.
pub(super) struct Subject<'a> {
    pub(super) chain: &'a [Certificate],
    pub(super) seen: Option<&'a Handshake>,
    pub(super) replay: Option<&'a Replay>,
    /// The largest initial window that any handshake of that server showed; 0 if none did.
    pub(super) shown_window: u32,
    pub(super) options: &'a Options,
}

impl<'a> Subject<'a> {
    /// None when the flight's size cannot be known: a file whose leaf has an unknown algorithm.
    pub(super) fn flight(&self, transport: Transport) -> Option<FirstFlight<'a>> {
        first_flight(self, self.signature_bytes(), transport)
    }

    /// The flight after `reissue`, whose default changes nothing.
    pub(super) fn flight_after(
        &self,
        reissue: &Reissue,
        transport: Transport,
    ) -> Option<FirstFlight<'a>> {
        if reissue.is_empty() {
            return self.flight(transport);
        }
        let new = reissue.apply(self.chain, self.stapled())?;
        self.reissued_flight(&new, reissue, transport)
    }

    /// The flight with `new` in it, which is not compressed even if the captured chain was.
    pub(super) fn reissued_flight(
        &self,
        new: &Reissued,
        reissue: &Reissue,
        transport: Transport,
    ) -> Option<FirstFlight<'a>> {
        let old_signature = self.signature_bytes();
        let new_signature = reissue.leaf.map(|leaf| leaf.max_signature_bytes);
        let mut flight = first_flight(self, old_signature.or(new_signature), transport)?;
        if let Some(bytes) = new_signature {
            flight.messages = flight.messages.resigned(old_signature.unwrap_or(0), bytes);
        }
        flight.conditions.staple_bytes = new.stapled.bytes();
        Some(flight.with_certificate(new.message_bytes()))
    }

    /// A size that the user gave is taken for an OCSP response.
    pub(super) fn stapled(&self) -> Stapled {
        match self.options.staple_bytes {
            Some(ocsp_bytes) => Stapled {
                ocsp_bytes,
                sct_bytes: 0,
            },
            None => self.seen.map(Stapled::of).unwrap_or_default(),
        }
    }

    fn signature_bytes(&self) -> Option<u32> {
        signature_bytes(Links::of(self.chain).leaf()?)
    }
}

fn first_flight<'a>(
    subject: &Subject<'a>,
    signature: Option<u32>,
    transport: Transport,
) -> Option<FirstFlight<'a>> {
    let Subject {
        chain,
        seen,
        replay,
        shown_window,
        options,
    } = *subject;
    let mut conditions = Conditions::resolve(options, seen);
    if conditions.initial_window_source == WindowSource::Assumed
        && shown_window > conditions.initial_window
    {
        conditions.initial_window = shown_window;
        conditions.initial_window_source = WindowSource::AtLeast;
    }
    let Some(captured) = seen.and_then(|handshake| as_captured(handshake, replay)) else {
        let certificate = plain_bytes(chain) + conditions.staple_bytes;
        let messages = Messages::assumed(options.group_for(seen)?, certificate, signature?);
        return Some(FirstFlight::assumed(transport, messages, conditions));
    };
    let mut messages = captured.messages;
    if let Some(group) = options.group {
        messages = messages.regrouped(Options::default().group_for(seen), group);
    }
    let unstapled = messages
        .certificate
        .saturating_sub(captured.conditions.staple_bytes);
    messages.certificate = unstapled + conditions.staple_bytes;
    Some(FirstFlight {
        transport,
        messages,
        conditions,
        ..captured
    })
}

/// The extra round trips that were not a HelloRetryRequest's.
pub(super) fn window_rounds(handshake: &Handshake) -> Option<u32> {
    Some(
        handshake
            .extra_round_trips?
            .saturating_sub(handshake.hello_retry.into()),
    )
}

fn as_captured<'a>(handshake: &Handshake, replay: Option<&'a Replay>) -> Option<FirstFlight<'a>> {
    let conditions = Conditions::resolve(&Options::default(), Some(handshake));
    let mut flight =
        FirstFlight::assumed(handshake.transport, Messages::seen(handshake)?, conditions);
    if let (Transport::Tcp, Some(measured)) = (handshake.transport, handshake.server_flight_bytes) {
        flight = flight.padded_to(measured);
    }
    flight.captured = replay.map(|replay| Captured {
        replay,
        messages: flight.messages,
        stack: conditions.stack,
    });
    Some(flight)
}

/// On loopback, a LAN or a slow link, ACKs open the window before the server has filled it, and
/// any other wait of a round trip may hide a stall. That the flight did not stall then says nothing
/// about the window.
fn would_show_a_stall(handshake: &Handshake) -> bool {
    let other_waits = handshake
        .causes_us
        .map(|us| us.total() - us[Cause::Propagation] - us[Cause::Window] - us[Cause::Client]);
    other_waits
        .zip(handshake.rtt_us)
        .is_some_and(|(waits, rtt)| waits < rtt)
}

/// The longest signature that `leaf` makes. Its own shows an unknown algorithm's, if that signed it.
fn signature_bytes(leaf: &Certificate) -> Option<u32> {
    let own = leaf
        .signature_bytes
        .filter(|_| leaf.key_algorithm == leaf.signature_algorithm);
    sizes::signatures_by(leaf).map(|sizes| *sizes.end()).or(own)
}

/// The initial window that a handshake proves its server to have, where that tells anything: the
/// one that a stall showed, or else the burst that was seen, or the least that explains a flight which did not stall.
pub(super) fn window_shown(handshake: &Handshake, replay: Option<&Replay>) -> Option<u32> {
    let has_window = rules_of(handshake.transport).has_window();
    let mut flight = as_captured(handshake, replay).filter(|_| has_window)?;
    if flight.conditions.initial_window_source == WindowSource::Observed {
        return Some(flight.conditions.initial_window);
    }
    let replayed = replay.and_then(Replay::server_window);
    let replayed = replayed.map(|burst| window_for(burst, handshake.transport));
    if replayed > Some(flight.conditions.initial_window) {
        return replayed;
    }
    let rounds = window_rounds(handshake).filter(|_| would_show_a_stall(handshake))?;
    if let Some(bytes) = handshake.path.segment_bytes {
        flight.conditions.segment_bytes = bytes.max(1);
    }
    if flight.extra_round_trips() <= rounds {
        return None;
    }
    flight.window_needed(rounds)
}
