//! The evidence for an endpoint's verdict, in sentences.

use tlsprof_workload::endpoint::probe::{Attempt, Ending, Reason, Shape, Verdict, WithoutShare};

use super::attempt::result;
use super::story::{Story, kem};

impl Story<'_> {
    pub(in crate::commands::probe) fn explanation(&self) -> String {
        let outcome = self.outcome;
        let mut text = self.why_no_handshake().unwrap_or_else(|| self.of_verdict());
        if outcome.verdict.is_ready() == Some(false)
            && outcome.without_share == Some(WithoutShare::PostQuantum)
        {
            text += &format!(
                " A client that offers {} without its key share gets through, and gets that group.",
                self.kx
            );
        }
        text
    }

    fn why_no_handshake(&self) -> Option<String> {
        let Self {
            target,
            kx,
            outcome,
        } = *self;
        let classical = result(outcome.first(Shape::Classical)?);
        let (name, kem) = (&target.name, kem(kx));
        Some(match outcome.reason.filter(|_| !outcome.has_success())? {
            Reason::NoTls13 if outcome.version().is_none() => format!(
                "The server has neither TLS 1.3 nor TLS 1.2: a ClientHello {classical}. {kem} needs \
                 TLS 1.3."
            ),
            Reason::NoTls13 => format!(
                "The server's highest version is {}, and {kem} needs TLS 1.3. A classical \
                 ClientHello {classical}.",
                self.version()
            ),
            Reason::OtherGroup => format!(
                "No handshake completes, because the server has neither {kx} nor a usual classical \
                 group. The server accepts {}.",
                self.group_names()?
            ),
            Reason::NameBlocked => format!(
                "The server name is the problem: a ClientHello for {name} {classical}, but the same \
                 ClientHello without that name is answered. Support for {kem} is unknown."
            ),
            Reason::NameRefused => format!(
                "The server name is the problem: a ClientHello for {name} {classical}, but the same \
                 ClientHello without that name succeeds. Support for {kem} is unknown."
            ),
            Reason::StarttlsFailed => format!(
                "TLS never begins: the plain-text exchange of {} {classical}.",
                target.starttls?
            ),
            Reason::OnlyShortReplies => format!(
                "The server's short replies arrive, but its flight never does. Either the path drops \
                 the server's full-size datagrams, or the server takes longer than the timeout. Support \
                 for {kem} is unknown."
            ),
            Reason::NoRoute => format!(
                "This host has no route to {}, so nothing is known of the endpoint.",
                target.address.ip()
            ),
            _ => return None,
        })
    }

    fn why_classical(&self) -> String {
        let kx = self.kx;
        match self.outcome.reason {
            Some(Reason::NoTls13) => format!(
                "The server's highest version is {}, and {} needs TLS 1.3.",
                self.version(),
                kem(kx)
            ),
            Some(Reason::NoPostQuantumGroup) => "The server accepts no post-quantum group.".into(),
            Some(Reason::PrefersClassical) => {
                format!("The server accepts {kx}, but prefers the classical group.")
            }
            Some(Reason::OtherGroup) => format!(
                "The server accepts {}, but not {kx}.",
                self.group_names().unwrap_or_default()
            ),
            _ => format!("The server does not support {kx}, or does not prefer that group."),
        }
    }

    fn of_verdict(&self) -> String {
        let Self { kx, outcome, .. } = *self;
        let result_of = |shape| outcome.first(shape).map(result).unwrap_or_default();
        let passes = |shape| outcome.first(shape).is_some_and(Attempt::succeeded);
        let hangs = |shape| {
            outcome
                .first(shape)
                .is_some_and(|a| a.ending == Ending::TimedOut)
        };
        let classical = result_of(Shape::Classical);
        let hybrid = result_of(Shape::Hybrid);
        let kem = kem(kx);
        let shapes = match self.is_quic() {
            true => "with a ClientHello in one datagram, and with a large ClientHello",
            false => {
                "with a large ClientHello, and with a ClientHello that is split into two segments"
            }
        };
        match outcome.verdict {
        Verdict::Ready => format!("Ready: the server chooses {kx}. Handshakes also succeed {shapes}."),
        Verdict::ReadyButClassical => format!(
            "The path is ready, but the server chooses a classical group. {} Handshakes succeed \
             {shapes}.",
            self.why_classical()
        ),
        Verdict::SplitHello if self.is_quic() => format!(
            "The second datagram is the problem, not {kem}: a ClientHello in one datagram succeeds, \
             but a classical ClientHello that is padded to the hybrid's size {}. The server or a \
             middlebox reads only the first datagram, or limits the length of a ClientHello.",
            result_of(Shape::Padded)
        ),
        Verdict::LargeAnswer if self.is_quic() => format!(
            "Size is the problem, not {kem}: the hybrid handshake succeeds only if the server is \
             asked for datagrams of at most 1,200 bytes."
        ),
        Verdict::LargePacketsAndMore if self.is_quic() => format!(
            "There are two problems. First, a classical handshake succeeds only if the server is \
             asked for datagrams of at most 1,200 bytes. Second, even then the hybrid ClientHello \
             {}.",
            result_of(Shape::HybridClamped)
        ),
        Verdict::NoConnection if self.is_quic() => format!(
            "No QUIC server answers: a ClientHello in one datagram {classical}. Support for {kem} \
             is unknown."
        ),
        Verdict::PostQuantumOnly => format!(
            "Ready, but only for post-quantum clients. The server chooses {kx}, but a classical \
             ClientHello {classical}."
        ),
        Verdict::LargePackets => format!(
            "Size is the problem, not {kem}: full-size packets do not get through. The hybrid \
             ClientHello {hybrid}, and a classical ClientHello of the same size also fails. With a \
             smaller MSS, the hybrid handshake succeeds."
        ),
        Verdict::LargeAnswer => format!(
            "Size is the problem, not {kem}: the hybrid ClientHello is acknowledged, but the \
             server's large flight never arrives. With a smaller MSS, the flight arrives and the \
             handshake succeeds."
        ),
        Verdict::LargePacketsAndMore => format!(
            "There are two problems. First, full-size packets do not get through: a classical \
             handshake that fails with the usual MSS succeeds with a smaller MSS. Second, even \
             with the smaller MSS, the hybrid ClientHello {}. The server or a middlebox may reject \
             its group, its length, or a ClientHello that takes several segments.",
            result_of(Shape::HybridClamped)
        ),
        Verdict::LargeHello => format!(
            "Size is the problem, not {kem}: a classical ClientHello that is padded to the \
             hybrid's size {}, and a smaller MSS does not help. Either the server or a middlebox \
             limits the length of a ClientHello, or the path drops even small packets.",
            result_of(Shape::Padded)
        ),
        Verdict::SplitHello => {
            let (hello, shape) = match passes(Shape::Classical) {
                true => (
                    "a small classical ClientHello in two segments",
                    Shape::Split,
                ),
                false => (
                    "the hybrid ClientHello in small segments",
                    Shape::HybridClamped,
                ),
            };
            let mut text = format!(
                "Splitting is the problem, not {kem}: {hello} {}. The server or a middlebox reads \
                 only the first segment of a ClientHello.",
                result_of(shape)
            );
            if passes(Shape::Hybrid) {
                text += " The hybrid handshake succeeds from here, but only when the whole \
                     ClientHello arrives at once.";
            }
            text
        }
        Verdict::GroupRefused if hangs(Shape::Hybrid) => format!(
            "The size of the ClientHello is not the problem: the hybrid ClientHello {hybrid}, but \
             a classical ClientHello of the same size succeeds. Either the server or a middlebox \
             rejects {kx}, or the server's longer flight is lost even in smaller packets."
        ),
        Verdict::GroupRefused => format!(
            "{kem} is the problem, not size: the hybrid ClientHello {hybrid}, but a classical \
             ClientHello of the same size succeeds. The server or a middlebox rejects {kx}."
        ),
        Verdict::Inconsistent => {
            let hybrids = || outcome.attempts.iter().filter(|a| a.shape == Shape::Hybrid);
            let chosen = |wanted| hybrids().any(|a| a.succeeded() && a.is_post_quantum() == wanted);
            if chosen(true) && chosen(false) {
                return format!(
                    "No verdict: the same ClientHello got {kx} once, and a classical group once. \
                     The servers behind this address differ."
                );
            }
            let evidence = match outcome.attempts.iter().all(Attempt::sent_hello) {
                true => "the same ClientHello both succeeded and failed",
                false => "only some attempts could connect",
            };
            format!(
                "No verdict: {evidence}. Possible causes are overload, a full listen queue, a \
                 rate limit, packet loss, or different servers behind one address."
            )
        }
        Verdict::TooSlow => {
            "No verdict: some handshakes timed out, but a successful handshake took more than \
             half of the timeout. The handshakes that timed out may only have been slow."
                .to_owned()
        }
        Verdict::Unexplained => {
            "No verdict: some kinds of ClientHello fail every time, but the pattern fits no known \
             fault."
                .to_owned()
        }
        Verdict::NoConnection => format!(
            "No connection could be opened: the SYN {classical}. Support for {kem} is unknown."
        ),
        Verdict::NotTls => {
            "This port does not speak TLS: the reply to a ClientHello is not a TLS record."
                .to_owned()
        }
        Verdict::NoHandshake => format!(
            "No handshake completes: even a small classical ClientHello {classical}. Support for \
             {kem} is unknown."
        ),
    }
    }
}
