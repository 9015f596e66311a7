//! A handshake as one capture saw it, and its explanation.

use crate::algorithms::Group;
use crate::attribution::Attribution;
use crate::spans::Spans;
use crate::time::{format_nanos, micros};
use crate::timeline::{Seen, Timeline, Trace};
use crate::tls::{KeyShares, message};
use crate::units::format_micros;
use crate::whatif::Replay;
use crate::{
    Cause, ClientRandom, Code, Failure, Finding, Handshake, Outcome, Side, Timestamp, waterfall,
};

/// What one capture holds of one handshake.
#[derive(Debug)]
pub struct Observation {
    /// All but what needs the timeline.
    pub(crate) handshake: Handshake,
    pub(crate) trace: Trace,
    pub(crate) shares: KeyShares,
    /// For each message, where it ends in its sender's stream.
    pub(crate) message_ends: Vec<u32>,
    pub(crate) detours: Vec<Detour>,
    /// The memory of the chains that no earlier handshake had.
    pub(crate) chain_bytes: usize,
}

/// A round trip that the protocol itself added.
#[derive(Debug)]
pub(crate) struct Detour {
    pub(crate) code: Code,
    pub(crate) what: String,
    pub(crate) frames: Vec<u64>,
}

impl Detour {
    fn finding(self, rtt_us: Option<f64>) -> Finding {
        let Self { code, what, frames } = self;
        match rtt_us {
            Some(rtt) => Finding::new(code, format!("{}: {what}.", format_micros(rtt)), frames)
                .costing(Cause::Propagation, rtt),
            None => Finding::new(code, format!("A round trip: {what}."), frames),
        }
    }
}

/// What is known beyond the captures.
#[derive(Default)]
#[non_exhaustive]
pub struct Context {
    pub spans: Option<Spans>,
    /// Group code points that mean something else here than in the registries.
    pub groups: Vec<(u16, &'static Group)>,
    /// A second capture was given, so a handshake that it lacks deserves a finding.
    pub expects_peer: bool,
    /// Keep what [`crate::whatif`] needs.
    pub for_prediction: bool,
}

/// Names a handshake alike in the captures of its two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(Name);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    /// It survives address translation.
    Random(ClientRandom),
    Endpoints(std::net::SocketAddr, std::net::SocketAddr),
}

impl Observation {
    /// The key under which to look for this handshake in the other end's capture.
    pub fn identity(&self) -> Identity {
        let Handshake {
            client_random,
            client,
            server,
            ..
        } = self.handshake;
        Identity(client_random.map_or(Name::Endpoints(client, server), Name::Random))
    }

    /// When this capture saw its first packet.
    pub fn start_time(&self) -> Timestamp {
        self.handshake.start_time
    }

    /// The number of that packet's frame.
    pub fn first_frame(&self) -> u64 {
        self.handshake.first_frame
    }

    /// About how many bytes it occupies.
    pub fn memory(&self) -> usize {
        let Handshake {
            records,
            messages,
            findings,
            ..
        } = &self.handshake;
        let lists =
            size_of_val(&records[..]) + 2 * size_of_val(&messages[..]) + 256 * findings.len();
        size_of::<Self>()
            + self.trace.packets.capacity() * size_of::<Seen>()
            + lists
            + self.chain_bytes
    }

    /// Finds where the time went. `peer` is the same handshake in the other end's capture.
    pub fn explain(self, peer: Option<&Observation>, context: &Context) -> Handshake {
        let Self {
            mut handshake,
            trace,
            shares,
            message_ends,
            mut detours,
            ..
        } = self;
        shares.describe(&mut handshake, &context.groups);
        let timeline = Timeline::new(&trace, peer.map(|peer| &peer.trace));
        describe_path(&timeline, &mut handshake);
        handshake.flights = waterfall::flights(&trace, &timeline, &handshake, &message_ends);
        detours.extend(hello_retry(&trace, &handshake, &message_ends));
        let rtt_us = handshake.rtt_us;
        handshake
            .findings
            .extend(detours.into_iter().map(|detour| detour.finding(rtt_us)));
        handshake.findings.extend(needless_repeat(&timeline));
        if context.expects_peer && timeline.peer_offset.is_none() {
            let message =
                "The peer capture does not hold this handshake, so the far end is inferred.";
            handshake.findings.push(Finding::new(
                Code::PeerMissing,
                message,
                vec![handshake.first_frame],
            ));
        }

        let mut on_path = Vec::new();
        if handshake.outcome == Outcome::Complete {
            let tcp = handshake
                .phases_us
                .tcp
                .map(|tcp| tcp.min(micros(timeline.end)));
            let tls = timeline.end - tcp.map_or(0, |tcp| (tcp * 1e3).round() as i64);
            (handshake.phases_us.tcp, handshake.phases_us.tls) = (tcp, Some(micros(tls)));
            handshake.latency_us = Some(micros(timeline.end));
            let attribution = Attribution::new(&timeline);
            attribution.describe(&timeline, &mut handshake);
            if context.for_prediction {
                let replay = Replay::new(
                    &timeline,
                    &attribution,
                    shares.used(),
                    handshake.hello_retry,
                );
                handshake.replay = replay.map(Box::new);
            }
            if context.spans.is_some() {
                on_path = attribution.host_intervals(&timeline);
            }
        } else {
            describe_failure(&mut handshake);
        }
        if let Some(spans) = &context.spans {
            spans.apply(&mut handshake, &on_path);
        }
        let cost = |finding: &Finding| finding.cost_us.unwrap_or(-1.0);
        handshake
            .findings
            .sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        handshake
    }
}

fn describe_path(timeline: &Timeline, handshake: &mut Handshake) {
    if timeline.relayed {
        let message = "A NAT or proxy acknowledges data in the server's name, so only the SYN times the path, and drops and stalls beyond it count as the server's time.";
        handshake.findings.push(Finding::new(
            Code::Relay,
            message,
            vec![handshake.first_frame],
        ));
    }
    handshake.vantage = timeline.vantage;
    handshake.rtt_us = timeline.delay_known.then(|| micros(timeline.rtt()));
    handshake.peer_clock_offset_us = timeline.peer_offset.map(micros);
    handshake.retransmissions = timeline.retransmissions();
    let has_data = timeline
        .sent_by(Side::Server)
        .any(|(_, passage)| passage.data_bytes() > 0);
    handshake.path.segment_bytes = has_data.then_some(timeline.segment.server);
    let byte_time = timeline.byte_time.server;
    handshake.path.estimated_bits_per_second = (byte_time > 0.0).then(|| (8e9 / byte_time).round());
}

fn describe_failure(handshake: &mut Handshake) {
    let frames = vec![handshake.last_frame];
    let reached = handshake.reached.to_string().replace('_', " ");
    if let Some(Failure {
        reason,
        by: Some(by),
        ..
    }) = &handshake.failure
    {
        let message = format!("The {by} ended the handshake after the {reached}: {reason}.");
        return handshake
            .findings
            .push(Finding::new(Code::HandshakeFailed, message, frames));
    }
    let has = |code| {
        handshake
            .findings
            .iter()
            .any(|finding| finding.code == code)
    };
    let reason = match () {
        () if has(Code::CaptureOneWay) => "only one direction was captured",
        () if has(Code::Malformed) => "not valid TLS",
        () if has(Code::LimitReached) => "given up at a limit",
        () if has(Code::CaptureTruncated) || has(Code::CaptureGap) => {
            "its end is not in the capture"
        }
        () => {
            let message = format!(
                "Nothing was captured after the {reached}: the capture ended, or the peer fell silent."
            );
            handshake
                .findings
                .push(Finding::new(Code::CaptureEndsEarly, message, frames));
            "no more packets"
        }
    };
    handshake.failure = Some(Failure {
        reason: reason.to_owned(),
        by: None,
        alert: None,
    });
}

fn hello_retry(trace: &Trace, handshake: &Handshake, message_ends: &[u32]) -> Option<Detour> {
    if !handshake.hello_retry {
        return None;
    }
    let messages = || handshake.messages.iter().zip(message_ends);
    let retry = messages().find(|(message, _)| message.from == Side::Server);
    let second = messages()
        .filter(|(message, _)| message.kind == message::CLIENT_HELLO)
        .nth(1);
    let frames = (retry.into_iter().chain(second))
        .flat_map(|(message, end)| trace.frames_of(message.from, end.saturating_sub(1)))
        .collect();
    let what = match &handshake.group_name {
        Some(group) => format!("the server asked for a second ClientHello, and chose {group}"),
        None => "the server asked for a second ClientHello".to_owned(),
    };
    Some(Detour {
        code: Code::HelloRetry,
        what,
        frames,
    })
}

/// The first data that was sent again although it had arrived.
fn needless_repeat(timeline: &Timeline) -> Option<Finding> {
    let (repeat, original) = timeline.passages.iter().find_map(|repeat| {
        let original = &timeline.passages[repeat.repeats?];
        let needless = original.arrived.is_some()
            && original.repeats.is_none()
            && repeat.data_bytes() > 0
            && repeat.sent <= timeline.end;
        needless.then_some((repeat, original))
    })?;
    let (from, wait) = (repeat.from, format_nanos(repeat.sent - original.sent));
    let message =
        format!("The {from} sent data again after {wait}, although the first copy arrived.");
    let frames = [original.frame, repeat.frame]
        .into_iter()
        .filter(|&frame| frame > 0)
        .collect();
    Some(Finding::new(Code::SpuriousRetransmission, message, frames))
}
