//! Frames that yield no packet: why, and how many.

use std::collections::BTreeMap;

use crate::decode::packet::{Frame, LinkType};

/// Why a frame yields no packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Skip {
    /// ARP, a ping, a beacon, an early fragment: nothing to warn of.
    Other,
    UnknownLink(LinkType),
    Damaged,
    Cut,
    TooDeep,
    EncryptedWifi,
    EncryptedTunnel,
    BadChecksum,
    Subframes,
    /// An IP fragment, which only a [`super::Decoder`] can join to the others.
    Fragment,
}

/// A damaged file can name thousands of link types.
const MAX_LINKS_NAMED: usize = 4;

#[derive(Default)]
pub(super) struct Skipped {
    /// All frames, skipped or not.
    pub(super) frames: u64,
    /// The count and the first frame number.
    reasons: BTreeMap<Skip, (u64, u64)>,
}

impl Skipped {
    pub(super) fn count(&mut self, reason: Skip, frame: &Frame<'_>) {
        if reason != Skip::Other {
            self.reasons.entry(reason).or_insert((0, frame.number)).0 += 1;
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let (links, unknown) = self.unknown_links();
        let unknown = (unknown > 0).then(|| format!("skipped {unknown} frame(s) of {links}"));
        let others = self.reasons.iter().filter_map(|(reason, (count, first))| {
            let why = reason.explanation()?;
            Some(format!(
                "skipped {count} frame(s), first frame {first}: {why}"
            ))
        });
        unknown.into_iter().chain(others).collect()
    }

    pub(super) fn unusable(&self) -> Option<String> {
        let (links, count) = self.unknown_links();
        (count > 0 && count == self.frames).then(|| {
            format!(
                "every frame has {links}. Capture on an interface that carries IP, or, if only \
                 the label is wrong, correct it with `editcap -T ether IN OUT`"
            )
        })
    }

    /// A phrase that names them, and how many frames had one.
    fn unknown_links(&self) -> (String, u64) {
        let mut names = Vec::new();
        let mut frames = 0;
        for (reason, (count, _)) in &self.reasons {
            let Skip::UnknownLink(link) = reason else {
                continue;
            };
            frames += count;
            if names.len() < MAX_LINKS_NAMED {
                names.push(match link_name(*link) {
                    Some(name) => format!("{} ({name})", link.0),
                    None => link.0.to_string(),
                });
            }
        }
        (
            format!("unsupported link type {}", names.join(", ")),
            frames,
        )
    }
}

impl Skip {
    fn explanation(self) -> Option<&'static str> {
        Some(match self {
            Self::Other | Self::UnknownLink(_) | Self::Fragment => return None,
            Self::Damaged => "a link, IP or transport header is damaged",
            Self::Cut => "the snap length cut their headers. Capture with `-s 0`",
            Self::TooDeep => "they nest more than 64 headers",
            Self::EncryptedWifi => {
                "encrypted Wi-Fi. Capture on one of the hosts, or decrypt with airdecap-ng"
            }
            Self::EncryptedTunnel => "IPsec or MACsec hides their content. Capture inside it",
            Self::BadChecksum => "the radio received them with a bad checksum",
            Self::Subframes => "of a Wi-Fi aggregate (A-MSDU), only the first packet is read",
        })
    }
}

/// The unsupported link types that people capture by mistake.
fn link_name(link: LinkType) -> Option<&'static str> {
    Some(match link.0 {
        6 => "Token Ring",
        10 => "FDDI",
        107 => "Frame Relay",
        147..=162 => "reserved for private use",
        187 | 201 | 251 | 254..=256 => "Bluetooth",
        189 | 220 | 249 => "USB",
        195 | 215 | 230 => "IEEE 802.15.4",
        197 => "Endace ERF",
        227 => "CAN bus",
        231 => "D-Bus",
        252 => "Wireshark's exported PDUs",
        253 => "netlink",
        290 => "Windows event trace",
        _ => return None,
    })
}
