//! The plain-text exchange before TLS starts in mid-stream.

use super::log::Entry;
use crate::base::offset::Offset;
use crate::decode::recognize::is_proxy_header;
use crate::model::{PerSide, Preamble, Side};
use crate::observed::trace::Turn;

/// Names the protocol from what each side sent before its hello.
pub(super) fn protocol(sent: PerSide<&[u8]>) -> &'static str {
    let has = |bytes: &[u8], word: &str| {
        bytes
            .windows(word.len())
            .any(|w| w.eq_ignore_ascii_case(word.as_bytes()))
    };
    match (sent.client, sent.server) {
        (client, _) if is_proxy_header(client) => Preamble::PROXY_PROTOCOL,
        (client, _) if client.starts_with(b"CONNECT ") => Preamble::CONNECT,
        ([.., 0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f], _) => "PostgreSQL",
        ([0x12, 0 | 1, _, _, _, _, _, 0, ..], _) => "TDS",
        (_, [_, _, _, 0, 10, ..]) => "MySQL",
        ([3, 0, _, _, _, 0xe0, ..], _) => "RDP",
        ([4, ..], [0, ..]) | ([5, ..], [5, ..]) => Preamble::SOCKS,
        ([0x30, ..], _) if has(sent.client, "1.3.6.1.4.1.1466.20037") => "LDAP StartTLS",
        (client, _) if has(client, "AUTH TLS") || has(client, "AUTH SSL") => "FTP AUTH TLS",
        (client, _) if has(client, "<starttls") => "XMPP STARTTLS",
        (_, server) if server.starts_with(b"220") => "SMTP STARTTLS",
        (_, server) if server.starts_with(b"* OK") => "IMAP STARTTLS",
        (_, server) if server.starts_with(b"+OK") => "POP3 STLS",
        (client, _) if has(client, "STARTTLS") => "STARTTLS",
        _ => "unknown",
    }
}

/// The protocol of a server's first bytes, if they are a greeting after which TLS has to be asked for.
pub(super) fn greeting(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'2', b'0', b'0' | b'1', b' ', ..] => "NNTP",
        [b'1'..=b'5', b'0'..=b'9', b'0'..=b'9', b' ' | b'-', ..] => "SMTP or FTP",
        [_, 0, 0, 0, 10, b'0'..=b'9', ..] => "MySQL",
        _ if bytes.starts_with(b"* OK") || bytes.starts_with(b"* BYE") => "IMAP",
        _ if bytes.starts_with(b"+OK") || bytes.starts_with(b"-ERR") => "POP3",
        _ if bytes.starts_with(b"<?xml") || bytes.starts_with(b"<stream:") => "XMPP",
        _ => return None,
    })
}

/// The turns before the ClientHello: the SYNs, then the preamble wherever its direction changes.
pub(super) fn turns(entries: &[Entry], hello_start: PerSide<Offset>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::with_capacity(6);
    let mut highest = PerSide::<Offset>::default();
    for captured in entries.iter().map(|entry| &entry.captured) {
        let (from, end) = (captured.from, captured.end.min(hello_start[captured.from]));
        // A SYN-ACK that the capture missed shows in the ACK for it.
        if turns
            == [Turn {
                from,
                end: Offset::FIRST,
            }]
            && captured.acknowledges()
            && !captured.is_syn()
            && !entries[0].captured.acknowledges()
        {
            turns.push(Turn {
                from: from.other(),
                end: Offset::FIRST,
            });
            highest[from.other()] = Offset::FIRST;
        }
        if from == Side::Client
            && captured.end > end
            && !captured.is_empty()
            && captured.start >= end
        {
            break;
        }
        if captured.start >= end || end <= highest[from] {
            continue;
        }
        let after_syn_ack =
            matches!(turns[..], [_, Turn { end: Offset::FIRST, from: last }] if last == from);
        match turns.last_mut() {
            // A server that speaks first does so once the client's ACK has opened the connection.
            Some(_) if after_syn_ack => {
                turns.extend([
                    Turn {
                        from: from.other(),
                        end: highest[from.other()],
                    },
                    Turn { from, end },
                ]);
            }
            Some(last) if last.from == from => last.end = end,
            _ => turns.push(Turn { from, end }),
        }
        highest[from] = end;
        if from == Side::Client && captured.end > end {
            break;
        }
    }
    turns
}
