//! From an observed handshake to its row: the causes of its latency, and why it failed.

mod attribution;
mod comparison;
mod diagnosis;
mod extra_round_trips;
mod flights;
pub(crate) mod history;
mod precedent;
mod replay;
mod row;
pub mod spans;

pub use precedent::needs_history;

use crate::base::secrets::ClientRandom;
use crate::model::{Handshake, Reasoning};
use crate::pki::algorithms::Group;

use crate::predict::whatif::Replay;
use crate::transport::{Observation, Scene, rules_of};
use attribution::Attribution;
use diagnosis::Case;
use history::{History, Precedent};

/// What is known beyond the captures.
#[derive(Default)]
pub struct Context {
    pub spans: Option<spans::Spans>,
    /// Group code points that mean something else here than in the registries.
    pub groups: Vec<(u16, &'static Group)>,
    /// A second capture was given, so a handshake that it lacks deserves a finding.
    pub expects_peer: bool,
    /// Keep what [`crate::whatif`] needs.
    pub for_prediction: bool,
    /// Nothing reads [`Handshake::savings`], so the remedies need not be predicted.
    pub skips_savings: bool,
    /// Keep [`Explained::reasoning`].
    pub keeps_reasoning: bool,
}

/// A handshake's row, and what some commands need beside it.
pub struct Explained {
    pub handshake: Handshake,
    /// With [`Context::for_prediction`], where the capture shows the round trips.
    pub replay: Option<Box<Replay>>,
    /// The frame that completes the first ClientHello, where Wireshark shows that message.
    pub hello_frame: u64,
    /// The random under which a key log has the secrets. With Encrypted Client Hello it stays out of
    /// the row, as it stays off the wire.
    pub logged_random: Option<ClientRandom>,
    /// With [`Context::keeps_reasoning`], every step of the critical path.
    pub reasoning: Vec<Reasoning>,
    /// What is left to [`Self::compare`].
    question: Option<Box<comparison::Question>>,
}

impl Explained {
    /// Whether the other handshakes of the capture, later ones too, may add to its findings.
    pub fn awaits_comparison(&self) -> bool {
        self.question.is_some()
    }

    /// Adds those findings. `history` must have this handshake's own precedent.
    pub fn compare(&mut self, history: &History) {
        if let Some(question) = self.question.take() {
            question.answer(&mut self.handshake, history);
        }
    }
}

/// Finds where a handshake's time went. `peer` is the same handshake in the other end's capture, and
/// `history` matters only where [`needs_history`] says so.
pub fn explain(
    own: Observation,
    peer: Option<&Observation>,
    context: &Context,
    history: &History,
) -> (Explained, Precedent) {
    let timeline = rules_of(own.trace.transport).timeline(&own.trace, peer.map(|peer| &peer.trace));
    let server = history
        .of_server(own.envelope.ends.server.socket())
        .filter(|_| needs_history(&own));
    let attribution = own
        .is_complete()
        .then(|| Attribution::new(&timeline, server, context.keeps_reasoning));
    let attribution = attribution.as_ref();
    let ends = own.envelope.ends;
    let case = Case {
        scene: Scene {
            own: &own,
            timeline: &timeline,
            delivered_before: history.delivered(ends.client.ip(), ends.server.ip()),
        },
        peer,
        attribution,
    };
    let diagnosis = case.diagnose();
    let precedent = precedent::of(&own, &timeline, attribution, &diagnosis);
    let question = comparison::Question::of(&own, &precedent);
    let replay = attribution
        .filter(|attribution| {
            context.for_prediction
                || !context.skips_savings && replay::has_remedies(attribution, &own)
        })
        .and_then(|attribution| replay::of(&timeline, attribution, &own));
    let hello_frame = row::hello_frame(&own);
    let logged_random = own.reading.inner_random.or(own.reading.client_random);
    let mut handshake = row::of(own, &timeline, attribution, diagnosis, context);
    if let Some(replay) = &replay {
        handshake.savings = Some(replay.savings(&handshake));
    }
    let explained = Explained {
        hello_frame: hello_frame.unwrap_or(handshake.first_frame),
        handshake,
        replay: replay.filter(|_| context.for_prediction).map(Box::new),
        logged_random,
        question,
        reasoning: attribution
            .map(|attribution| attribution.reasoning.clone())
            .unwrap_or_default(),
    };
    (explained, precedent)
}

/// A stored result has only its row.
impl From<Handshake> for Explained {
    fn from(handshake: Handshake) -> Self {
        Self {
            hello_frame: handshake.first_frame,
            logged_random: handshake.client_random,
            replay: None,
            question: None,
            reasoning: Vec::new(),
            handshake,
        }
    }
}
