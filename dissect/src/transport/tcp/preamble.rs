//! The plain-text exchange before TLS starts in mid-stream.

use super::log::Entry;
use crate::base::offset::Offset;
use crate::model::{PerSide, Side};
use crate::observed::trace::Turn;

/// Names the protocol from what each side sent before its hello.
pub(super) fn protocol(sent: PerSide<&[u8]>) -> &'static str {
    let has = |bytes: &[u8], word: &str| {
        bytes
            .windows(word.len())
            .any(|w| w.eq_ignore_ascii_case(word.as_bytes()))
    };
    match (sent.client, sent.server) {
        (client, _)
            if client.starts_with(b"PROXY ") || client.starts_with(b"\r\n\r\n\0\r\nQUIT\n") =>
        {
            "PROXY protocol"
        }
        (client, _) if client.starts_with(b"CONNECT ") => "HTTP CONNECT",
        ([.., 0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f], _) => "PostgreSQL",
        ([0x12, 0 | 1, _, _, _, _, _, 0, ..], _) => "TDS",
        (_, [_, _, _, 0, 10, ..]) => "MySQL",
        ([3, 0, _, _, _, 0xe0, ..], _) => "RDP",
        ([4, ..], [0, ..]) | ([5, ..], [5, ..]) => "SOCKS",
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
