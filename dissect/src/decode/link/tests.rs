//! What a decoded packet holds. `tests/input/links.rs` takes every link and tunnel end to end.

use etherparse::PacketBuilder;

use super::*;
use crate::base::time::{Nanos, Timestamp};

const RADIOTAP: LinkType = LinkType(127);
const SNAP_IPV4: &[u8] = b"\xaa\xaa\x03\0\0\0\x08\0";
const ETHERNET_IPV4: &[u8] = b"dstmacsrcmac\x08\0";

fn frame(link: LinkType, bytes: &[u8]) -> Frame<'_> {
    Frame {
        number: 1,
        at: Timestamp::default(),
        link,
        bytes,
        wire_len: bytes.len() as u32,
    }
}

fn decode(link: LinkType, bytes: &[u8]) -> Packet {
    Decoder::default().decode(&frame(link, bytes)).unwrap()
}

/// The one warning that a frame earns.
fn warning(link: LinkType, bytes: &[u8]) -> String {
    let mut decoder = Decoder::default();
    decoder.decode(&frame(link, bytes));
    let [warning] = decoder.warnings().try_into().unwrap();
    warning
}

fn segment(options: &[u8], payload: &[u8]) -> Vec<u8> {
    let builder = PacketBuilder::ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64).tcp(5000, 443, 7, 100);
    let mut bytes = Vec::new();
    let builder = builder.options_raw(options).unwrap();
    builder.write(&mut bytes, payload).unwrap();
    bytes
}

fn datagram(port: u16, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let builder = PacketBuilder::ipv4([10, 9, 0, 1], [10, 9, 0, 2], 64).udp(5000, port);
    builder.write(&mut bytes, payload).unwrap();
    bytes
}

fn fragments(packet: &[u8], id: u16, size: usize) -> Vec<Vec<u8>> {
    let (header, body) = packet.split_at(20);
    let fragment = |(index, piece): (usize, &[u8])| {
        let more = u16::from((index + 1) * size < body.len()) << 13;
        let fields = [
            20 + piece.len() as u16,
            id,
            more | (index * size / 8) as u16,
        ];
        let fields = fields.map(u16::to_be_bytes);
        [&header[..2], fields.as_flattened(), &header[8..], piece].concat()
    };
    body.chunks(size).enumerate().map(fragment).collect()
}

fn sizes(packet: &Packet) -> [u32; 4] {
    [
        packet.link_bytes,
        packet.ip_bytes,
        packet.transport_bytes,
        packet.payload_bytes,
    ]
}

#[test]
fn padding_belongs_to_the_link() {
    let bytes = [ETHERNET_IPV4, &segment(&[], b"hi"), &[0; 8]].concat();
    let packet = decode(LinkType::ETHERNET, &bytes);
    assert_eq!(sizes(&packet), [22, 20, 20, 2]);
    assert_eq!(packet.payload(&bytes), b"hi");
}

#[test]
fn pppoe_ends_a_packet_whose_ip_length_covers_the_padding() {
    let start = b"dstmacsrcmac\x88\x64\x11\0\0\x07\0\x2a\0\x21";
    let bytes = [start, &segment(&[], &[0; 6])[..]].concat();
    assert_eq!(sizes(&decode(LinkType::ETHERNET, &bytes)), [28, 20, 20, 0]);
}

#[test]
fn link_type_149_need_not_be_pktap() {
    assert!(warning(LinkType(149), &segment(&[], b"")).contains("private use"));
}

#[test]
fn options_after_an_unknown_one_are_read() {
    let fast_open = [34, 6, 1, 2, 3, 4];
    let options = [
        &fast_open[..],
        &[2, 4, 5, 180, 1, 3, 3, 7, 8, 10, 0, 0, 0, 5, 0, 0, 0, 6],
    ];
    let tcp = decode(LinkType::RAW, &segment(&options.concat(), b""))
        .tcp
        .unwrap();
    assert_eq!(
        (tcp.mss, tcp.window_scale, tcp.timestamps),
        (Some(1460), Some(7), Some((5, 6)))
    );
}

#[test]
fn any_snap_length_that_keeps_the_window_keeps_the_sizes() {
    let whole = segment(&[1, 1, 8, 10, 0, 0, 0, 5, 0, 0, 0, 6], &[9; 100]);
    for kept in 0..=whole.len() {
        let cut = Frame {
            bytes: &whole[..kept],
            ..frame(LinkType::RAW, &whole)
        };
        let mut decoder = Decoder::default();
        let Some(packet) = decoder.decode(&cut) else {
            assert!(
                kept < 36 && decoder.warnings()[0].contains("snap length"),
                "{kept}"
            );
            continue;
        };
        assert_eq!(sizes(&packet), [0, 20, 32, 100]);
        assert_eq!(packet.payload(cut.bytes).len(), kept.saturating_sub(52));
        assert_eq!(
            packet.tcp.unwrap().timestamps,
            (kept >= 52).then_some((5, 6))
        );
    }
}

#[test]
fn ip_length_zero_means_the_rest_of_the_frame() {
    let mut bytes = [segment(&[], b""), vec![1; 70_000]].concat();
    bytes[2..4].fill(0);
    let packet = decode(LinkType::RAW, &bytes);
    assert_eq!(sizes(&packet), [0, 20, 20, 70_000]);
}

#[test]
fn a_packet_that_a_mirror_cut_keeps_its_own_length() {
    let bytes = [ETHERNET_IPV4, &segment(&[], &[1; 1000])[..100]].concat();
    let packet = decode(LinkType::ETHERNET, &bytes);
    assert_eq!(sizes(&packet), [14, 20, 20, 1000]);
    assert_eq!(packet.payload(&bytes).len(), 60);
}

#[test]
fn fragments_in_any_order_make_one_packet_with_all_their_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    let payload: Vec<u8> = (0..3000).map(|_| random.u8(..)).collect();
    for _ in 0..50 {
        let mut pieces = fragments(&segment(&[], &payload), 1, 8 * random.usize(2..200));
        random.shuffle(&mut pieces);
        let headers = 20 * pieces.len() as u32;
        pieces.insert(1, pieces[0].clone());
        let mut decoder = Decoder::default();
        let decoded = pieces
            .iter()
            .filter_map(|piece| decoder.decode(&frame(LinkType::RAW, piece)));
        let [packet] = decoded.collect::<Vec<_>>().try_into().unwrap();
        assert_eq!(packet.payload(&[]), payload);
        assert_eq!(sizes(&packet), [0, headers, 20, 3000]);
        assert!(decoder.warnings().is_empty());
    }
}

#[test]
fn fragments_cut_by_the_snap_length_keep_their_sizes() {
    let mut decoder = Decoder::default();
    let packet = fragments(&segment(&[], &[7; 2000]), 1, 1480)
        .iter()
        .find_map(|piece| {
            decoder.decode(&Frame {
                bytes: &piece[..96],
                ..frame(LinkType::RAW, piece)
            })
        });
    let packet = packet.unwrap();
    assert_eq!(
        (packet.payload_bytes, packet.payload(&[])),
        (2000, &[7; 56][..])
    );
}

#[test]
fn old_and_surplus_fragments_are_dropped_and_counted() {
    let whole = segment(&[], &[0; 100]);
    let mut decoder = Decoder::default();
    let mut push = |id, index: usize, second| {
        let piece = &fragments(&whole, id, 64)[index];
        let at = Timestamp::default().after(Nanos::seconds(second));
        decoder
            .decode(&Frame {
                at,
                ..frame(LinkType::RAW, piece)
            })
            .is_some()
    };
    assert!(!push(1, 0, 0) && !push(1, 1, 31), "expired");
    (2..1000).for_each(|id| assert!(!push(id, 0, 31)));
    assert!(!push(2, 1, 31), "evicted");
    assert!(push(999, 1, 31));
    assert!(decoder.warnings()[0].starts_with("skipped 1000 IP fragment(s)"));
}

#[test]
fn a_packet_quoted_by_icmp_is_news_of_its_connection() {
    let mut bytes = Vec::new();
    let builder = PacketBuilder::ipv4([1; 4], [2; 4], 64).icmpv4_raw(3, 4, [0, 0, 5, 140]);
    builder.write(&mut bytes, &segment(&[], b"hello")).unwrap();
    let mut decoder = Decoder::default();
    let news = decoder.decode(&frame(LinkType::RAW, &bytes)).unwrap();
    let quoted = decoder
        .decode(&frame(LinkType::RAW, &segment(&[], b"hello")))
        .unwrap();
    assert_eq!(
        (news.icmp, news.endpoints()),
        (
            Some(crate::decode::packet::Icmp::TooBig(1420)),
            quoted.endpoints()
        )
    );
    assert!(
        decoder
            .decode(&frame(LinkType::RAW, &bytes[..40]))
            .is_none()
    );
    assert!(decoder.warnings().is_empty());
}

#[test]
fn quic_on_a_tunnel_port_stays_udp() {
    let mut random = fastrand::Rng::with_seed(2);
    for port in [443, 2152, 4754, 4789, 4790, 6081, 8472] {
        for first in (0..=255).filter(|first| first & 0x40 != 0) {
            let mut payload = [first; 40];
            random.fill(&mut payload[1..]);
            let packet = decode(LinkType::RAW, &datagram(port, &payload));
            assert_eq!(
                (packet.destination.port(), packet.payload_bytes),
                (port, 40)
            );
        }
    }
}

#[test]
fn nesting_is_limited() {
    let vxlan = |inner: Vec<u8>, _| {
        datagram(
            4789,
            &[b"\x08\0\0\0\0\0\x01\0", ETHERNET_IPV4, &inner].concat(),
        )
    };
    let nest = |depth| (0..depth).fold(segment(&[], b"x"), vxlan);
    assert_eq!(sizes(&decode(LinkType::RAW, &nest(20))), [1000, 20, 20, 1]);
    assert!(warning(LinkType::RAW, &nest(21)).contains("64 headers"));
}

/// Radiotap with the given presence words and fields, then a data frame.
fn wifi(radiotap: &[u8], control: [u8; 2], after_addresses: &[u8]) -> Vec<u8> {
    let start = [0, 0, radiotap.len() as u8 + 4, 0];
    let packet = segment(&[], b"x");
    [
        &start[..],
        radiotap,
        &control,
        &[0; 22],
        after_addresses,
        &packet,
    ]
    .concat()
}

#[test]
fn radiotap_gives_signal_rate_and_retry() {
    // A second presence word, padding, a timer, flags, 54 Mbit/s, a channel and -61 dBm.
    let header = [
        &[0x2f, 0, 0, 0x80][..],
        &[0; 4 + 4 + 8],
        &[0, 108, 0, 0, 0, 0, 195],
    ]
    .concat();
    let radio = decode(RADIOTAP, &wifi(&header, [0x08, 0x08], SNAP_IPV4))
        .radio
        .unwrap();
    assert_eq!(
        (radio.signal_dbm, radio.rate_mbps, radio.retry),
        (Some(-61), Some(54.0), true)
    );
}

#[test]
fn modulation_indexes_give_the_rates_of_the_standard() {
    let cases: [(&[u8], f32); 4] = [
        (&[0, 0, 0x08, 0, 7, 0, 7], 65.0),
        (&[0, 0, 0x08, 0, 7, 5, 15], 300.0),
        (
            &[0, 0, 0x20, 0, 0x44, 0, 4, 4, 0x92, 0, 0, 0, 0, 0, 0, 0],
            866.7,
        ),
        (
            &[0, 0, 0x80, 0, 0x20, 0x40, 2, 0, 0, 11, 0, 0, 2, 0, 2, 0],
            1201.0,
        ),
    ];
    for (header, rate) in cases {
        let radio = decode(RADIOTAP, &wifi(header, [0x08, 0], SNAP_IPV4))
            .radio
            .unwrap();
        assert_eq!(radio.rate_mbps, Some(rate));
    }
}

#[test]
fn unreadable_wifi_is_named() {
    assert!(warning(RADIOTAP, &wifi(&[0; 4], [0x08, 0x40], &[0x5a; 16])).contains("encrypted"));
    let bad_checksum = wifi(&[2, 0, 0, 0, 0x40], [0x08, 0], SNAP_IPV4);
    assert!(warning(RADIOTAP, &bad_checksum).contains("bad checksum"));
    let subframe = [&[0x80, 0][..], &[0; 12], &[0, 49], SNAP_IPV4].concat();
    let aggregate = [wifi(&[0; 4], [0x88, 0], &subframe), vec![0; 64]].concat();
    assert!(warning(RADIOTAP, &aggregate).contains("A-MSDU"));
}

#[test]
fn a_capture_is_unusable_only_without_any_known_link() {
    let mut decoder = Decoder::default();
    assert_eq!(decoder.unusable(), None);
    decoder.decode(&frame(LinkType(220), b"usb"));
    assert!(decoder.unusable().unwrap().contains("220 (USB)"));
    decoder.decode(&frame(LinkType::RAW, &segment(&[], b"")));
    assert_eq!(decoder.unusable(), None);
    assert!(decoder.warnings()[0].contains("220 (USB)"));
}

#[test]
fn flow_hash_is_symmetric_and_spreads_client_ports() {
    let mut packet = decode(LinkType::RAW, &segment(&[], b""));
    let (mut low, mut high) = ([0; 8], [0; 8]);
    for port in (32_768..48_768).step_by(2) {
        packet.source = packet.source.with_port(port);
        let mut reply = packet.clone();
        (reply.destination, reply.source) = (packet.source, packet.destination);
        assert_eq!(packet.flow_hash(), reply.flow_hash());
        low[packet.flow_hash() as usize % 8] += 1;
        high[(packet.flow_hash() >> 61) as usize] += 1;
    }
    assert!(
        low.iter()
            .chain(&high)
            .all(|count| (850..1150).contains(count)),
        "{low:?} {high:?}"
    );
}
