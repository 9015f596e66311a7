//! Whole connections of TLS 1.2, captured at their client, for the rules that need several.

use std::net::{IpAddr, SocketAddr};

use etherparse::{IpHeaders, PacketBuilder, PacketBuilderStep};
use tlsprof_dissect::{Context, Handshake, History, PerSide, Secrets, Side, Unopened};

use crate::support::MS;
use crate::support::capture::{Capture, analyze};
use crate::support::tls::{CHANGE_CIPHER_SPEC, extension, message, prefixed, records};

pub(crate) const CLIENT: &str = "10.0.0.1";
pub(crate) const SERVER: &str = "10.0.0.2:443";
/// This moves the captures into 2027, when the fixtures' certificates are valid.
const LATER: i64 = 100_000_000_000 * MS;
const RTT: i64 = 40 * MS;

/// What a client offers. A server chooses the first of each.
#[derive(Clone, Copy)]
pub(crate) struct Hello {
    pub(crate) name: Option<&'static str>,
    pub(crate) version: u16,
    pub(crate) suite: u16,
    pub(crate) group: u16,
    pub(crate) scheme: u16,
    pub(crate) alpn: &'static str,
    pub(crate) padding: usize,
    pub(crate) random: u8,
}

pub(crate) const USUAL: Hello = Hello {
    name: Some("www.example.com"),
    version: 0x0303,
    suite: 0xc02f,
    group: 29,
    scheme: 0x0804,
    alpn: "h2",
    padding: 0,
    random: 1,
};

impl Hello {
    pub(crate) fn record(self) -> Vec<u8> {
        let list = |code: u16| prefixed(2, &code.to_be_bytes());
        let name = self.name.map(|name| {
            extension(
                0,
                &prefixed(2, &[vec![0], prefixed(2, name.as_bytes())].concat()),
            )
        });
        let extensions = [
            name.unwrap_or_default(),
            extension(10, &list(self.group)),
            extension(13, &list(self.scheme)),
            self.protocol(),
            extension(21, &vec![0; self.padding]),
        ];
        let body = [
            &self.version.to_be_bytes()[..],
            &[self.random; 32],
            &[0],
            &list(self.suite),
            &[1, 0],
            &prefixed(2, &extensions.concat()),
        ];
        records(22, &message(1, &body.concat()), 16_384)
    }

    fn protocol(self) -> Vec<u8> {
        extension(16, &prefixed(2, &prefixed(1, self.alpn.as_bytes())))
    }

    /// From ServerHello to ServerHelloDone.
    pub(crate) fn flight(self, chain: &[Vec<u8>]) -> Vec<u8> {
        let hello = [
            &self.version.to_be_bytes()[..],
            &[2; 32],
            &[0],
            &self.suite.to_be_bytes(),
            &[0],
            &prefixed(2, &self.protocol()),
        ];
        let entries: Vec<_> = chain.iter().flat_map(|der| prefixed(3, der)).collect();
        let share = [
            &[3][..],
            &self.group.to_be_bytes(),
            &prefixed(1, &[7; 32]),
            &self.scheme.to_be_bytes(),
            &prefixed(2, &[5; 64]),
        ];
        let messages = [
            message(2, &hello.concat()),
            message(11, &prefixed(3, &entries)),
            message(12, &share.concat()),
            message(14, &[]),
        ];
        records(22, &messages.concat(), 16_384)
    }
}

pub(crate) fn alert(description: u8) -> Vec<u8> {
    records(21, &[2, description], 2)
}

pub(crate) fn ip(from: IpAddr, to: IpAddr) -> PacketBuilderStep<IpHeaders> {
    match (from, to) {
        (IpAddr::V4(from), IpAddr::V4(to)) => PacketBuilder::ipv4(from.octets(), to.octets(), 64),
        (IpAddr::V6(from), IpAddr::V6(to)) => PacketBuilder::ipv6(from.octets(), to.octets(), 64),
        _ => panic!("the families differ"),
    }
}

/// One connection. The server's packets come a round trip after the client's.
#[derive(Clone)]
pub(crate) struct Conversation {
    pub(crate) frames: Capture,
    ends: PerSide<SocketAddr>,
    next: PerSide<u32>,
    now: i64,
    last_sender: Side,
    pub(crate) rtt: i64,
}

impl Conversation {
    /// Only the SYN. Its time also gives the client's port and the sequence numbers.
    pub(crate) fn attempt(ms: u16, client: &str, server: &str) -> Self {
        let this = Self {
            frames: Vec::new(),
            ends: PerSide {
                client: (client.parse::<IpAddr>().unwrap(), 20_000 + ms).into(),
                server: server.parse().unwrap(),
            },
            next: PerSide::from_fn(|_| u32::from(ms) << 16),
            now: i64::from(ms) * MS,
            last_sender: Side::Client,
            rtt: RTT,
        };
        this.segment(Side::Client, "SYN", &[])
    }

    pub(crate) fn accepted(mut self) -> Self {
        self.next.client += 1;
        self = self.segment(Side::Server, "SYN", &[]);
        self.next.server += 1;
        self.segment(Side::Client, "ACK", &[])
    }

    pub(crate) fn open(ms: u16) -> Self {
        Self::attempt(ms, CLIENT, SERVER).accepted()
    }

    pub(crate) fn wait(mut self, ms: i64) -> Self {
        self.now += ms * MS;
        self
    }

    pub(crate) fn says(mut self, from: Side, bytes: &[u8]) -> Self {
        for piece in bytes.chunks(1460) {
            self = self
                .segment(from, "ACK", piece)
                .lose(from, piece.len() as u32);
        }
        self
    }

    /// So many bytes are sent and not captured.
    pub(crate) fn lose(mut self, from: Side, bytes: u32) -> Self {
        self.next[from] += bytes;
        self
    }

    pub(crate) fn hello(self, hello: Hello) -> Self {
        self.says(Side::Client, &hello.record())
            .segment(Side::Server, "ACK", &[])
    }

    /// The rest of a handshake, after the server's flight.
    pub(crate) fn finished(self) -> Self {
        let finished = [&CHANGE_CIPHER_SPEC[..], &records(22, &[0xaa; 40], 40)].concat();
        let share = records(22, &message(16, &[5; 33]), 100);
        self.says(Side::Client, &[share, finished.clone()].concat())
            .says(Side::Server, &finished)
    }

    pub(crate) fn request(self) -> Self {
        let data = records(23, &[0xaa; 100], 100);
        self.says(Side::Client, &data).says(Side::Server, &data)
    }

    pub(crate) fn served(self, hello: Hello) -> Self {
        self.hello(hello)
            .says(Side::Server, &hello.flight(&[]))
            .finished()
            .request()
            .closed_by(Side::Client)
    }

    pub(crate) fn closed_by(self, side: Side) -> Self {
        self.segment(side, "FIN", &[])
            .lose(side, 1)
            .segment(side.other(), "FIN", &[])
    }

    pub(crate) fn segment(mut self, from: Side, flag: &str, payload: &[u8]) -> Self {
        let turns =
            (std::mem::replace(&mut self.last_sender, from), from) == (Side::Client, Side::Server);
        self.now += if turns { self.rtt } else { MS / 100 };
        let (source, destination) = (self.ends[from], self.ends[from.other()]);
        let mut tcp = ip(source.ip(), destination.ip()).tcp(
            source.port(),
            destination.port(),
            self.next[from],
            u16::MAX,
        );
        if (from, flag) != (Side::Client, "SYN") {
            tcp = tcp.ack(self.next[from.other()]);
        }
        tcp = match flag {
            "SYN" => tcp.syn(),
            "FIN" => tcp.fin(),
            "RST" => tcp.rst(),
            _ => tcp,
        };
        let mut frame = Vec::new();
        tcp.write(&mut frame, payload).unwrap();
        self.frames.push((self.now, frame));
        self
    }
}

/// The rows of one capture that holds all these frames, in the order in which they began, and
/// what has no row.
pub(crate) fn analyze_frames(mut frames: Capture) -> (Vec<Handshake>, Unopened) {
    frames.sort_by_key(|&(at, _)| at);
    let mut analyzer = analyze(&frames, LATER, &Secrets::default());
    let (mut history, mut all) = (History::default(), Vec::new());
    while let Some(observation) = analyzer.poll() {
        let (explained, precedent) =
            tlsprof_dissect::explain(observation, None, &Context::default(), &history);
        history.add(precedent);
        all.push(explained);
    }
    all.iter_mut()
        .for_each(|explained| explained.compare(&history));
    let mut rows: Vec<_> = all
        .into_iter()
        .map(|explained| explained.handshake)
        .collect();
    rows.sort_by_key(|row| row.first_frame);
    (rows, analyzer.unopened())
}

pub(crate) fn rows(conversations: &[&Conversation]) -> Vec<Handshake> {
    analyze_frames(
        conversations
            .iter()
            .flat_map(|one| one.frames.clone())
            .collect(),
    )
    .0
}

/// The codes of the first row's findings, without the one that every failure has.
pub(crate) fn reasons(conversations: &[&Conversation]) -> String {
    let rows = rows(conversations);
    let codes = rows[0]
        .findings
        .iter()
        .map(|finding| finding.code.to_string());
    codes
        .filter(|code| code != "handshake-failed")
        .collect::<Vec<_>>()
        .join(" ")
}
