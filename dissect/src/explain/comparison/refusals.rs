//! Why a server did not serve a ClientHello: what it offered, against what that server is seen to accept.

use std::borrow::Cow;

use crate::base::limits::CHOICES;
use crate::base::thresholds::FIRST_TIMEOUT;
use crate::explain::history::{Choices, Chosen, Contrast, Fate, Hello, History};
use crate::model::{
    Code, Difference, Dimension, Evidence, Failure, Finding, Handshake, Offered, Side,
};
use crate::pki::algorithms::alert::*;
use crate::pki::algorithms::{cipher_suite_name, group_name, signature_scheme_name, version_name};
use crate::tls::FurtherOffers;

/// So many of a hello's offers in one dimension are kept as evidence.
const KEPT_OFFERS: usize = 8 * CHOICES;

/// A hello beside its server's choices.
struct Sides<'a> {
    handshake: &'a Handshake,
    hello: &'a Hello,
    offered: &'a Offered,
    further: &'a FurtherOffers,
    choices: &'a Choices,
    /// Present if its client got answers to like hellos with other names, and never with this one.
    contrast: Option<Contrast>,
}

pub(super) fn explain(
    handshake: &mut Handshake,
    hello: &Hello,
    further: &FurtherOffers,
    history: &History,
) {
    let Some(offered) = &handshake.offered else {
        return;
    };
    let unknown = Choices::default();
    let sides = Sides {
        handshake,
        hello,
        offered,
        further,
        choices: history.choices(handshake).unwrap_or(&unknown),
        contrast: history
            .names(handshake)
            .and_then(|names| names.contrast(hello)),
    };
    let findings = sides
        .name_blocked()
        .map_or_else(|| sides.refused(), |finding| vec![finding]);
    if sides.contrast.is_some() && !findings.is_empty() {
        // Hellos as large get through, so the size is not the reason.
        handshake
            .findings
            .retain(|other| !matches!(other.code, Code::LargePacketsDropped | Code::SplitHello));
    }
    let is_forged = handshake
        .findings
        .iter()
        .any(|finding| finding.code == Code::ForgedReset);
    if let Some(failure) = handshake
        .failure
        .as_mut()
        .filter(|failure| failure.by.is_none() && !findings.is_empty() && !is_forged)
    {
        failure.reason = "server name blocked".to_owned();
    }
    handshake.findings.splice(..0, findings);
}

impl Sides<'_> {
    /// Rule: no hello with this name is ever answered, and like hellos from the same client with
    /// another name are. One hello alone may have met chance, unless something on the path singled
    /// it out: by a forged reset, or by dropping its first packet while others arrived.
    fn name_blocked(&self) -> Option<Finding> {
        let name = self
            .handshake
            .sni
            .clone()
            .filter(|_| self.hello.fate == Fate::Stopped)?;
        let Contrast {
            stopped,
            passed,
            frame,
        } = self.contrast?;
        let evidence = Evidence::NameBlocked {
            name,
            stopped,
            passed,
        };
        (stopped > 1
            || self.has_finding(Code::ForgedReset)
            || self.has_finding(Code::LargePacketsDropped))
        .then(|| Finding::of(evidence, ordered([self.hello.frame, frame])))
    }

    fn has_finding(&self, code: Code) -> bool {
        self.handshake
            .findings
            .iter()
            .any(|finding| finding.code == code)
    }

    /// Rule: of the dimensions that the refusal may be about, those differ in which the server has
    /// only ever chosen what this hello lacks. Each gets a finding that names them all.
    fn refused(&self) -> Vec<Finding> {
        let Some(failure) = self
            .handshake
            .failure
            .as_ref()
            .filter(|failure| failure.by == Some(Side::Server))
        else {
            return Vec::new();
        };
        let suspects = self.suspects(failure);
        let differences: Vec<_> = suspects
            .iter()
            .filter_map(|&dimension| self.difference(dimension, suspects.len() == 1))
            .collect();
        let signature_is_unread = suspects.contains(&Dimension::SignatureScheme)
            && self.choices.signature_schemes.is_empty()
            && !self.lacks_post_quantum_signature();
        // `name-blocked` says that hellos which are otherwise alike get through.
        let is_named = |difference: &&Difference| {
            difference.dimension != Dimension::Name || differences.len() == 1
        };
        let finding = |difference: &Difference| {
            let evidence = Evidence::Refused {
                dimension: difference.dimension,
                differences: differences.clone(),
                signature_is_unread,
            };
            Finding::of(
                evidence,
                ordered([
                    self.hello.frame,
                    self.handshake.last_frame,
                    self.choices.frame,
                ]),
            )
        };
        differences.iter().filter(is_named).map(finding).collect()
    }

    /// What such a refusal may be about (RFC 8446 §4.1.1 and §6.2).
    fn suspects(&self, failure: &Failure) -> &'static [Dimension] {
        use Dimension::*;
        let is_prompt = self
            .handshake
            .hung_us
            .is_some_and(|us| us < FIRST_TIMEOUT.as_micros());
        let may_be_size = self.has_finding(Code::SplitHello) && self.contrast.is_none();
        match failure.alert {
            Some(PROTOCOL_VERSION) => &[Version],
            Some(NO_APPLICATION_PROTOCOL) => &[Alpn],
            Some(HANDSHAKE_FAILURE | INSUFFICIENT_SECURITY) => &[
                Version,
                Group,
                SignatureScheme,
                CipherSuite,
                Alpn,
                Name,
                NoName,
            ],
            // Go, for one, has an internal error where it has no certificate for a name.
            Some(UNRECOGNIZED_NAME | INTERNAL_ERROR | ACCESS_DENIED) => &[Name, NoName],
            Some(MISSING_EXTENSION) => &[NoName],
            // A balancer that routes by name closes. So does a server for many other reasons.
            None if is_prompt && self.hello.fate == Fate::Stopped && !may_be_size => &[NoName],
            _ => &[],
        }
    }

    /// Rule: without keys, a server whose every signature is too long for RSA signs with a
    /// post-quantum scheme. Those have code points after all the classical ones.
    fn lacks_post_quantum_signature(&self) -> bool {
        /// CertificateVerify with RSA-8192, and some padding.
        const LONGEST_CLASSICAL_BYTES: u32 = 1100;
        const FIRST_POST_QUANTUM: u16 = 0x0900;
        self.choices.signature_schemes.is_empty()
            && self.choices.shortest_proof_bytes > Some(LONGEST_CLASSICAL_BYTES)
            && self
                .offered
                .signature_schemes
                .iter()
                .all(|&scheme| scheme < FIRST_POST_QUANTUM)
    }

    /// `is_sole_suspect` says that no other dimension can be meant.
    fn difference(&self, dimension: Dimension, is_sole_suspect: bool) -> Option<Difference> {
        let Self {
            offered,
            further,
            choices,
            ..
        } = *self;
        let names = |codes: &[u16], name: fn(u16) -> Cow<'static, str>| -> Vec<String> {
            codes
                .iter()
                .take(KEPT_OFFERS)
                .map(|&code| name(code).into_owned())
                .collect()
        };
        // A hello without the extension leaves the choice to the server.
        let lacking = |offers: &[u16], chosen: &Chosen<u16>, name| {
            let chosen = chosen.unless_any(|code| offers.is_empty() || offers.contains(code))?;
            Some((names(offers, name), names(chosen, name)))
        };
        let (offered, chosen) = match dimension {
            Dimension::Version => {
                let is_offered = |&version: &u16| {
                    offered
                        .versions
                        .iter()
                        .any(|&own| own == version || !further.lists_versions && version < own)
                };
                let chosen = choices
                    .versions
                    .unless_any(is_offered)
                    .or(is_sole_suspect.then_some(&[]))?;
                (
                    names(&offered.versions, version_name),
                    names(chosen, version_name),
                )
            }
            Dimension::Group => lacking(&offered.groups, &choices.groups, |code| {
                group_name(code, None)
            })?,
            Dimension::SignatureScheme if self.lacks_post_quantum_signature() => (
                names(&offered.signature_schemes, signature_scheme_name),
                vec!["a post-quantum one, by its size".to_owned()],
            ),
            Dimension::SignatureScheme => lacking(
                &offered.signature_schemes,
                &choices.signature_schemes,
                signature_scheme_name,
            )?,
            Dimension::CipherSuite => lacking(
                &further.cipher_suites,
                &choices.cipher_suites,
                cipher_suite_name,
            )?,
            Dimension::Alpn => {
                let mut offers = further.protocols();
                let chosen = choices
                    .protocols
                    .unless_any(|name| offers.is_empty() || offers.contains(name));
                let chosen = chosen.or(is_sole_suspect.then_some(&[]))?.to_vec();
                offers.truncate(KEPT_OFFERS);
                (offers, chosen)
            }
            Dimension::Name => {
                let name = self.hello.name?;
                choices.names.unless_any(|&served| served == name)?;
                (Vec::from_iter(self.handshake.sni.clone()), Vec::new())
            }
            Dimension::NoName => {
                let is_said = self.handshake.failure.as_ref()?.alert == Some(UNRECOGNIZED_NAME);
                let is_seen = !choices.names.is_empty() && !choices.serves_without_name;
                (self.hello.name.is_none() && (is_said || is_seen)).then(Default::default)?
            }
        };
        Some(Difference {
            dimension,
            offered,
            chosen,
        })
    }
}

/// Frame 0 stands for none.
fn ordered<const N: usize>(frames: [u64; N]) -> Vec<u64> {
    let mut frames: Vec<_> = frames.into_iter().filter(|&frame| frame > 0).collect();
    frames.sort_unstable();
    frames.dedup();
    frames
}
