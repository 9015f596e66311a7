//! Headers to put around a packet.

pub(crate) const IPV4: u16 = 0x0800;
pub(crate) const IPV6: u16 = 0x86dd;
pub(crate) const SNAP: &[u8] = b"\xaa\xaa\x03\0\0\0\x08\0";

pub(crate) fn with(header: &[u8], inner: &[u8]) -> Vec<u8> {
    [header, inner].concat()
}

pub(crate) fn be(value: usize) -> [u8; 2] {
    u16::try_from(value).unwrap().to_be_bytes()
}

pub(crate) fn ethernet(kind: u16, inner: &[u8]) -> Vec<u8> {
    [
        &[0, 0, 0x5e, 0, 0x53, 1, 0, 0, 0x5e, 0, 0x53, 2],
        &kind.to_be_bytes()[..],
        inner,
    ]
    .concat()
}

pub(crate) fn vlan(kind: u16, inner: &[u8]) -> Vec<u8> {
    [&[0, 42], &kind.to_be_bytes()[..], inner].concat()
}

pub(crate) fn pppoe(ppp: &[u8]) -> Vec<u8> {
    [&[0x11, 0, 0, 7], &be(ppp.len())[..], ppp].concat()
}

pub(crate) fn ipv4(protocol: u8, inner: &[u8]) -> Vec<u8> {
    let rest = [0, 0, 0, 0, 64, protocol, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2];
    [&[0x45, 0], &be(20 + inner.len())[..], &rest, inner].concat()
}

pub(crate) fn ipv6(protocol: u8, inner: &[u8]) -> Vec<u8> {
    [
        &[0x60, 0, 0, 0],
        &be(inner.len())[..],
        &[protocol, 64],
        &[0xfd; 32],
        inner,
    ]
    .concat()
}

/// A UDP header in an IPv4 header.
pub(crate) fn udp(port: usize, header: &[u8], inner: &[u8]) -> Vec<u8> {
    let fields = [50_000, port, 8 + header.len() + inner.len(), 0].map(be);
    ipv4(17, &[fields.as_flattened(), header, inner].concat())
}

/// A GRE header, with four bytes for each option that `flags` names, in an IPv4 header.
pub(crate) fn gre(flags: u16, kind: u16, inner: &[u8]) -> Vec<u8> {
    let options = vec![0; 4 * (flags & 0xb080).count_ones() as usize];
    ipv4(
        47,
        &[
            &flags.to_be_bytes()[..],
            &kind.to_be_bytes(),
            &options,
            inner,
        ]
        .concat(),
    )
}

pub(crate) fn vxlan(port: usize, ip: &[u8]) -> Vec<u8> {
    udp(port, &[8, 0, 0, 0, 0, 0, 9, 0], &ethernet(IPV4, ip))
}

pub(crate) fn gtp(port: usize, flags: u8, options: &[u8], ip: &[u8]) -> Vec<u8> {
    let header = [
        &[flags, 0xff],
        &be(options.len() + ip.len())[..],
        &[0, 0, 0, 9],
        options,
    ];
    udp(port, &header.concat(), ip)
}

/// An 802.11 header with three addresses; `rest` is what its flags add, and the LLC header.
pub(crate) fn wifi(control: [u8; 2], rest: &[&[u8]], ip: &[u8]) -> Vec<u8> {
    [&control[..], &[0; 2], &[2; 18], &[0; 2], &rest.concat(), ip].concat()
}

/// The TCP segment of an IPv4 packet over IPv6, after extension headers of which `first` is the
/// first one's number. Each address becomes `fd00::` and its four bytes.
pub(crate) fn as_ipv6(ip: &[u8], first: u8, extensions: &[u8]) -> Vec<u8> {
    let mut packet = ipv6(first, &with(extensions, &ip[20..]));
    for (to, from) in [(8, 12), (24, 16)] {
        packet[to + 1..to + 12].fill(0);
        packet[to + 12..to + 16].copy_from_slice(&ip[from..from + 4]);
    }
    packet
}

/// An IPv4 or IPv6 packet as fragments of 512 bytes, last first.
pub(crate) fn fragments(ip: &[u8], id: usize) -> Vec<Vec<u8>> {
    let is_v4 = ip[0] >> 4 == 4;
    let (header, body) = ip.split_at(if is_v4 { 20 } else { 40 });
    let fragment = |(index, piece): (usize, &[u8])| {
        let (offset, more) = (index * 512, usize::from((index + 1) * 512 < body.len()));
        if is_v4 {
            let place = be(more << 13 | (offset / 8));
            let id = if header[4..6] == [0, 0] {
                &be(id)
            } else {
                &header[4..6]
            };
            [
                &header[..2],
                &be(20 + piece.len()),
                id,
                &place,
                &header[8..],
                piece,
            ]
            .concat()
        } else {
            let extension = [[header[6], 0], be(offset | more), [0, 0], be(id)];
            let fixed = [&header[..4], &be(8 + piece.len()), &[44], &header[7..]].concat();
            [&fixed, extension.as_flattened(), piece].concat()
        }
    };
    body.chunks(512).enumerate().rev().map(fragment).collect()
}
