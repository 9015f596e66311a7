//! One colour and one name for each cause, in every chart, page and terminal.
//!
//! The colours are from two schemes made for colour-blind readers: Okabe and Ito's for the
//! causes, and Paul Tol's for what lies inside a host and for series that are not causes.

use tlsprof_dissect::{Cause, HostCause, Key, Purpose, Side};

use crate::stats::HostPart;

pub(crate) type Colour = (u8, u8, u8);

/// A bar after a table's row. Its ends are shares of the room that there is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bar {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) colour: Colour,
}

// page.css gives these five their dark-mode values, by their hexadecimal spelling.
pub(crate) const PAPER: Colour = (0xff, 0xff, 0xff);
pub(crate) const INK: Colour = (0x1a, 0x1a, 0x1a);
pub(crate) const MUTED: Colour = (0x5c, 0x5c, 0x5c);
pub(crate) const GRID: Colour = (0xe4, 0xe4, 0xe4);
const INDIGO: Colour = (0x33, 0x22, 0x88);

const ROSE: Colour = (0xcc, 0x66, 0x77);
const TEAL: Colour = (0x44, 0xaa, 0x99);
const SAND: Colour = (0xdd, 0xcc, 0x77);
const PURPLE: Colour = (0xaa, 0x44, 0x99);
const GREEN: Colour = (0x11, 0x77, 0x33);
const OLIVE: Colour = (0x99, 0x99, 0x33);
const ICE: Colour = (0xcc, 0xee, 0xff);
const SLATE: Colour = (0x66, 0x99, 0xcc);
pub(crate) const PALE: Colour = (0xbb, 0xbb, 0xbb);

/// For groups and other series that are not causes.
pub(crate) const SERIES: [Colour; 8] = [INDIGO, ROSE, TEAL, OLIVE, PURPLE, SLATE, GREEN, MUTED];

/// A key's name and colour, as people see them.
pub(crate) trait Styled: Copy {
    fn label(self) -> &'static str {
        self.style().0
    }

    fn colour(self) -> Colour {
        self.style().1
    }

    fn style(self) -> (&'static str, Colour);
}

impl Styled for Cause {
    fn style(self) -> (&'static str, Colour) {
        match self {
            Self::Propagation => ("propagation (round trips)", (0x56, 0xb4, 0xe9)),
            Self::Transmission => ("transmission (slow link)", (0x88, 0x22, 0x55)),
            Self::Window => ("window (full, or paced)", (0xe6, 0x9f, 0x00)),
            Self::Loss => ("loss", (0xd5, 0x5e, 0x00)),
            Self::Nagle => ("nagle (write held back)", (0xf0, 0xe4, 0x42)),
            Self::NetworkQueue => ("network queue", (0xcc, 0x79, 0xa7)),
            Self::Server => ("server", (0x00, 0x72, 0xb2)),
            Self::Client => ("client", (0x00, 0x9e, 0x73)),
            Self::Unattributed => ("unattributed", (0x99, 0x99, 0x99)),
        }
    }
}

/// A cause in a narrow column: its name in JSON, as words.
pub(crate) fn short_name(cause: Cause) -> &'static str {
    match cause {
        Cause::NetworkQueue => cause.label(),
        _ => cause.name(),
    }
}

impl Styled for HostCause {
    fn style(self) -> (&'static str, Colour) {
        match self {
            Self::Oqs => ("post-quantum calls", INK),
            Self::Classical => ("classical public-key", PURPLE),
            Self::Symmetric => ("hashing and ciphers", (0xbb, 0xcc, 0x33)),
            Self::Certificates => ("certificate handling", OLIVE),
            Self::Tls => ("rest of the TLS library", TEAL),
            Self::Syscalls => ("system calls", INDIGO),
            Self::RunQueue => ("waiting for a CPU", SAND),
            Self::WorkerQueue => ("waiting for a worker", (0xff, 0xbb, 0x88)),
            Self::Logging => ("logging", GREEN),
            Self::Application => ("application", (0x8c, 0x51, 0x0a)),
            Self::Computing => ("computing", SLATE),
            Self::Blocked => ("blocked", ROSE),
            Self::Other => ("other host time", PALE),
        }
    }
}

impl Styled for HostPart {
    fn style(self) -> (&'static str, Colour) {
        match self {
            Self::Both(cause) => cause.style(),
            Self::RunQueue(Side::Client) => ("client waiting for a CPU", ICE),
            Self::RunQueue(Side::Server) => ("server waiting for a CPU", SAND),
        }
    }
}

/// Purposes are too many for a colour each, so each family of them has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Authentication,
    KeyExchange,
    Overhead,
    Rest,
}

impl Family {
    pub(crate) const ALL: [Self; 4] = [
        Self::Authentication,
        Self::KeyExchange,
        Self::Overhead,
        Self::Rest,
    ];

    pub(crate) fn of(purpose: Purpose) -> Self {
        describe(purpose).1
    }
}

impl Styled for Family {
    fn style(self) -> (&'static str, Colour) {
        match self {
            Self::Authentication => ("certificates and signature", INDIGO),
            Self::KeyExchange => ("key exchange", TEAL),
            Self::Overhead => ("headers, ACKs and retransmissions", ROSE),
            Self::Rest => ("other or unreadable", PALE),
        }
    }
}

impl Styled for Purpose {
    fn style(self) -> (&'static str, Colour) {
        (describe(self).0, Family::of(self).colour())
    }
}

fn describe(purpose: Purpose) -> (&'static str, Family) {
    match purpose {
        Purpose::LinkHeaders => ("link headers", Family::Overhead),
        Purpose::IpHeaders => ("IP headers", Family::Overhead),
        Purpose::TransportHeaders => ("TCP or UDP headers", Family::Overhead),
        Purpose::Acks => ("SYNs and pure ACKs", Family::Overhead),
        Purpose::Retransmitted => ("retransmitted", Family::Overhead),
        Purpose::RecordOverhead => ("record overhead", Family::Overhead),
        Purpose::Padding => ("padding", Family::Overhead),
        Purpose::KeyShareClassical => ("key shares, classical", Family::KeyExchange),
        Purpose::KeySharePostQuantum => ("key shares, post-quantum", Family::KeyExchange),
        Purpose::KeyShareUnused => ("key shares, unused", Family::KeyExchange),
        Purpose::CertificateKeys => ("certificate keys", Family::Authentication),
        Purpose::CertificateSignatures => ("certificate signatures", Family::Authentication),
        Purpose::CertificateOther => ("certificates, the rest", Family::Authentication),
        Purpose::CertificateVerify => ("CertificateVerify", Family::Authentication),
        Purpose::Unreadable => ("encrypted or not captured", Family::Rest),
        Purpose::Preamble => ("preamble before TLS", Family::Rest),
        Purpose::Other => ("other messages", Family::Rest),
    }
}

/// The colour as CSS spells it. Ink follows the page's theme.
pub(crate) fn css(colour: Colour) -> String {
    match colour {
        INK => "var(--ink)".into(),
        INDIGO => "var(--indigo)".into(),
        (red, green, blue) => format!("#{red:02x}{green:02x}{blue:02x}"),
    }
}
