//! The changes that can be predicted, and what each takes for granted.

use std::time::Duration;

use crate::base::units::{format_micros, format_rate};
use crate::model::{Certificates, Transport};
use crate::pki::algorithms::Group;
use crate::predict::certificates::reissue::Reissue;
use crate::transport::rules_of;

/// What would be different. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// The server's initial congestion window, in segments.
    pub initial_window: Option<u32>,
    pub rtt: Option<Duration>,
    /// The bottleneck in both directions.
    pub bits_per_second: Option<u64>,
    pub no_loss: bool,
    pub no_nagle: bool,
    pub no_hello_retry: bool,
    /// A QUIC client pads its ClientHello to this many datagrams.
    pub hello_datagrams: Option<u32>,
    pub key_exchange: Option<&'static Group>,
    /// An algorithm for each role in the chain.
    pub reissue: Reissue,
    /// The server's chain, for the handshakes that hide theirs and whose flight it fits.
    pub chain: Option<Certificates>,
    /// Which estimate stands in for an encrypted chain.
    pub guess: Guess,
    /// The server leaves out the last certificate of its chain.
    pub drop_intermediate: bool,
    pub compress: bool,
    pub resume: bool,
}

/// Below this, a full segment outlasts the first retransmission timer (RFC 6298 §2.1) several
/// times over, and a flight without loss is played without timers.
const SLOWEST_LINK: u64 = 8_000;
/// From here on, every SYN is repeated before its answer comes; hosts soon give up altogether.
const LONGEST_RTT: Duration = Duration::from_secs(60);

impl Change {
    /// Why the change cannot be predicted, if it lies beyond the model.
    pub fn beyond_model(&self) -> Option<String> {
        if let Some(rate) = self.bits_per_second.filter(|&rate| rate < SLOWEST_LINK) {
            return Some(format!(
                "a link of {} cannot be modelled: below {}, timers fire before a packet is through",
                format_rate(rate as f64),
                format_rate(SLOWEST_LINK as f64)
            ));
        }
        self.rtt.filter(|&rtt| rtt > LONGEST_RTT).map(|_| {
            let limit = LONGEST_RTT.as_secs();
            format!("a round trip over {limit} s cannot be modelled: the hosts would give up")
        })
    }

    pub(super) fn needs_chain(&self) -> bool {
        (!self.reissue.is_empty() || self.drop_intermediate || self.compress) && !self.resume
    }

    /// Whether some flight would have another length.
    pub fn resizes_flights(&self) -> bool {
        self.key_exchange.is_some() || self.needs_chain() || self.resume
    }

    /// The parts of the change in words, which is empty if there is none.
    pub fn describe(&self) -> Vec<String> {
        let named = |on: bool, words: &str| on.then(|| words.to_owned());
        let group = self.key_exchange.map(|group| group.name.to_owned());
        let parts = [
            self.initial_window
                .map(|window| format!("initcwnd {window}")),
            self.rtt
                .map(|rtt| format!("an RTT of {}", format_micros(rtt.as_secs_f64() * 1e6))),
            self.bits_per_second
                .map(|rate| format!("a link of {}", format_rate(rate as f64))),
            named(self.no_loss, "no loss"),
            named(self.no_nagle, "TCP_NODELAY"),
            named(self.no_hello_retry, "no HelloRetryRequest"),
            self.hello_datagrams
                .map(|count| format!("QUIC's ClientHello padded to {count} datagrams")),
            named(self.drop_intermediate, "one intermediate fewer"),
            named(self.compress, "certificate compression"),
            named(self.resume, "resumption"),
        ];
        let algorithms = group.into_iter().chain(self.reissue.describe());
        algorithms.chain(parts.into_iter().flatten()).collect()
    }

    pub(super) fn assumptions_of(
        &self,
        predictor: &super::Predictor,
        transports: &[Transport],
    ) -> Vec<String> {
        let rules = transports.iter().map(|&transport| rules_of(transport));
        let exposed = predictor.loss.as_ref().map(|loss| {
            let source = match loss.is_measured {
                true => "That is the capture's own rate, and responses keep the loss that they met.",
                false => "Any loss that a captured response met comes on top.",
            };
            format!(
                "The whole handshake is played again under {}, in place of the drops that it met. {source} The percentiles come from many draws, and a single row is one random outcome.",
                loss.path.describe()
            )
        });
        let recoveries = (rules.clone().filter(|_| exposed.is_some()))
            .map(|rules| rules.recovery_assumption().to_owned());
        let resized = self.key_exchange.is_some() || !self.reissue.is_empty() || self.resume;
        let keeps_loss = !self.no_loss && exposed.is_none();
        let sentences = [
            (
                rules.clone().any(|rules| rules.has_window()),
                "Senders are in slow start. An initial window that no stall revealed is taken as 10 segments, or as the burst that was seen if that is more.",
            ),
            (
                !resized,
                "The hosts take as long as they did, and queueing stays as it was.",
            ),
            (
                resized,
                "The hosts' time changes by that of the algorithms' operations alone, as if both were like the machine that measured them, and idle. --primitives takes the times of your own machine.",
            ),
            (exposed.is_some(), exposed.as_deref().unwrap_or_default()),
            (
                keeps_loss && self.rtt.is_some(),
                "The packets that the capture shows to have been dropped are dropped again, and their recovery is played at the new RTT.",
            ),
            (
                keeps_loss && self.rtt.is_none() && !self.resizes_flights(),
                "Packet loss costs the same time as in the capture.",
            ),
            (
                keeps_loss && self.rtt.is_none() && self.resizes_flights(),
                "Packet loss costs the same time as in the capture. No loss rate could be measured, because there were too few drops over TCP or DTLS, or the input was a pipe. Pass --loss to have a longer flight lose more packets.",
            ),
            (
                self.bits_per_second.is_none(),
                "A link whose rate the capture does not show is taken to be fast.",
            ),
            (
                self.bits_per_second.is_some(),
                "The link has this rate in both directions, carries nothing else, and has room for any queue.",
            ),
            (
                self.needs_chain() && self.chain.is_some(),
                "Without keys, the chain is the one given wherever it fits the encrypted flight.",
            ),
            (
                self.needs_chain() && !self.compress,
                "A chain that is neither readable nor given (--chain) is guessed from the encrypted flight's sizes. The range allows for fewer certificates or one more.",
            ),
            (
                self.needs_chain() && self.compress,
                "A chain that is neither readable nor given (--chain) cannot be compressed, and is not predicted.",
            ),
            (
                self.hello_datagrams.is_some(),
                "A padded ClientHello raises only QUIC's amplification limit. The server's initial window still applies, and its pacing lets no more than 10 datagrams leave before the first ACK.",
            ),
            (
                self.drop_intermediate,
                "Every client already holds the intermediate that is left out. Clients that lack it will fail.",
            ),
            (
                self.compress,
                "The chain is compressed with zstd at its default level. `tlsprof chain` shows what the best settings add.",
            ),
            (
                self.resume,
                "Resumption keeps the key exchange, sends a 200-byte ticket and no early data.",
            ),
        ];
        sentences
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, text)| text.to_owned())
            .chain(recoveries)
            .chain(predictor.computing.describe(self))
            .chain(self.reissue.assumptions(None))
            .collect()
    }
}

/// How to divide an estimated chain into certificates, which decides how much it grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guess {
    Fewer,
    #[default]
    Likely,
    More,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Growth {
    pub(crate) hello: i64,
    pub(crate) server_hello: i64,
    /// The server's Certificate message, and its signature over the handshake.
    pub(crate) chain: i64,
    pub(crate) proof: i64,
    pub(crate) client_flight: i64,
    /// A full handshake becomes an abbreviated one.
    pub(crate) abbreviates: bool,
}
