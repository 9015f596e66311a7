//! Every finding in words. Nothing here decides anything: it only tells what the evidence holds.

mod certificates;
mod failures;
mod offers;
mod relays;

use certificates::*;
use failures::*;
use offers::*;
use relays::*;

use crate::base::limits::*;
use crate::base::time::Nanos;
use crate::base::units::{format_count, format_micros, format_rate};
use crate::model::{
    Cause, Doubt, Evidence, Finding, KeyProblem, Limit, Repair, Side, Stage, Transport,
};

impl Finding {
    pub(crate) fn of(evidence: Evidence, frames: Vec<u64>) -> Self {
        Self::in_words(evidence, frames, None)
    }

    /// A finding that cost time. No other finding of the handshake may count the same time.
    pub(crate) fn charged(evidence: Evidence, frames: Vec<u64>, cause: Cause, cost: Nanos) -> Self {
        Self::in_words(evidence, frames, Some(cost.as_micros())).costing(cause, cost.as_micros())
    }

    /// Gives the same frames and the same cost another meaning.
    pub(crate) fn reinterpret(&mut self, evidence: Evidence) {
        *self = Self {
            cause: self.cause,
            cost_us: self.cost_us,
            ..Self::in_words(evidence, std::mem::take(&mut self.frames), self.cost_us)
        };
    }

    fn in_words(evidence: Evidence, frames: Vec<u64>, cost_us: Option<f64>) -> Self {
        let finding = Self::new(evidence.code(), message(&evidence, cost_us), frames);
        Self {
            remedy: evidence.remedy().advice().into(),
            evidence: Some(evidence),
            ..finding
        }
    }
}

/// A finding's message without its cost.
pub fn what_happened(finding: &Finding) -> String {
    let evidence = finding.evidence.as_ref();
    evidence.map_or_else(
        || finding.message.clone(),
        |evidence| message(evidence, None),
    )
}

/// A sentence, behind its cost if it has one.
fn message(evidence: &Evidence, cost_us: Option<f64>) -> String {
    let clause = clause(evidence);
    match cost_us {
        Some(0.0) => format!("At no cost: {clause}."),
        Some(cost) => format!("{}: {clause}.", format_micros(cost)),
        None => format!("{}{}.", clause[..1].to_ascii_uppercase(), &clause[1..]),
    }
}

/// It starts with a word of ours, in ASCII.
fn clause(evidence: &Evidence) -> String {
    use Evidence::*;
    match evidence {
        &WindowFull {
            sender,
            transport,
            segments_sent,
            bytes_over,
            link_busy_us,
        } => {
            let Some(over) = bytes_over.map(count) else {
                return format!(
                    "even without the packet loss, the {sender}'s flight would not have fitted its initial congestion window"
                );
            };
            let busy = link_busy_us.map(format_micros).map(|busy| {
                format!(". The link was busy for {busy} of the wait, and a larger window would not save that part")
            });
            let stopped = stopped(sender, segments_sent, transport);
            format!(
                "{stopped}, and its flight is {over} bytes over the initial congestion window{}",
                busy.unwrap_or_default()
            )
        }
        &ReceiveWindowFull {
            sender,
            segments_sent,
            bytes_over,
        } => format!(
            "{}, and its flight is {} bytes over the {}'s receive window",
            stopped(sender, segments_sent, Transport::Tcp),
            count(bytes_over.unwrap_or(0)),
            sender.other()
        ),
        &AmplificationLimit {
            segments_sent,
            allowed_bytes,
            bytes_over,
        } => format!(
            "{} at the amplification limit. Until it has validated the client's address it may send {} bytes, three times what it received, and {} bytes of handshake data were left",
            stopped(Side::Server, segments_sent, Transport::Quic),
            count(allowed_bytes),
            count(bytes_over.unwrap_or(0))
        ),
        Pacing { sender } => format!("the {sender} paced its packets, as BBR and most QUIC stacks do"),
        Nagle { sender } => {
            format!("the {sender} held a short segment until an earlier one was acknowledged (Nagle's algorithm)")
        }
        HelloRetry {
            group_name: Some(group),
        } => format!("the server asked for a second ClientHello, and chose {group}"),
        HelloRetry { group_name: None } => "the server asked for a second ClientHello".into(),
        CookieExchange => "the server sent a HelloVerifyRequest to validate the client's address".into(),
        HelloBeforePath => "the client sent its ClientHello before ICE had a path in both directions, and the handshake went on only after that".into(),
        FragmentsUnanswered { segments, copies } => format!(
            "the ClientHello took {segments} datagrams and was sent {copies} times. The server is alive, and never answered it"
        ),
        QuicRetry => "the server sent a Retry packet to validate the client's address".into(),
        VersionNegotiation => {
            "the server does not support the QUIC version that the client began with".into()
        }
        NoSharedVersion {
            version,
            server_versions,
        } => no_shared_version(*version, server_versions),
        &UdpBlocked { sender, copies } => udp_blocked(sender, copies),
        &SlowLink {
            sender,
            bytes,
            bits_per_second,
        } => format!(
            "the {sender}'s {} bytes went through a link of about {}",
            count(bytes),
            format_rate(bits_per_second)
        ),
        Queueing => "packets took longer than the path's minimum delay".into(),
        Reordering { sender } => format!("a packet from the {sender} was delayed, and later packets overtook it"),
        &Duplication { packets } => format!(
            "{} delivered twice by the network, at no cost",
            packets_were(packets)
        ),
        &Drop { sender, repair, wait_us, lost_retransmissions, may_be_listen_queue } => {
            let doubt = if may_be_listen_queue { ". In this capture, a full listen queue at the server would look the same" } else { "" };
            dropped(sender, repair, wait_us, lost_retransmissions) + doubt
        }
        WindowShrunk { sender } => format!(
            "packet loss shrank the {sender}'s congestion window, so its flight needed more round trips"
        ),
        &NeedlessRepeat { sender, wait_us } => format!(
            "the {sender} retransmitted data after {}, although the first copy had arrived",
            format_micros(wait_us)
        ),
        FastOpenRefused => {
            "the SYN carried the ClientHello, but the server refused it, so Fast Open saved nothing"
                .into()
        }
        &SlowHost { side, longest_us } => format!(
            "the {side} was computing or waiting. Its longest pause was {}",
            format_micros(longest_us)
        ),
        HeldBack => "the server was idle, but did not accept the connection".into(),
        &Undecided {
            between,
            sender,
            segments_sent,
        } => undecided(between, sender, segments_sent),
        Preamble {
            protocol,
            bytes,
            duration_us,
        } => format!(
            "{bytes} bytes of {protocol} came before TLS, and took {}. The causes include this time",
            format_micros(*duration_us)
        ),
        Ended {
            by,
            reached,
            reason,
            alert,
            waited_us,
        } => ended(*by, *reached, reason, *alert, *waited_us),
        &Hung { reached, hung_us } => hung(reached, hung_us),
        &Unreachable {
            side,
            is_prohibited: true,
        } => format!("ICMP says that a firewall forbids traffic to the {side}"),
        Unreachable { side, .. } => {
            format!("ICMP says that the {side}, or its port, cannot be reached")
        }
        &SplitHello {
            segments,
            may_be_listen_queue,
        } => split_hello(segments, may_be_listen_queue),
        &TooBig {
            sender, bytes, mtu, ..
        } => format!(
            "ICMP says that the {sender}'s packets of {} bytes are too big for an MTU of {}",
            count(bytes),
            count(mtu.into())
        ),
        &LargePacketsDropped {
            sender,
            bytes,
            copies,
            culprit,
        } => large_packets(sender, bytes, copies, culprit),
        &DatagramsDropped {
            sender,
            bytes,
            copies,
            culprit,
        } => datagrams(sender, bytes.zip(copies), culprit),
        &ForgedReset { in_name_of, sign } => forged(in_name_of, sign),
        &ListenQueue { ignored } => listen_queue(ignored),
        &SideLookup {
            side,
            lookup,
            peer,
            answered,
            waited_us,
        } => side_lookup(side, lookup, peer, answered, waited_us),
        &RequestHeld { held_us } => format!(
            "after the handshake, the client held its first request for {}, until its Finished was acknowledged (Nagle's algorithm)",
            format_micros(held_us)
        ),
        Refused { differences, signature_is_unread, .. } => refused(differences, *signature_is_unread),
        NameBlocked { name, stopped, passed } => name_blocked(name, *stopped, *passed),
        &ServerSilent { waited_us, may_be_lost } => server_silent(waited_us, may_be_lost),
        &NoHello { port, waited_us, may_be_lost } => no_hello(port, waited_us, may_be_lost),
        PlainGreeting { protocol } => format!("the client began with TLS, and the server with a plain-text greeting in {protocol}"),
        &MessageTooLarge { sender, message_type, bytes, is_estimate } => {
            message_too_large(sender, message_type, bytes, is_estimate)
        }
        &LongCaList { bytes, flight_bytes } => long_ca_list(bytes, flight_bytes),
        LeafOnly { issuer, sign } => leaf_only(issuer, *sign),
        NameMismatch { name, names } => name_mismatch(name, names),
        &CertificateExpired { sender, not_before, not_after, time } => {
            not_valid(sender, not_before..=not_after, time)
        }
        NoClientCertificate => "the server asked for a client certificate, got none, and refused".into(),
        ResumptionRefused => "the client offered a session ticket, and the server chose a full handshake".into(),
        &EarlyDataRefused { obstacle } => early_data_refused(obstacle),
        &SlowFallback { peer, transport, waited_us } => slow_fallback(peer, transport, waited_us),
        Proxy { protocol } => format!("the peer is a proxy, as {protocol} shows. The RTT is that to the proxy, and the server's time includes the path and the server beyond it"),
        WaitAtRelay { side } => format!("the {side} is a proxy or a balancer, so this time includes the path and the {side} beyond it"),
        OtherLeg { side, client, server, causes_us, failure } => {
            other_leg(*side, (*client, *server), causes_us.as_deref(), failure.as_deref())
        }
        Malformed { sender, reason } => format!("the {sender} broke the protocol: {reason}"),
        &CapturedTwice { packets } => {
            format!("{} captured twice, and counted once", packets_were(packets))
        }
        MissedData { sender } => format!(
            "the capture missed data from the {sender}. That data was acknowledged, so the network did not lose it"
        ),
        EchAccepted => "the server accepted Encrypted Client Hello, so the server name and the offers shown are those of the outer ClientHello".into(),
        MissedSynAck => "the capture missed the SYN-ACK".into(),
        &CutShort { packets } => format!(
            "{} cut short by the snap length. The times are valid, but the TLS messages cannot be read",
            packets_were(packets)
        ),
        &Offload {
            merged,
            captured,
            on_the_wire,
        } => format!(
            "{} merged by segmentation offload. The {captured} captured packets were about {on_the_wire} on the wire",
            packets_were(merged)
        ),
        UnreadEnding => "the server answered Finished with one short datagram, which the client never acknowledged. Without keys, a refusal cannot be told from a confirmation".into(),
        NoSyn => {
            "the capture lacks the SYN, so times count from the first packet that it has".into()
        }
        &NothingMore { reached } => format!(
            "nothing was captured after {}. Neither side retransmits or closes, so the capture may have ended or filtered the rest out",
            stage(reached)
        ),
        OneWay { silent } => format!("the capture holds no packet from the {silent}"),
        &ClockBackwards { back_us, sorted } => format!(
            "a frame's timestamp is {} earlier than that of the frame before it. {}",
            format_micros(back_us),
            if sorted {
                "The packets were sorted by time"
            } else {
                "The time between the two is counted as zero"
            }
        ),
        &Relay { sign, hides_path } => relay(sign, hides_path),
        PeerMissing => {
            "the peer capture does not hold this handshake, so the times at the other end are inferred".into()
        }
        &Keys {
            sender,
            transport,
            problem,
        } => unreadable(sender, transport, problem),
        &Evidence::Limit { limit } => passed(limit),
    }
}

fn dropped(sender: Side, repair: Repair, wait_us: f64, lost_retransmissions: u32) -> String {
    let wait = format_micros(wait_us);
    let again = match lost_retransmissions {
        0 => format!("was dropped, and retransmitted after {wait}"),
        lost => format!(
            "was dropped {} times, and the copy that arrived was sent after {wait}",
            lost + 1
        ),
    };
    let how = match repair {
        Repair::Syn => return format!("the SYN {again}"),
        Repair::SynOrAnswer => return format!("the SYN or the SYN-ACK {again}"),
        Repair::SynAck => return format!("the SYN-ACK {again}"),
        Repair::Acks => "The ACKs of later packets revealed the loss",
        Repair::TailProbe => {
            "It was the last of its flight, so the sender had to wait for the tail loss probe"
        }
        Repair::Timeout => "The sender had to wait for the retransmission timeout",
        Repair::ProbeTimer => "The sender had to wait for the probe timeout",
    };
    format!("a packet from the {sender} {again}. {how}")
}

fn undecided(between: Doubt, sender: Side, segments_sent: Option<u32>) -> String {
    let (receiver, at_sender) = (sender.other(), format!("a capture at the {sender}"));
    let stopped = |transport| stopped(sender, segments_sent, transport);
    let (doubt, decider) = match between {
        Doubt::HostOrTimer => (
            format!(
                "either the {sender} was slow, or a packet was dropped and then retransmitted on a timer"
            ),
            at_sender,
        ),
        Doubt::HostOrUnseenAck => (
            format!(
                "the {sender} paused inside its flight. Either it was busy, or it waited for an ACK that is not in the capture"
            ),
            format!("spans, or a complete capture at the {sender}"),
        ),
        Doubt::HostOrClock => (
            format!(
                "either the {sender} was slow, or the capture's clock jumped. Neither host's TCP timestamps show the pause"
            ),
            "a capture with a steady clock".into(),
        ),
        Doubt::NagleOrWindow => (
            format!(
                "{}. Either Nagle's algorithm held the next one, or the initial congestion window is that small",
                stopped(Transport::Tcp)
            ),
            format!("the {sender}'s TCP_NODELAY setting"),
        ),
        Doubt::NagleOrHost => (
            format!("the {sender}'s answer left as an ACK arrived. Either Nagle's algorithm held the answer, or it became ready just then"),
            format!("the {sender}'s TCP_NODELAY setting"),
        ),
        Doubt::WindowOrHost => (
            format!(
                "{}. Either its congestion window was full, or it was busy",
                stopped(Transport::Tcp)
            ),
            format!("the {sender}'s initcwnd, or spans"),
        ),
        Doubt::PacingOrHost => (
            format!("the {sender} paused inside a message. Either it paces its datagrams, or it was busy"),
            "spans".into(),
        ),
        Doubt::WindowOrRepair => (
            format!(
                "{}. What followed is either new data that its congestion window had held, or a retransmission",
                stopped(Transport::Quic)
            ),
            "the key log".into(),
        ),
        Doubt::WindowOrDrop => (
            format!(
                "either the {sender}'s initial congestion window would have cost this round trip anyway, or the packet loss caused it"
            ),
            "a handshake without packet loss".into(),
        ),
        Doubt::WindowOfOneOrLostSyn => (
            format!(
                "{}. Either its initial congestion window is one segment, or its first SYN was dropped",
                stopped(Transport::Tcp)
            ),
            at_sender,
        ),
        Doubt::QueueOrHost => (
            format!("either the network held a packet, or the {receiver} was slow to answer it"),
            format!("a capture at the {receiver}"),
        ),
        Doubt::QueueOrSender => (
            format!("either the {sender} was slow, or the network delayed its packet, which carries no timestamp"),
            at_sender,
        ),
        Doubt::DropOrListenQueue => (
            "the SYN or the whole ClientHello went unanswered while the server was serving others. Either its listen queue was full, or the path lost the packet".into(),
            "a capture at the server".into(),
        ),
        Doubt::DropOrReordering => (
            format!("the {receiver} never acknowledged the datagrams after the ServerHello. Either they were dropped, or they overtook the ServerHello and could not be decrypted"),
            format!("a capture at the {receiver}"),
        ),
        Doubt::QueueOrCapture => (
            "either packets waited in a queue, or a gap or clock fault in the capture makes them look late".into(),
            "a clean capture".into(),
        ),
        Doubt::PathOrHosts => (
            "the RTT cannot be measured, because the capture has no SYN or pure ACK. Network delay and host time cannot be separated"
                .into(),
            "a capture that starts before the connection".into(),
        ),
        Doubt::WindowOrLink => (
            format!("the {sender} waited for an ACK, and there are signs of a slow link. Either the wait delayed the flight, or the link was busy all that time"),
            format!("a capture at the {receiver}"),
        ),
        Doubt::WindowOrQueue => (
            format!("the {sender}'s last datagram came late. Either it waited for an ACK, or the network delayed it"),
            at_sender,
        ),
        Doubt::PathOrLink => (
            "the RTT was measured with large datagrams only, and there are signs of a slow link. Either the path is this long, or the link took the time".into(),
            "captures at both ends".into(),
        ),
        Doubt::LinkOrDrop => (
            format!("the {sender}'s datagrams took this time on a slow link. Either the flight needed it anyway, or retransmissions added it"),
            "the key log, and a handshake without the drop".into(),
        ),
        Doubt::Unseen => (
            "the packets that would explain this time are not in the capture".into(),
            "a complete capture".into(),
        ),
    };
    format!("{doubt}. To decide this, you need {decider}")
}

fn unreadable(sender: Side, transport: Transport, problem: KeyProblem) -> String {
    let label = match sender {
        Side::Client => "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
        Side::Server => "SERVER_HANDSHAKE_TRAFFIC_SECRET",
    };
    let why = match problem {
        KeyProblem::NoKeyLog => "there is no key log".to_owned(),
        KeyProblem::NoEntry => "the key log has no entry for this connection".to_owned(),
        KeyProblem::OnlyMaster => {
            format!("the key log has the label CLIENT_RANDOM, and TLS 1.3 needs {label}")
        }
        KeyProblem::NoLabel => {
            format!("the key log has other secrets for this connection, but no {label}")
        }
        KeyProblem::Wrong => format!("the key log's {label} does not decrypt them"),
    };
    let besides = match transport {
        Transport::Tcp => "",
        Transport::Dtls => ". Retransmissions are judged by the sizes of the records",
        Transport::Quic => ". Retransmissions and errors in Handshake packets stay unknown too",
    };
    format!("the {sender}'s encrypted messages cannot be read: {why}{besides}")
}

fn passed(limit: Limit) -> String {
    let stopped = |what| {
        format!(
            "the analysis of this handshake stopped at the limit of {} {what}",
            count(HANDSHAKE_PACKETS as u32)
        )
    };
    let unseen = "so times count from the ClientHello";
    match limit {
        Limit::MessageBytes => {
            format!("a message is over the limit of {} MiB", MESSAGE_BYTES >> 20)
        }
        Limit::UnpackedBytes => format!(
            "a compressed chain declares more than the limit of {} MiB",
            UNPACKED_BYTES >> 20
        ),
        Limit::Certificates => format!(
            "a chain has more than the limit of {} certificates",
            count(CERTIFICATES as u32)
        ),
        Limit::Packets => stopped("packets"),
        Limit::Records => stopped("records"),
        Limit::Messages => stopped("messages"),
        Limit::Reordering => format!(
            "more than the limit of {} MiB of data arrived out of order",
            REORDER_BYTES >> 20
        ),
        Limit::Memory => {
            "too many connections were open at once, so the analysis of this one stopped".into()
        }
        Limit::ConnectionsOnPath => format!(
            "over {CONNECTIONS_ON_PATH} handshakes were open between the same two sockets, so the analysis of this one stopped"
        ),
        Limit::EarlyForMemory => {
            format!(
                "too many connections were open at once to keep the first packets of this one, {unseen}"
            )
        }
        Limit::Preamble => {
            format!("the connection began with more plain text than the limit, {unseen}")
        }
        Limit::Silence => format!(
            "the connection had been silent for over {}, {unseen}",
            format_micros(HANDSHAKE_IDLE.as_micros())
        ),
    }
}

fn stopped(sender: Side, segments_sent: Option<u32>, transport: Transport) -> String {
    let unit = match transport {
        Transport::Tcp => "segment",
        Transport::Quic | Transport::Dtls => "datagram",
    };
    match segments_sent {
        None => format!("the {sender} stopped"),
        Some(1) => format!("the {sender} stopped after 1 {unit}"),
        Some(sent) => format!("the {sender} stopped after {sent} {unit}s"),
    }
}

fn packets_were(packets: u32) -> String {
    match packets {
        1 => "1 packet was".to_owned(),
        _ => format!("{} packets were", count(packets)),
    }
}

/// The last thing that was sent by this stage.
fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::Connected => "the TCP handshake",
        Stage::ClientHello => "the ClientHello",
        Stage::HelloRetry => "the HelloRetryRequest",
        Stage::ServerHello => "the ServerHello",
        Stage::ServerFlight => "the server's flight",
        Stage::ClientFlight => "the client's flight",
        Stage::Finished => "both sides' Finished",
    }
}

fn count(count: u32) -> String {
    format_count(count.into())
}

/// `a, b and c`
fn list(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}
