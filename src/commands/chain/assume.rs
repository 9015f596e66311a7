//! The flags that say under which conditions a chain is sent.

use std::ops::RangeInclusive;

use tlsprof_dissect::Transport;
use tlsprof_dissect::algorithms::Group;
use tlsprof_dissect::chain::{Options, Stack};
use tlsprof_dissect::units::parse_bytes;

use crate::commands::algorithms::{key_exchange, one_of};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Conditions (for a capture, the default is what it shows)")]
pub(super) struct Assumptions {
    /// The key exchange [default: X25519MLKEM768]
    #[arg(long, value_name = "NAME", value_parser = key_exchange)]
    kx: Option<&'static Group>,

    /// The server's initial congestion window, in packets [default: 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    initcwnd: Option<u32>,

    /// TCP's MSS, of which timestamps take 12 bytes [default: 1460]
    #[arg(long, value_name = "N", value_parser = bytes_in(88..=65_495))]
    mss: Option<u32>,

    /// The transport that the result and the gates apply to [default: tcp]
    #[arg(long, ignore_case = true, value_parser = one_of::<Transport>(|_| true))]
    transport: Option<Transport>,

    /// The server's TLS library, which decides how the flight is split into writes [default: openssl]
    #[arg(long, ignore_case = true, value_parser = one_of::<Stack>(|_| true))]
    stack: Option<Stack>,

    /// The size of a stapled OCSP response and SCTs [default: 0]
    #[arg(long, value_name = "N", value_parser = bytes_in(0..=65_535))]
    staple_bytes: Option<u32>,
}

impl Assumptions {
    pub(super) fn options(&self) -> Options {
        Options {
            transport: self.transport,
            group: self.kx,
            initial_window: self.initcwnd,
            mss: self.mss,
            stack: self.stack,
            staple_bytes: self.staple_bytes,
        }
    }
}

fn bytes_in(range: RangeInclusive<u32>) -> impl Fn(&str) -> Result<u32, String> + Clone {
    move |text| {
        let bytes = parse_bytes(text).map_err(|error| error.to_string())?;
        let within = u32::try_from(bytes).ok().filter(|n| range.contains(n));
        within.ok_or_else(|| format!("it must be from {} to {} bytes", range.start(), range.end()))
    }
}
