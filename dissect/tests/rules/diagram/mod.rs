//! Handshakes written as packet diagrams, and what the analyzer makes of them.
//!
//! ```text
//!   0 > SYN            when it leaves, in ms; > is the client's and < the server's; what it holds
//!  20 < SYN
//!  40 > hello          `hello1` and `hello2` are the halves of a post-quantum one
//!  61 < 1-10           the server's flight, numbered; `3.` is short and ends a record
//!  81 > ACK            each packet acknowledges all that has reached its sender
//! 101 < 11-14 lost     also `late 12`, `missed` (by the captures), `every 3` and `window 4096`
//! ```
//!
//! The others are `finished`, `ccs`, `request`, `upload` (a full one), `FIN` and `RST`, and in QUIC
//! `retry`, `retry other` (with another id), `versions`, `hello reserved` (in a reserved version),
//! `done`, `ticket` (with HANDSHAKE_DONE), `CLOSE code 10` (in an Initial packet), `goodbye` (a 1-RTT close) and `refusal` (a close
//! at the Handshake level too). `PSH`, `ttl 200`, `ack 1449`, `stamped-early 30` and a SYN's `mss 1400` and `id 7`
//! set those fields.

mod quic;
mod tcp;

use tlsprof_dissect::whatif::Replay;
use tlsprof_dissect::{
    Cause, Code, Evidence, Explained, Finding, Handshake, History, PerSide, Precedent, Secrets,
    Side, Transport,
};

use crate::support::MS;
use crate::support::capture::{Capture, Crossing, capture, explain_after};
use crate::support::tcp::Headers;

/// A host has heard all that reaches it within this of a line's time, and answers after `STEP`.
const ROUNDING: i64 = MS / 2;
const STEP: i64 = 10_000;

#[derive(Clone)]
pub(crate) struct Diagram {
    transport: Transport,
    rtt: i64,
    lines: Vec<Line>,
    headers: Headers,
    bits_per_second: Option<i64>,
    has_keys: bool,
    /// Other traffic shows that the capture goes on until then.
    watched_until: Option<i64>,
    /// What earlier handshakes showed.
    precedents: Vec<Precedent>,
}

/// One packet.
#[derive(Clone, Debug)]
struct Line {
    at: i64,
    from: Side,
    /// A name, or the number of one of the server's packets.
    what: String,
    ends_record: bool,
    flags: Vec<String>,
}

/// The two ends' transports.
trait Hosts {
    /// The frame for a line, given the earlier lines that have reached its sender, in order.
    fn send(&mut self, line: &Line, sent: i64, heard: &[usize]) -> Vec<u8>;
}

impl Diagram {
    pub(crate) fn tcp(rtt_ms: i64, text: &str) -> Self {
        let lines = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .flat_map(Line::parse);
        let mut lines: Vec<_> = lines.collect();
        lines.sort_by_key(|line| line.at);
        Self {
            transport: Transport::Tcp,
            rtt: rtt_ms * MS,
            lines,
            headers: Headers::LINUX,
            bits_per_second: None,
            has_keys: false,
            watched_until: None,
            precedents: Vec::new(),
        }
    }

    /// On a path of 40 ms, after the SYNs, a hello, and the ACK for that at 60 ms.
    pub(crate) fn after_hello(text: &str) -> Self {
        Self::tcp(
            40,
            &format!("0 > SYN\n20 < SYN\n40 > ACK\n40 > hello\n60 < ACK\n{text}"),
        )
    }

    pub(crate) fn quic(rtt_ms: i64, text: &str) -> Self {
        Self {
            transport: Transport::Quic,
            has_keys: true,
            ..Self::tcp(rtt_ms, text)
        }
    }

    pub(crate) fn without_keys(&self) -> Self {
        Self {
            has_keys: false,
            ..self.clone()
        }
    }

    pub(crate) fn without_ip_ids(&self) -> Self {
        Self {
            headers: Headers {
                ip_ids: false,
                ..self.headers
            },
            ..self.clone()
        }
    }

    pub(crate) fn without_timestamps(&self) -> Self {
        Self {
            headers: Headers {
                timestamps: false,
                ..self.headers
            },
            ..self.clone()
        }
    }

    pub(crate) fn with_link(self, mbit: i64) -> Self {
        Self {
            bits_per_second: Some(mbit * 1_000_000),
            ..self
        }
    }

    pub(crate) fn watched_until(self, ms: i64) -> Self {
        Self {
            watched_until: Some(ms * MS),
            ..self
        }
    }

    pub(crate) fn after(&self, earlier: &[&Precedent]) -> Self {
        Self {
            precedents: earlier.iter().map(|&precedent| precedent.clone()).collect(),
            ..self.clone()
        }
    }

    /// As a capture filter would leave it.
    pub(crate) fn missing(&self, is_missed: impl Fn(Side, &str) -> bool) -> Self {
        let mut diagram = self.clone();
        for line in &mut diagram.lines {
            line.flags
                .extend(is_missed(line.from, &line.what).then(|| "missed".to_owned()));
        }
        diagram
    }

    pub(crate) fn at_client(&self) -> Verdict {
        self.seen("the client", 0.0, None)
    }

    pub(crate) fn at_server(&self) -> Verdict {
        self.seen("the server", 1.0, None)
    }

    pub(crate) fn in_between(&self) -> Verdict {
        self.seen("a place in between", 0.5, None)
    }

    pub(crate) fn at_both(&self) -> Verdict {
        self.seen("both ends", 0.0, Some(1.0))
    }

    pub(crate) fn at_each_end(&self) -> [Verdict; 3] {
        [self.at_client(), self.at_server(), self.at_both()]
    }

    fn seen(&self, view: &'static str, place: f64, peer: Option<f64>) -> Verdict {
        let secrets = if self.has_keys {
            crate::support::quic::secrets()
        } else {
            Secrets::default()
        };
        let peer = peer.map(|place| self.capture(place));
        let mut history = History::default();
        for precedent in &self.precedents {
            history.add(precedent.clone());
        }
        Verdict::new(
            view,
            explain_after(&history, &self.capture(place), peer.as_ref(), &secrets),
        )
    }

    pub(crate) fn capture(&self, place: f64) -> Capture {
        let mut hosts: Box<dyn Hosts> = match self.transport {
            Transport::Tcp => Box::new(tcp::Tcp::new(&self.lines, self.headers)),
            _ => Box::new(quic::Quic::new(&self.lines)),
        };
        let (mut crossings, mut last_sent, mut link_free) = (
            Vec::<Crossing>::new(),
            PerSide::<i64>::default(),
            PerSide::<i64>::default(),
        );
        for line in &self.lines {
            let arrival = |(index, other): (usize, &Crossing)| {
                (other.from != line.from).then_some((other.arrived?, index))
            };
            let mut heard: Vec<_> = crossings.iter().enumerate().filter_map(arrival).collect();
            heard.retain(|&(at, _)| at <= line.at + ROUNDING);
            heard.sort_unstable();
            let sent = line
                .at
                .max(last_sent[line.from])
                .max(heard.last().map_or(0, |&(at, _)| at))
                + STEP;
            let frame = hosts.send(
                line,
                sent,
                &heard.iter().map(|&(_, index)| index).collect::<Vec<_>>(),
            );
            let on_link = self
                .bits_per_second
                .map_or(0, |rate| frame.len() as i64 * 8_000_000_000 / rate);
            (last_sent[line.from], link_free[line.from]) =
                (sent, link_free[line.from].max(sent) + on_link);
            let arrived = link_free[line.from] + self.rtt / 2 + line.millis("late").unwrap_or(0);
            crossings.push(Crossing {
                from: line.from,
                sent,
                arrived: (!line.has("lost")).then_some(arrived),
                frame,
            });
        }
        let mut lines = self.lines.iter();
        crossings.retain(|_| lines.next().is_some_and(|line| !line.has("missed")));
        let mut frames = capture(&crossings, self.rtt, place);
        if let Some(at) = self.watched_until {
            // One stamp alone does not move the analyzer's clock.
            frames.extend(vec![(at, quic::stray()); 2]);
        }
        frames
    }
}

impl Line {
    fn parse(text: &str) -> Vec<Self> {
        let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
        let [at, arrow, what, flags @ ..] = &words[..] else {
            panic!("{text:?} needs a time, an arrow and a packet");
        };
        let line = Self {
            at: millis(at),
            from: if arrow == ">" {
                Side::Client
            } else {
                Side::Server
            },
            what: what.trim_end_matches('.').to_owned(),
            ends_record: what.ends_with('.'),
            flags: flags.to_vec(),
        };
        let Some((first, last)) = line
            .what
            .split_once('-')
            .map(|(a, b)| (a.parse::<i64>().unwrap(), b.parse().unwrap()))
        else {
            return vec![line];
        };
        let numbered = |number: i64| Self {
            at: line.at + (number - first) * line.millis("every").unwrap_or(0),
            what: number.to_string(),
            ends_record: line.ends_record && number == last,
            ..line.clone()
        };
        (first..=last).map(numbered).collect()
    }

    fn number(&self) -> Option<usize> {
        self.what.parse().ok()
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    fn value(&self, flag: &str) -> Option<&str> {
        Some(&self.flags[self.flags.iter().position(|own| own == flag)? + 1])
    }

    fn millis(&self, flag: &str) -> Option<i64> {
        self.value(flag).map(millis)
    }
}

fn millis(text: &str) -> i64 {
    (text.parse::<f64>().unwrap() * MS as f64) as i64
}

/// What the analyzer said from one view.
pub(crate) struct Verdict {
    pub(crate) view: &'static str,
    pub(crate) handshake: Handshake,
    pub(crate) replay: Option<Box<Replay>>,
    pub(crate) precedent: Precedent,
}

impl Verdict {
    pub(crate) fn new(view: &'static str, (explained, precedent): (Explained, Precedent)) -> Self {
        Self {
            view,
            handshake: explained.handshake,
            replay: explained.replay,
            precedent,
        }
    }
    /// Each cause took so many milliseconds, within 1.5. Beside the round trips, those that are
    /// not named took 3 at most.
    #[track_caller]
    pub(crate) fn charges(&self, expected: &[(Cause, i64)]) -> &Self {
        let causes = self
            .handshake
            .causes_us
            .unwrap_or_else(|| panic!("it is not complete {self}"));
        for (cause, us) in causes.iter() {
            let is_right = match expected.iter().find(|&&(own, _)| own == cause) {
                Some(&(_, ms)) => (us / 1e3 - ms as f64).abs() <= 1.5,
                None => cause == Cause::Propagation || us <= 3e3,
            };
            assert!(is_right, "{cause} is wrong {self}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn finds(&self, code: Code) -> &Finding {
        let finding = self
            .handshake
            .findings
            .iter()
            .find(|finding| finding.code == code);
        finding.unwrap_or_else(|| panic!("no {code} {self}"))
    }

    #[track_caller]
    pub(crate) fn evidence(&self, code: Code) -> &Evidence {
        self.finds(code).evidence.as_ref().unwrap()
    }

    #[track_caller]
    pub(crate) fn has_evidence(&self, code: Code, fits: impl Fn(&Evidence) -> bool) {
        assert!(
            fits(self.evidence(code)),
            "{:?} {self}",
            self.evidence(code)
        );
    }

    #[track_caller]
    pub(crate) fn fails(&self, reason: &str, by: Option<Side>) -> &Self {
        let failure = self
            .handshake
            .failure
            .as_ref()
            .map(|failure| (&*failure.reason, failure.by));
        assert_eq!(failure, Some((reason, by)), "{self}");
        self
    }

    #[track_caller]
    pub(crate) fn lacks(&self, code: Code) -> &Self {
        assert!(
            self.handshake
                .findings
                .iter()
                .all(|finding| finding.code != code),
            "{code} {self}"
        );
        self
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "from {}:", self.view)?;
        let causes = self.handshake.causes_us.unwrap_or_default();
        for (cause, us) in causes.iter().filter(|&(_, us)| us > 500.0) {
            write!(f, " {cause} {:.1}", us / 1e3)?;
        }
        let mut findings = self
            .handshake
            .findings
            .iter()
            .filter(|finding| finding.code != Code::KeysMissing);
        findings.try_for_each(|finding| {
            write!(
                f,
                "\n  {} {:?}: {}",
                finding.code, finding.frames, finding.message
            )
        })
    }
}

/// Asserts that a finding's evidence fits a pattern.
macro_rules! assert_evidence {
    ($verdict:expr, $code:expr, $pattern:pat) => {
        $verdict.has_evidence($code, |evidence| matches!(evidence, $pattern))
    };
}
pub(crate) use assert_evidence;
