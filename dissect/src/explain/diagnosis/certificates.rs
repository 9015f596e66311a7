//! Leaves that a client cannot accept, a client that has none, and how a chain was taken.

use super::{Case, Diagnosis};
use crate::base::thresholds::FIRST_TIMEOUT;
use crate::explain::history::Reception;
use crate::model::{Certificate, Evidence, Side, Stage, Transport};
use crate::observed::trace::CapturedPacket;
use crate::pki::algorithms::alert::*;
use crate::pki::x509::leaf;
use crate::tls::message::{
    CERTIFICATE, CERTIFICATE_REQUEST, CLIENT_KEY_EXCHANGE, COMPRESSED_CERTIFICATE,
};
use crate::tls::{JAVA_PADDING, is_tls13};
use crate::transport::Clue;

const CERTIFICATES: [u8; 2] = [CERTIFICATE, COMPRESSED_CERTIFICATE];
/// An alert under AEAD with Java's padding takes no more. A request takes more, or as much.
const ALERT_RECORD_BYTES: u32 = 40;

impl Case<'_> {
    /// What a side may have refused in the other's certificates, and how the client took the chain.
    ///
    /// Rule: a fault counts only if its receiver gave up. A client that goes on does not verify, and
    /// one that waited long before it closed had another reason.
    pub(super) fn refusal_of_certificates(&self, diagnosis: &Diagnosis) -> (Vec<Clue>, Reception) {
        let is_prompt = diagnosis.hung.is_some_and(|waited| waited < FIRST_TIMEOUT);
        let by = diagnosis.failure.as_ref().and_then(|failure| failure.by);
        let by = by.filter(|&by| {
            is_prompt
                || self
                    .scene
                    .own
                    .abort_signal
                    .is_some_and(|signal| signal.by == by)
        });
        let reception = match by {
            Some(Side::Client) => self.before_finished(),
            _ if diagnosis.failure.is_none() => self.after_finished(),
            _ => Reception::Unknown,
        };
        let mut faults = Vec::new();
        if by == Some(Side::Client) || reception == Reception::HungUp {
            faults.extend(
                self.not_valid(Side::Server)
                    .into_iter()
                    .chain(self.name_mismatch()),
            );
        } else if by == Some(Side::Server) {
            faults.extend(
                self.not_valid(Side::Client)
                    .into_iter()
                    .chain(self.no_client_certificate()),
            );
        }
        faults.extend(by.and_then(|by| self.message_too_large(by)));
        // A client that had such a fault to reject says nothing of the issuer, unless by its alert.
        let tells_of_issuer =
            faults.is_empty() || self.alert_from(Side::Client) == Some(UNKNOWN_CA);
        (
            faults,
            if tells_of_issuer {
                reception
            } else {
                Reception::Unknown
            },
        )
    }

    fn leaf(&self, sender: Side) -> Option<&Certificate> {
        self.scene.own.reading.chains[sender]
            .as_ref()?
            .certificates
            .first()
    }

    /// Rule: the capture's time lies outside the leaf's validity.
    fn not_valid(&self, sender: Side) -> Option<Clue> {
        let own = self.scene.own;
        let validity = leaf::validity(self.leaf(sender)?)?;
        let time = own.start_time();
        let evidence = Evidence::CertificateExpired {
            sender,
            not_before: *validity.start(),
            not_after: *validity.end(),
            time,
        };
        (!validity.contains(&time))
            .then(|| (evidence, self.frames_of_message(sender, &CERTIFICATES)))
    }

    /// Rule: the leaf does not cover the hello's name. With Encrypted Client Hello, that is not the
    /// name that the client wants.
    fn name_mismatch(&self) -> Option<Clue> {
        let reading = &self.scene.own.reading;
        let name = reading
            .server_name
            .as_ref()
            .filter(|_| reading.inner_random.is_none())?;
        let names = leaf::names_instead_of(self.leaf(Side::Server)?, name)?;
        let evidence = Evidence::NameMismatch {
            name: name.clone(),
            names,
        };
        Some((
            evidence,
            self.frames_of_message(Side::Server, &CERTIFICATES),
        ))
    }

    /// Rule: the server asked for a certificate, and refused once the client had answered without one.
    fn no_client_certificate(&self) -> Option<Clue> {
        let reading = &self.scene.own.reading;
        let has_sent = |side, kind| {
            reading
                .sent_by(side)
                .any(|(message, _)| message.kind == kind)
        };
        let has_none = match &reading.chains.client {
            Some(chain) => chain.certificates.is_empty(),
            // SSL 3.0 leaves the message out.
            None if has_sent(Side::Client, CLIENT_KEY_EXCHANGE) => {
                has_sent(Side::Server, CERTIFICATE_REQUEST) && !has_sent(Side::Client, CERTIFICATE)
            }
            None => self.has_size_of_empty_certificate(),
        };
        let alert = self.alert_from(Side::Server);
        let may_be_about_it = alert.is_none_or(|alert| {
            [
                HANDSHAKE_FAILURE,
                BAD_CERTIFICATE,
                CERTIFICATE_UNKNOWN,
                ACCESS_DENIED,
            ]
            .contains(&alert)
        });
        (has_none && may_be_about_it || alert == Some(CERTIFICATE_REQUIRED)).then(|| {
            (
                Evidence::NoClientCertificate,
                self.frames_of_message(Side::Client, &CERTIFICATES),
            )
        })
    }

    /// Whether the client's unread flight is just an empty Certificate and a Finished, in one record
    /// or in two (RFC 8446 §4.4.2).
    fn has_size_of_empty_certificate(&self) -> bool {
        const APPLICATION_DATA: u8 = 23;
        const RECORD_OVERHEAD_BYTES: u32 = 22;
        /// With SHA-256, and with SHA-384.
        const BOTH_MESSAGES_BYTES: [u32; 2] = [8 + 36, 8 + 52];
        let own = self.scene.own;
        let records = own
            .records
            .iter()
            .filter(|record| record.from == Side::Client && record.kind == APPLICATION_DATA);
        let fits = |padding: u32| {
            let content = records
                .clone()
                .map(|record| record.bytes.saturating_sub(RECORD_OVERHEAD_BYTES + padding));
            BOTH_MESSAGES_BYTES.contains(&content.sum())
        };
        own.reading.reached == Stage::Finished
            && own.reading.version.is_some_and(is_tls13)
            && (fits(0) || fits(JAVA_PADDING))
    }

    /// For a handshake that the client ended.
    fn before_finished(&self) -> Reception {
        let has_flight = self.scene.own.reading.reached == Stage::ServerFlight;
        match self.alert_from(Side::Client) {
            Some(UNKNOWN_CA | BAD_CERTIFICATE | CERTIFICATE_UNKNOWN) => Reception::Alert,
            None | Some(CLOSE_NOTIFY) if has_flight => Reception::Closed,
            _ => Reception::Unknown,
        }
    }

    /// A QUIC client's packets do not show whether they hold a request, nor a close.
    fn after_finished(&self) -> Reception {
        let trace = &self.scene.own.trace;
        let finished = trace.turns.iter().rfind(|turn| turn.from == Side::Client);
        let Some(finished) = finished.filter(|_| trace.transport == Transport::Tcp) else {
            return Reception::Unknown;
        };
        let sent = self
            .scene
            .sent_by(Side::Client)
            .filter(|packet| packet.has_data())
            .map(|packet| packet.end)
            .max();
        let closer = self.scene.packets().find(|packet| packet.closes.is_some());
        let is_prompt =
            |closer: &CapturedPacket| closer.at.since(trace.packets[trace.last].at) < FIRST_TIMEOUT;
        if sent.is_some_and(|end| end - finished.end > ALERT_RECORD_BYTES) {
            Reception::Used
        } else if closer.is_some_and(|closer| closer.from == Side::Client && is_prompt(closer)) {
            Reception::HungUp
        } else {
            Reception::Unknown
        }
    }
}
