//! The bytes by which a handshake is recognised, before anything follows it.

const HANDSHAKE: u8 = 22;
/// Every path carries a QUIC datagram of this size, and a client pads its Initials to it
/// (RFC 9000 §14.1).
pub(crate) const LEAST_DATAGRAM_BYTES: u32 = 1200;
/// QUIC's last drafts differ from version 1 only in their salt.
pub(crate) const QUIC_DRAFTS: std::ops::RangeInclusive<u32> = 0xff00_001d..=0xff00_0020;

/// The whole length of an SSLv2-format ClientHello that offers TLS (RFC 5246 §E.2).
pub(crate) fn sslv2_hello(bytes: &[u8]) -> Option<usize> {
    let &[high, low, 1, 3, 0..=3, a, b, c, d, e, f, ..] = bytes else {
        return None;
    };
    let [length, suites, session, challenge] =
        [[high, low], [a, b], [c, d], [e, f]].map(|pair| usize::from(u16::from_be_bytes(pair)));
    let length = length.checked_sub(0x8000)?;
    (length == 9 + suites + session + challenge && suites % 3 == 0).then_some(2 + length)
}

/// Where a ClientHello begins in `bytes`, searching from `from`.
pub(crate) fn find_client_hello(bytes: &[u8], from: usize) -> Option<usize> {
    (from..bytes.len()).find(|&at| match bytes[at..] {
        // A first record too short to show the version in it.
        [HANDSHAKE, 3, 0..=3, 0, 1..=5, 1, ..] => true,
        [HANDSHAKE, 3, 0..=4, 0..=0x40, _, 1, 0, _, _, 3 | 0x7f, ..] => true,
        [0x80..=0xff, _, 1, ..] => sslv2_hello(&bytes[at..]).is_some(),
        _ => false,
    })
}

/// Whether these bytes begin with a header of HAProxy's PROXY protocol, in either version.
#[inline]
pub(crate) fn is_proxy_header(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PROXY ") || bytes.starts_with(b"\r\n\r\n\0\r\nQUIT\n")
}

/// By the first byte, which sets DTLS apart from STUN, RTP, RTCP and QUIC (RFC 9443 §3).
#[inline]
pub(crate) fn may_be_dtls(datagram: &[u8]) -> bool {
    matches!(datagram, [20..=63, ..])
}

/// Whether it begins with a record of DTLS 1.0 or 1.2 in an early epoch, as DTLS 1.3's hellos do too.
pub(crate) fn is_dtls(datagram: &[u8]) -> bool {
    matches!(datagram, [20..=23, 0xfe, 0xfd | 0xff, 0, _, ..])
}

/// The random of a ClientHello whose first fragment begins the datagram.
pub(crate) fn dtls_client_random(datagram: &[u8]) -> Option<[u8; 32]> {
    let (record, rest) = datagram.split_first_chunk::<13>()?;
    match (record, rest) {
        (
            [HANDSHAKE, 0xfe, _, 0, 0, ..],
            [1, _, _, _, _, _, 0, 0, 0, _, _, _, 0xfe, _, body @ ..],
        ) => body.first_chunk().copied(),
        _ => None,
    }
}
