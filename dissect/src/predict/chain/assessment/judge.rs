//! From a sighting of a chain to its assessment.

use super::{Assessment, Basis, CompressedSize, Improvement, Reissuance, SplitCertificate};
use crate::base::units::format_count;
use crate::model::{
    Certificate, Code, Evidence, Finding, Handshake, Remedy, SCHEMA_VERSION, Side, Transport,
};
use crate::pki::compression;
use crate::pki::message::{Effort, compressions, plain_bytes};
use crate::predict::certificates::order::Links;
use crate::predict::certificates::sizes;
use crate::predict::chain::forecast::FirstFlight;
use crate::predict::chain::sighting::{Sample, Sighting};
use crate::predict::chain::subject::{Subject, window_rounds};
use crate::predict::chain::{Forecast, Options, Reissue, acceptance};

impl Assessment {
    pub(in crate::predict::chain) fn of(
        sighting: &Sighting,
        options: &Options,
        reissue: &Reissue,
        effort: Effort,
    ) -> Self {
        let mut assessment = Self::as_seen(sighting, options, reissue);
        let sample = sighting.worst.as_deref();
        let seen = sample.map(|sample| &sample.handshake);
        let Some(chain) = sighting.chain.as_deref() else {
            assessment.findings.extend(seen.map(unreadable));
            return assessment;
        };
        let subject = sighting.subject(chain, sample, options);
        if reissue.is_empty() {
            assessment.judge(chain, subject.flight(assessment.transport), seen, effort);
        } else if assessment
            .judge_reissued(&subject, reissue, effort)
            .is_none()
        {
            assessment.findings.push(Finding::of_chain(
                Code::ChainTooLong,
                "With the new algorithms, the chain would be longer than TLS allows. The sizes shown are today's."
                    .to_owned(),
            ));
        }
        if sighting.side == Side::Server {
            assessment.judge_every_sender(sighting, &subject, reissue);
            let in_file = || acceptance::leaf_only(chain).filter(|_| !sighting.files.is_empty());
            assessment
                .findings
                .extend(sighting.leaf_only.clone().or_else(in_file));
        }
        assessment
            .findings
            .extend(sizes::check(chain, &Links::of(chain)));
        assessment
    }

    fn judge(
        &mut self,
        chain: &[Certificate],
        flight: Option<FirstFlight<'_>>,
        seen: Option<&Handshake>,
        effort: Effort,
    ) {
        let links = Links::of(chain);
        let flight = flight.filter(|_| self.side == Side::Server);
        self.compress(chain, flight.as_ref(), effort);
        if let Some(flight) = &flight {
            self.predict(flight, seen);
            self.remedies = self.remedies(chain, &links, flight);
        }
        self.findings
            .extend(acceptance::too_large(chain, self.side, seen));
        self.findings.extend(links.wrong_order());
        self.findings
            .extend(links.needless().map(|(_, finding)| finding));
    }

    fn judge_reissued(
        &mut self,
        subject: &Subject<'_>,
        reissue: &Reissue,
        effort: Effort,
    ) -> Option<()> {
        let reissue = match self.side {
            Side::Server => reissue,
            Side::Client => &reissue.for_client(),
        };
        let (leaf, stapled) = (Links::of(subject.chain).leaf()?, subject.stapled());
        let new = reissue.apply(subject.chain, stapled)?;
        self.reissue = Some(Reissuance {
            changes: reissue.describe(),
            assumptions: reissue.assumptions(Some((leaf, stapled))),
            chain_bytes_before: self.chain_bytes?,
            extra_round_trips_if_all_change: None,
        });
        let mut splits: Vec<_> = new.certificates.iter().map(SplitCertificate::of).collect();
        splits[0].merkle_proof = reissue.merkle_proof().or(splits[0].merkle_proof);
        self.certificates = Some(splits);
        self.chain_bytes = Some(new.certificates.iter().map(|c| c.der_bytes).sum());
        self.message_bytes = Some(plain_bytes(&new.certificates));
        self.certificate_compression = None;
        let flight = subject.reissued_flight(&new, reissue, self.transport);
        self.judge(&new.certificates, flight, subject.seen, effort);
        Some(())
    }

    /// The costliest handshake here need not be the costliest on a usual path.
    fn judge_every_sender(&mut self, sighting: &Sighting, shown: &Subject<'_>, reissue: &Reissue) {
        let Subject { chain, options, .. } = *shown;
        let counts_retry = asks_as_it_is(options, reissue);
        let rounds = |sample: Option<&Sample>, reissue: &Reissue| {
            let subject = sighting.subject(chain, sample, options);
            let seen = subject.seen;
            let transport = options.transport_for(seen);
            let flight = subject.flight_after(reissue, transport)?;
            let retries = counts_retry && seen.is_some_and(|h| h.hello_retry);
            Some(flight.extra_round_trips() + u32::from(retries))
        };
        let most = |reissue: &Reissue| {
            let mut samples = sighting
                .largest_flights()
                .map(Some)
                .chain([sighting.worst.as_deref()]);
            samples.try_fold(0, |most, sample| Some(rounds(sample, reissue)?.max(most)))
        };
        self.usual_path_extra_round_trips = most(reissue);
        if let Some(reissuance) = &mut self.reissue {
            reissuance.extra_round_trips_if_all_change =
                reissue.with_all_following().and_then(|all| most(&all));
        }
    }

    /// What needs no model. Where no handshake's round trips could be measured, all is left to it.
    pub(in crate::predict::chain) fn as_seen(
        sighting: &Sighting,
        options: &Options,
        reissue: &Reissue,
    ) -> Self {
        let chain = sighting.chain.as_deref();
        let seen = sighting.worst.as_ref().map(|worst| &worst.handshake);
        let is_for_the_model = |h: &Handshake| {
            sighting.side == Side::Server && chain.is_some() && h.extra_round_trips.is_none()
        };
        let measured = seen.filter(|h| asks_as_it_is(options, reissue) && !is_for_the_model(h));
        let of_server = |_: &&Handshake| sighting.side == Side::Server;
        Self {
            schema_version: SCHEMA_VERSION,
            side: sighting.side,
            files: sighting.files.clone(),
            servers: sighting.servers.clone(),
            server_names: sighting.server_names.clone(),
            handshakes: sighting.handshakes,
            delayed_handshakes: sighting.delayed_handshakes,
            first_frame: seen.map(|h| h.first_frame),
            certificates: chain.map(|chain| chain.iter().map(SplitCertificate::of).collect()),
            chain_bytes: chain.map(|chain| chain.iter().map(|c| c.der_bytes).sum()),
            chain_estimate: seen
                .filter(|_| chain.is_none())
                .and_then(|h| h.chain_estimate),
            basis: measured.map_or(Basis::Predicted, |_| Basis::Measured),
            transport: options.transport_for(seen),
            flight_bytes: measured
                .filter(of_server)
                .and_then(|h| h.server_flight_bytes),
            extra_round_trips: measured.filter(of_server).and_then(|h| h.extra_round_trips),
            headroom_bytes: None,
            usual_path_extra_round_trips: None,
            conditions: None,
            tcp: None,
            quic: None,
            message_bytes: chain.map(plain_bytes),
            compression: Vec::new(),
            certificate_compression: seen
                .filter(of_server)
                .and_then(|h| h.certificate_compression.clone()),
            remedies: Vec::new(),
            findings: Vec::new(),
            reissue: None,
            under_loss: None,
        }
    }

    fn compress(
        &mut self,
        chain: &[Certificate],
        flight: Option<&FirstFlight<'_>>,
        effort: Effort,
    ) {
        let sizes = compressions(chain, effort)
            .into_iter()
            .map(|(algorithm, message_bytes)| CompressedSize {
                algorithm: compression::name(algorithm),
                message_bytes,
                extra_round_trips: flight.map(|s| {
                    s.with_certificate(message_bytes + s.conditions.staple_bytes)
                        .extra_round_trips()
                }),
            });
        self.compression = sizes.collect();
    }

    fn predict(&mut self, flight: &FirstFlight<'_>, seen: Option<&Handshake>) {
        let [tcp, quic] = [Transport::Tcp, Transport::Quic].map(|transport| {
            FirstFlight {
                transport,
                ..*flight
            }
            .forecast()
        });
        (self.tcp, self.quic, self.conditions) = (Some(tcp), Some(quic), Some(flight.conditions));
        let Some(&forecast) = self.forecast() else {
            self.extra_round_trips.get_or_insert(0);
            return;
        };
        if self.basis == Basis::Predicted {
            self.flight_bytes = Some(forecast.flight_bytes);
            self.extra_round_trips = Some(forecast.extra_round_trips);
        }
        // A server that waited less than the model allows has limits that we do not know.
        let waits = seen
            .filter(|_| self.basis == Basis::Measured)
            .and_then(window_rounds);
        if waits.is_none_or(|waits| waits >= forecast.extra_round_trips) {
            self.headroom_bytes = Some(forecast.headroom_bytes);
            let mut over = over_limit(&forecast, flight);
            let ca_list = seen.and_then(|seen| acceptance::long_ca_list(&forecast, seen));
            if let Some((over, ca_list)) = over.as_mut().zip(ca_list.as_ref()) {
                over.remedy.clone_from(&ca_list.remedy);
            }
            self.findings.extend(ca_list.into_iter().chain(over));
        }
    }

    fn remedies(
        &self,
        chain: &[Certificate],
        links: &Links<'_>,
        flight: &FirstFlight<'_>,
    ) -> Vec<Improvement> {
        let mut remedies = Vec::new();
        let now = self
            .extra_round_trips
            .unwrap_or(u32::MAX)
            .min(flight.extra_round_trips());
        if now == 0 {
            return remedies;
        }
        let mut offer = |remedy, change, extra_round_trips| {
            remedies.push(Improvement {
                remedy,
                change,
                extra_round_trips,
            })
        };
        let shorter_by = |bytes| {
            flight
                .with_certificate(flight.messages.certificate.saturating_sub(bytes))
                .extra_round_trips()
        };
        let needless: Vec<_> = links.needless().map(|(index, _)| &chain[index]).collect();
        if self.certificate_compression.is_none() {
            let bytes = plain_bytes(needless) - plain_bytes([]);
            let remedy = Remedy::DropNeedlessCertificates;
            offer(remedy, remedy.label().into(), shorter_by(bytes));
        }
        if let Some(best) = self
            .compression
            .iter()
            .min_by_key(|size| size.message_bytes)
        {
            let change = format!("{} with {}", Remedy::Compress.label(), best.algorithm);
            offer(
                Remedy::Compress,
                change,
                best.extra_round_trips.unwrap_or(u32::MAX),
            );
        }
        offer(
            Remedy::PadHello,
            Remedy::PadHello.label().into(),
            flight.with_padded_hello().extra_round_trips(),
        );
        if let Some(window) = flight.window_needed(0) {
            offer(
                Remedy::RaiseInitcwnd,
                format!("{} to {window}", Remedy::RaiseInitcwnd.label()),
                0,
            );
        }
        if let Some(Evidence::LongCaList { bytes, .. }) = self.findings.iter().find_map(|finding| {
            finding
                .evidence
                .clone()
                .filter(|_| finding.code == Code::LongCaList)
        }) {
            let remedy = Remedy::ShortenCaList;
            offer(
                remedy,
                remedy.label().into(),
                flight.with_request_shorter_by(bytes).extra_round_trips(),
            );
        }
        if let Some(bytes) = flight.shortening_needed() {
            offer(
                Remedy::ShortenChain,
                format!(
                    "{} by {} bytes",
                    Remedy::ShortenChain.label(),
                    format_count(bytes.into())
                ),
                shorter_by(bytes),
            );
        }
        remedies.retain(|remedy| remedy.extra_round_trips < now);
        remedies.sort_by_key(|offer| (offer.extra_round_trips, offer.remedy));
        remedies
    }
}

/// Any option asks what would happen, and so sets measurements aside.
fn asks_as_it_is(options: &Options, reissue: &Reissue) -> bool {
    *options == Options::default() && reissue.is_empty()
}

fn over_limit(forecast: &Forecast, flight: &FirstFlight<'_>) -> Option<Finding> {
    let over = forecast.flight_bytes - forecast.first_round_bytes;
    let (code, limit) = match forecast.amplification_limit_bytes == Some(forecast.first_round_bytes)
    {
        true => (
            Code::OverAmplificationLimit,
            "QUIC's amplification limit allows",
        ),
        false => (
            Code::OverInitialWindow,
            "the initial congestion window holds",
        ),
    };
    let [bytes, held] = [over, forecast.first_round_bytes].map(|n| format_count(n.into()));
    (over > 0).then(|| {
        let mut message = format!("The flight is {bytes} bytes over the {held} that {limit}.");
        if let Some(cut) = flight.shortening_needed().filter(|&cut| cut != over) {
            message += &why_the_cut_differs(cut, over, forecast.extra_round_trips);
        }
        Finding::of_chain(code, message)
    })
}

fn why_the_cut_differs(cut: u32, over: u32, extra_round_trips: u32) -> String {
    let bytes = format_count(cut.into());
    if extra_round_trips > 1 {
        format!(" A chain {bytes} bytes shorter saves one of its round trips.")
    } else if cut > over {
        format!(
            " The chain must lose more, {bytes} bytes, because the limit counts packets and each of the server's writes ends in a short one."
        )
    } else {
        format!(" The chain need only lose {bytes} bytes, because some framing goes with them.")
    }
}

/// Passes on the analysis's own reason and remedy, where it has one.
fn unreadable(handshake: &Handshake) -> Finding {
    use Code::*;
    let reasons = [
        KeysMissing,
        KeysWrong,
        CaptureTruncated,
        CaptureOneWay,
        CaptureGap,
        LimitReached,
        Malformed,
        CaptureEndsEarly,
        HandshakeFailed,
    ];
    let reason = reasons
        .iter()
        .find_map(|&code| handshake.findings.iter().find(|f| f.code == code));
    let mut finding = Finding::of_chain(
        Code::ChainUnreadable,
        "The chain could not be read.".to_owned(),
    );
    if let Some(reason) = reason {
        finding.message = format!("{} {}", finding.message, reason.message);
        finding.remedy = reason.code.remedy().into();
    }
    finding
}
