//! The findings that only the other handshakes of a capture can give, later ones too.
//! `docs/failures.md` explains the rules.

mod refusals;
mod relays;

use super::history::{Fate, Hello, History, Leg, Precedent, Reception};
use crate::model::{Evidence, Finding, Handshake, IssuerSign, Side, Stage};
use crate::pki::x509::leaf::absent_issuer;
use crate::tls::FurtherOffers;
use crate::tls::message::{CERTIFICATE, COMPRESSED_CERTIFICATE};
use crate::transport::Observation;

/// What a comparison needs of a handshake beside its row.
pub(super) struct Question {
    /// A hello that the server did not serve.
    unserved: Option<(Hello, FurtherOffers)>,
    /// How a leaf without its issuer was taken, and the frames that show the leaf.
    lone_leaf: Option<(Reception, Vec<u64>)>,
    leg: Option<Box<Leg>>,
}

impl Question {
    /// None if no other handshake could add anything, as for most.
    pub(super) fn of(observation: &Observation, precedent: &Precedent) -> Option<Box<Self>> {
        let reading = &observation.reading;
        let is_unserved =
            |hello: &Hello| reading.reached <= Stage::HelloRetry && hello.fate != Fate::Unknown;
        let unserved = precedent
            .hello
            .filter(is_unserved)
            .map(|hello| (hello, reading.further_offers.clone()));
        let lone_leaf = precedent.chain.as_ref().and_then(|chain| {
            let reception = chain.lone_leaf()?;
            let (_, end) = reading.sent_by(Side::Server).find(|(message, _)| {
                [CERTIFICATE, COMPRESSED_CERTIFICATE].contains(&message.kind)
            })?;
            Some((
                reception,
                observation.trace.frames_of(Side::Server, end.previous()),
            ))
        });
        let leg = precedent.leg.clone();
        (unserved.is_some() || lone_leaf.is_some() || leg.is_some()).then(|| {
            Box::new(Self {
                unserved,
                lone_leaf,
                leg,
            })
        })
    }

    /// Adds to the row's findings.
    pub(super) fn answer(self, handshake: &mut Handshake, history: &History) {
        if let Some((hello, offers)) = &self.unserved {
            refusals::explain(handshake, hello, offers, history);
        }
        let leaf_only = self.lone_leaf.and_then(|(reception, frames)| {
            Some(Finding::of(
                leaf_only(handshake, reception, history)?,
                frames,
            ))
        });
        handshake.findings.splice(..0, leaf_only);
        if let Some(leg) = &self.leg {
            relays::explain(handshake, leg, &history.legs);
        }
        Finding::rank(&mut handshake.findings);
    }
}

/// Rule: a leaf needs its issuer if another chain shows that to be an intermediate, or if clients
/// reject the leaf and this one did not use it. A leaf that a root signed needs nothing more.
fn leaf_only(handshake: &Handshake, reception: Reception, history: &History) -> Option<Evidence> {
    let chain = handshake.server_certificates.as_deref()?;
    let issuer = absent_issuer(chain)?;
    let gave_up = matches!(
        reception,
        Reception::Alert | Reception::Closed | Reception::HungUp
    );
    let sign = if history.chains.is_intermediate(issuer) {
        IssuerSign::Intermediate
    } else if gave_up && history.chains.is_rejected(&chain[0]) {
        IssuerSign::Rejected
    } else {
        return None;
    };
    Some(Evidence::LeafOnly {
        issuer: issuer.to_owned(),
        sign,
    })
}
