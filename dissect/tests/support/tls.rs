//! What the two sides of a handshake send, with filler for keys and signatures.

use tlsprof_dissect::Side;

pub(crate) const CLIENT_RANDOM: [u8; 32] = [9; 32];
/// The sizes of X25519MLKEM768's shares.
pub(crate) const HYBRID: (usize, usize) = (1216, 1120);
pub(crate) const X25519: (usize, usize) = (32, 32);
pub(crate) const CHANGE_CIPHER_SPEC: [u8; 6] = [20, 3, 3, 0, 1, 1];
/// What a TLS 1.3 record adds to its content.
pub(crate) const SEAL_BYTES: usize = 22;
pub(crate) const FINISHED_BYTES: usize = 36;

/// What each side sends, turn by turn.
pub(crate) struct Script {
    pub(crate) turns: Vec<(Side, Vec<u8>)>,
}

pub(crate) fn prefixed(width: usize, body: &[u8]) -> Vec<u8> {
    [&body.len().to_be_bytes()[8 - width..], body].concat()
}

pub(crate) fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![kind], prefixed(3, body)].concat()
}

pub(crate) fn records(kind: u8, content: &[u8], most: usize) -> Vec<u8> {
    content
        .chunks(most)
        .flat_map(|chunk| [vec![kind, 3, 3], prefixed(2, chunk)].concat())
        .collect()
}

/// Encrypted records around so many bytes.
pub(crate) fn sealed(bytes: usize) -> Vec<u8> {
    records(23, &vec![0xaa; bytes + 17], 16_401)
}

pub(crate) fn extension(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![0, kind], prefixed(2, body)].concat()
}

fn share(bytes: usize) -> Vec<u8> {
    let group = if bytes == X25519.0 {
        [0, 29]
    } else {
        [0x11, 0xec]
    };
    [group.to_vec(), prefixed(2, &vec![7; bytes])].concat()
}

fn hello(kind: u8, suites: &[u8], extensions: &[Vec<u8>]) -> Vec<u8> {
    message(
        kind,
        &[
            &[3, 3][..],
            &CLIENT_RANDOM,
            &[0],
            suites,
            &prefixed(2, &extensions.concat()),
        ]
        .concat(),
    )
}

pub(crate) fn client_hello(share_bytes: usize) -> Vec<u8> {
    let offer = [
        extension(51, &prefixed(2, &share(share_bytes))),
        extension(10, &prefixed(2, &share(share_bytes)[..2])),
        extension(21, &[0; 192]),
    ];
    hello(1, &[0, 2, 0x13, 1, 1, 0], &offer)
}

/// With the extension of Encrypted Client Hello.
pub(crate) fn outer_hello() -> Vec<u8> {
    let encrypted = [vec![0xfe, 0x0d], prefixed(2, &[6; 200])].concat();
    hello(
        1,
        &[0, 2, 0x13, 1, 1, 0],
        &[extension(51, &prefixed(2, &share(X25519.0))), encrypted],
    )
}

pub(crate) fn server_hello(share_bytes: usize) -> Vec<u8> {
    hello(
        2,
        &[0x13, 1, 0],
        &[extension(43, &[3, 4]), extension(51, &share(share_bytes))],
    )
}

/// From EncryptedExtensions to Finished.
pub(crate) fn server_messages(chain_bytes: usize) -> [Vec<u8>; 4] {
    let entry = [prefixed(3, &vec![0xcc; chain_bytes]), vec![0, 0]].concat();
    let proof = [vec![8, 7], prefixed(2, &[5; 72])].concat();
    [
        message(8, &[0, 0]),
        message(11, &[vec![0], prefixed(3, &entry)].concat()),
        message(15, &proof),
        finished(),
    ]
}

pub(crate) fn finished() -> Vec<u8> {
    message(20, &[3; FINISHED_BYTES - 4])
}

impl Script {
    /// Plain-text handshake records hold at most `record_bytes`.
    pub(crate) fn over_tcp(tls13: bool, chain_bytes: usize, record_bytes: usize) -> Self {
        if !tls13 {
            return Self::tls12(&[vec![0xcc; chain_bytes]], record_bytes);
        }
        let plain = |messages: &[u8]| records(22, messages, record_bytes);
        let encrypted = server_messages(chain_bytes).map(|message| sealed(message.len()));
        let turns = vec![
            (Side::Client, plain(&client_hello(HYBRID.0))),
            (
                Side::Server,
                [plain(&server_hello(HYBRID.1)), encrypted.concat()].concat(),
            ),
            (
                Side::Client,
                [&CHANGE_CIPHER_SPEC[..], &sealed(FINISHED_BYTES)].concat(),
            ),
        ];
        Self { turns }
    }

    pub(crate) fn tls12(chain: &[Vec<u8>], record_bytes: usize) -> Self {
        let plain = |messages: &[u8]| records(22, messages, record_bytes);
        let entries: Vec<_> = chain.iter().flat_map(|der| prefixed(3, der)).collect();
        let flight = [
            hello(2, &[0, 0x9c, 0], &[]),
            message(11, &prefixed(3, &entries)),
            message(14, &[]),
        ];
        let finished = [&CHANGE_CIPHER_SPEC[..], &records(22, &[0xaa; 40], 40)].concat();
        let turns = vec![
            (Side::Client, plain(&client_hello(HYBRID.0))),
            (Side::Server, plain(&flight.concat())),
            (
                Side::Client,
                [plain(&message(16, &[5; 258])), finished.clone()].concat(),
            ),
            (Side::Server, finished),
        ];
        Self { turns }
    }

    /// QUIC carries the messages without records.
    pub(crate) fn over_quic(shares: (usize, usize), chain_bytes: usize) -> Self {
        let flight = [
            server_hello(shares.1),
            server_messages(chain_bytes).concat(),
        ]
        .concat();
        Self {
            turns: vec![
                (Side::Client, client_hello(shares.0)),
                (Side::Server, flight),
                (Side::Client, finished()),
            ],
        }
    }

    pub(crate) fn stream(&self, side: Side) -> Vec<u8> {
        let own = self.turns.iter().filter(|(from, _)| *from == side);
        own.flat_map(|(_, bytes)| bytes.iter().copied()).collect()
    }
}
