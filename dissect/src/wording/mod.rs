//! Every finding in words. Nothing here decides anything: it only tells what the evidence holds.

mod failures;

use failures::*;

use crate::base::time::Nanos;
use crate::model::{
    Cause, Doubt, Evidence, Finding, Key, KeyProblem, Limit, RelaySign, Repair, Side, Stage,
    Transport,
};

use crate::base::limits::*;
use crate::base::units::{format_count, format_micros, format_rate};

impl Finding {
    pub(crate) fn of(evidence: Evidence, frames: Vec<u64>) -> Self {
        Self::in_words(evidence, frames, None)
    }

    /// A finding that cost time. No other finding of the handshake may count the same time.
    pub(crate) fn charged(evidence: Evidence, frames: Vec<u64>, cause: Cause, cost: Nanos) -> Self {
        Self::in_words(evidence, frames, Some(cost.as_micros())).costing(cause, cost.as_micros())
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
                    "the {sender}'s flight exceeds its initial window, drop or no drop"
                );
            };
            let busy = link_busy_us.map(format_micros).map(|busy| {
                format!("; the link was busy for {busy} of the wait, which a larger window would not save")
            });
            let stopped = stopped(sender, segments_sent, transport);
            format!(
                "{stopped}, and its flight is {over} bytes over the initial window{}",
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
            "{}: until it knows the client's address it may send {} bytes, three times what it received, and {} bytes of its handshake data were still to go",
            stopped(Side::Server, segments_sent, Transport::Quic),
            count(allowed_bytes),
            count(bytes_over.unwrap_or(0))
        ),
        Pacing { sender } => format!("the {sender} spaced its packets out, as BBR and QUIC do"),
        Nagle { sender } => {
            format!("the {sender} held a short segment until an earlier one was acknowledged")
        }
        HelloRetry {
            group_name: Some(group),
        } => format!("the server asked for a second ClientHello, and chose {group}"),
        HelloRetry { group_name: None } => "the server asked for a second ClientHello".into(),
        QuicRetry => "the server sent a Retry, to check the client's address".into(),
        VersionNegotiation => {
            "the server does not speak the QUIC version that the client began with".into()
        }
        &SlowLink {
            sender,
            bytes,
            bits_per_second,
        } => format!(
            "the {sender}'s {} bytes went through a link of about {}",
            count(bytes),
            format_rate(bits_per_second)
        ),
        Queueing => "packets took longer than the path's least delay".into(),
        Reordering { sender } => format!("a packet of the {sender}'s was held up and overtaken"),
        &Duplication { packets } => format!(
            "{} delivered twice by the network, at no cost",
            packets_were(packets)
        ),
        &Drop { sender, repair, wait_us, lost_retransmissions, may_be_listen_queue } => {
            let doubt = if may_be_listen_queue { "; from here, a full listen queue looks the same" } else { "" };
            dropped(sender, repair, wait_us, lost_retransmissions) + doubt
        }
        WindowShrunk { sender } => format!(
            "a drop shrank the {sender}'s congestion window, so its flight needed more round trips"
        ),
        &NeedlessRepeat { sender, wait_us } => format!(
            "the {sender} sent data again after {}, although the first copy arrived",
            format_micros(wait_us)
        ),
        FastOpenRefused => {
            "the SYN carried the ClientHello, but the server refused it, so Fast Open saved nothing"
                .into()
        }
        &SlowHost { side, longest_us } => format!(
            "the {side} was computing or waiting, for {} at a stretch",
            format_micros(longest_us)
        ),
        HeldBack => "the server was idle, and yet did not accept the connection".into(),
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
            "after the handshake, the client held its first request for {}, until its Finished was acknowledged",
            format_micros(held_us)
        ),
        NoSharedGroup { server_groups } => no_shared_group(server_groups),
        Malformed { sender, reason } => format!("the {sender} broke the protocol: {reason}"),
        &CapturedTwice { packets } => {
            format!("{} captured twice, and counted once", packets_were(packets))
        }
        MissedData { sender } => format!(
            "the capture missed data of the {sender}'s that was acknowledged, so it was not lost"
        ),
        EchAccepted => "the server accepted Encrypted Client Hello, so the name and offers are the outer hello's".into(),
        MissedSynAck => "the capture missed the SYN-ACK".into(),
        &CutShort { packets } => format!(
            "{} cut short by the snap length; times stand, but TLS detail is unknown",
            packets_were(packets)
        ),
        &Offload {
            merged,
            captured,
            on_the_wire,
        } => format!(
            "{} merged by offload; the {captured} captured stand for about {on_the_wire} on the wire",
            packets_were(merged)
        ),
        NoSyn => {
            "the capture lacks the SYN, so times count from the first packet that it has".into()
        }
        &NothingMore { reached } => format!(
            "nothing was captured after the {}. No side is seen to retransmit or to give up, so the capture may have ended or left the rest out",
            stage(reached)
        ),
        OneWay { silent } => format!("the capture holds no packet from the {silent}"),
        &ClockBackwards { back_us, sorted } => format!(
            "a frame is stamped {} before its predecessor; {}",
            format_micros(back_us),
            if sorted {
                "the packets were put in order of time"
            } else {
                "one gap there is taken as zero"
            }
        ),
        &Relay { sign, hides_path } => relay(sign, hides_path),
        PeerMissing => {
            "the peer capture does not hold this handshake, so the far end is inferred".into()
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
        0 => format!("was dropped, and sent again after {wait}"),
        lost => format!(
            "was dropped {} times, and the copy that arrived was sent after {wait}",
            lost + 1
        ),
    };
    let how = match repair {
        Repair::Syn => return format!("the SYN {again}"),
        Repair::SynOrAnswer => return format!("the SYN or its answer {again}"),
        Repair::SynAck => return format!("the SYN-ACK {again}"),
        Repair::Acks => "later ACKs showed the hole",
        Repair::TailProbe => "it was the last, so only the tail probe's timer could notice",
        Repair::Timeout => "the retransmission timer had to run out",
        Repair::ProbeTimer => "only the probe timer could notice",
    };
    format!("a packet of the {sender}'s {again}; {how}")
}

fn relay(sign: RelaySign, hides_path: bool) -> String {
    let why = match sign {
        RelaySign::QuickAck => "ACKs come far sooner than the SYN-ACK and the data".to_owned(),
        RelaySign::Ttl { syn_ack, data } => {
            format!("the SYN-ACK's TTL is {syn_ack}, and the data's {data}")
        }
        RelaySign::IpId => {
            "the SYN-ACK came far sooner than the data, and has an IP id of another series"
                .to_owned()
        }
    };
    let effect = match hides_path {
        true => {
            "Only the SYN times the path, and whatever happens beyond the relay counts as the server's time"
        }
        false => "Any time that it takes counts as the server's",
    };
    format!("a NAT or proxy answers in the server's name: {why}. {effect}")
}

fn undecided(between: Doubt, sender: Side, segments_sent: Option<u32>) -> String {
    let (receiver, at_sender) = (sender.other(), format!("a capture at the {sender}"));
    let stopped = |transport| stopped(sender, segments_sent, transport);
    let (doubt, decider) = match between {
        Doubt::HostOrTimer => (
            format!(
                "either the {sender} was slow, or a packet was dropped and a timer sent it again"
            ),
            at_sender,
        ),
        Doubt::HostOrUnseenAck => (
            format!(
                "the {sender} paused inside its flight, for an ACK that the capture lacks or for its own work"
            ),
            format!("spans, or a capture without gaps at the {sender},"),
        ),
        Doubt::HostOrClock => (
            format!(
                "either the {sender} was slow, or the capture's clock jumped, since neither host's timestamps show the pause"
            ),
            "a capture with a steady clock".into(),
        ),
        Doubt::NagleOrWindow => (
            format!(
                "{}, for Nagle's algorithm or for an initial window of that size",
                stopped(Transport::Tcp)
            ),
            "its TCP_NODELAY setting".into(),
        ),
        Doubt::NagleOrHost => (
            format!("the {sender}'s answer left as an ACK arrived, so either Nagle's algorithm held it or it was ready just then"),
            "its TCP_NODELAY setting".into(),
        ),
        Doubt::WindowOrHost => (
            format!(
                "{}, for its congestion window or for its own work",
                stopped(Transport::Tcp)
            ),
            "its initcwnd, or spans,".into(),
        ),
        Doubt::WindowOrRepair => (
            format!(
                "{}, and then either its window opened or it repaired a drop",
                stopped(Transport::Quic)
            ),
            "the key log".into(),
        ),
        Doubt::WindowOrDrop => (
            format!(
                "either the {sender}'s initial window would have cost this round trip anyway, or it is part of the drop's cost"
            ),
            "a handshake without packet loss".into(),
        ),
        Doubt::WindowOfOneOrLostSyn => (
            format!(
                "{}, for an initial window of one or because its SYN had been dropped",
                stopped(Transport::Tcp)
            ),
            at_sender,
        ),
        Doubt::QueueOrHost => (
            format!("either the network held a packet, or the {receiver} was slow to answer it"),
            format!("a capture at the {receiver}"),
        ),
        Doubt::QueueOrSender => (
            format!("either the {sender} was slow, or the network delayed a single packet that has no TCP timestamp"),
            at_sender,
        ),
        Doubt::DropOrListenQueue => (
            "the SYN or the whole ClientHello went unanswered while the server was serving others. Either its listen queue was full, or the path lost the packet".into(),
            "a capture at the server".into(),
        ),
        Doubt::QueueOrCapture => (
            "either packets queued, or the fault in the capture makes it look so".into(),
            "a clean capture".into(),
        ),
        Doubt::PathOrHosts => (
            "no bare ACK or SYN times the path, so its delay cannot be told from the hosts' own"
                .into(),
            "a capture from before the connection".into(),
        ),
        Doubt::Unseen => (
            "the packets that would explain this time are not in the capture".into(),
            "a whole capture".into(),
        ),
    };
    format!("{doubt}; {decider} would decide it")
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
        KeyProblem::NoLabel => format!("the key log has other labels for it, but not {label}"),
        KeyProblem::Wrong => format!("the key log's {label} does not authenticate them"),
    };
    let besides = match transport {
        Transport::Tcp => "",
        Transport::Quic => ". Retransmissions and errors in Handshake packets stay unknown too",
    };
    format!("the {sender}'s encrypted messages cannot be read: {why}{besides}")
}

fn passed(limit: Limit) -> String {
    let given_up = |what| {
        format!(
            "the handshake was given up after {} {what}",
            count(HANDSHAKE_PACKETS as u32)
        )
    };
    let unseen = "so times count from its hello";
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
        Limit::Packets => given_up("packets"),
        Limit::Records => given_up("records"),
        Limit::Messages => given_up("messages"),
        Limit::Reordering => format!(
            "more than the limit of {} MiB waited behind a hole",
            REORDER_BYTES >> 20
        ),
        Limit::Memory => "too many connections were open at once, so this one was given up".into(),
        Limit::ConnectionsOnPath => format!(
            "over {CONNECTIONS_ON_PATH} handshakes were open between the same two sockets, so this one was given up"
        ),
        Limit::EarlyForMemory => {
            format!("too many connections were open at once to keep this one's start, {unseen}")
        }
        Limit::Preamble => {
            format!("the connection began with too much plain text to follow, {unseen}")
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
        Transport::Quic => "datagram",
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

fn stage(stage: Stage) -> String {
    stage.name().replace('_', " ")
}

fn count(count: u32) -> String {
    format_count(count.into())
}
