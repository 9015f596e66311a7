//! Messages that are too large for their receiver, or for the window.

use super::Case;
use crate::model::{Evidence, Finding, Remedy, Side};
use crate::observed::trace::Trace;
use crate::pki::algorithms::alert::*;
use crate::pki::message::{JAVA_MESSAGE_BYTES, is_long_ca_list};
use crate::tls::Reading;
use crate::tls::message::{CERTIFICATE, CERTIFICATE_REQUEST};
use crate::transport::Clue;

/// What stacks send for a message over their limit. Java sends the first.
const TOO_LARGE: [u8; 6] = [
    UNEXPECTED_MESSAGE,
    ILLEGAL_PARAMETER,
    DECODE_ERROR,
    INTERNAL_ERROR,
    RECORD_OVERFLOW,
    HANDSHAKE_FAILURE,
];

impl Case<'_> {
    /// Rule: a side ended the handshake in place of answering a message that is over Java's limit, and
    /// gave no other reason.
    pub(super) fn message_too_large(&self, by: Side) -> Option<Clue> {
        let (own, sender) = (self.scene.own, by.other());
        let estimate = own
            .server_flight
            .chain_estimate
            .filter(|_| sender == Side::Server);
        let (message_type, bytes) = estimate.map_or(own.reading.longest[sender], |chain| {
            (CERTIFICATE, chain.estimated_bytes)
        });
        let evidence = Evidence::MessageTooLarge {
            sender,
            message_type,
            bytes,
            is_estimate: estimate.is_some(),
        };
        let fits = bytes > JAVA_MESSAGE_BYTES
            && self
                .alert_from(by)
                .is_none_or(|alert| TOO_LARGE.contains(&alert));
        fits.then(|| (evidence, self.frames_of_message(sender, &[message_type])))
    }
}

/// Rule: the server's flight stalled, and its CertificateRequest is what makes it too long. Those
/// stalls among `findings` get the remedy for that.
pub(crate) fn long_ca_list(
    findings: &mut [Finding],
    reading: &Reading,
    trace: &Trace,
    flight_bytes: Option<u32>,
) -> Option<Finding> {
    let (request, end) = reading
        .sent_by(Side::Server)
        .find(|(message, _)| message.kind == CERTIFICATE_REQUEST)?;
    let (bytes, flight_bytes) = (request.bytes, flight_bytes?);
    let mut is_cause = false;
    for finding in findings {
        if let Some(
            Evidence::WindowFull {
                sender: Side::Server,
                bytes_over,
                ..
            }
            | Evidence::ReceiveWindowFull {
                sender: Side::Server,
                bytes_over,
                ..
            }
            | Evidence::AmplificationLimit { bytes_over, .. },
        ) = finding.evidence
            && is_long_ca_list(bytes, flight_bytes, bytes_over.unwrap_or(flight_bytes))
        {
            finding.remedy = Remedy::ShortenCaList.advice().into();
            is_cause = true;
        }
    }
    is_cause.then(|| {
        Finding::of(
            Evidence::LongCaList {
                bytes,
                flight_bytes,
            },
            trace.frames_of(Side::Server, end.previous()),
        )
    })
}
