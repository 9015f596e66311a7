//! The remedies that the sender model can predict, and what each would save.

use super::{ADVISED_HELLO_DATAGRAMS, Change, Replay};
use crate::base::thresholds::SCHEDULING;
use crate::base::units::to_nanosecond;
use crate::model::{Cause, Causes, Code, Handshake, Remedy, Saving};

/// The model's own rounding.
const LEAST_SAVING_US: f64 = 1.0;

impl Replay {
    /// The remedies that bear on this handshake, each with the causes after it.
    pub fn remedies<'a>(
        &'a self,
        handshake: &'a Handshake,
    ) -> impl Iterator<Item = (Remedy, Causes)> + 'a {
        let mut unstalled = None;
        Remedy::PREDICTED.into_iter().filter_map(move |remedy| {
            let change = change(remedy, handshake)?;
            // Once a window ends the stalls, a larger one changes nothing.
            let known = unstalled.filter(|_| change.initial_window.is_some());
            let after = known.or_else(|| self.predict(handshake, &change, !change.no_loss))?;
            if change.initial_window.is_some() && after[Cause::Window] < SCHEDULING.as_micros() {
                unstalled = Some(after);
            }
            Some((remedy, after))
        })
    }

    pub(crate) fn savings(&self, handshake: &Handshake) -> Vec<Saving> {
        let latency = handshake.latency_us.unwrap_or_default();
        let saving = |(remedy, after): (Remedy, Causes)| Saving {
            remedy,
            saving_us: to_nanosecond(latency - after.total()),
        };
        self.remedies(handshake)
            .map(saving)
            .filter(|saving| saving.saving_us > LEAST_SAVING_US)
            .collect()
    }
}

/// The change that a remedy stands for, if it bears on this handshake.
fn change(remedy: Remedy, handshake: &Handshake) -> Option<Change> {
    let costs = |cause| {
        handshake
            .causes_us
            .is_some_and(|causes| causes[cause] > 0.0)
    };
    let certificates = handshake
        .server_certificates
        .as_ref()
        .map_or(0, |chain| chain.len());
    let window = |size| {
        let is_larger = handshake.path.initial_window.is_none_or(|seen| seen < size);
        (
            costs(Cause::Window) && is_larger,
            Change {
                initial_window: Some(size),
                ..Change::default()
            },
        )
    };
    let none = Change::default();
    let (applies, change) = match remedy {
        Remedy::Initcwnd20 => window(20),
        Remedy::Initcwnd40 => window(40),
        Remedy::NoNagle => (
            costs(Cause::Nagle),
            Change {
                no_nagle: true,
                ..none
            },
        ),
        Remedy::EndLoss => (
            costs(Cause::Loss),
            Change {
                no_loss: true,
                ..none
            },
        ),
        Remedy::NoHelloRetry => (
            handshake.hello_retry,
            Change {
                no_hello_retry: true,
                ..none
            },
        ),
        Remedy::PadHello => (
            (handshake.findings.iter()).any(|finding| finding.code == Code::AmplificationStall),
            Change {
                hello_datagrams: Some(ADVISED_HELLO_DATAGRAMS),
                ..none
            },
        ),
        Remedy::Compress => (
            certificates > 0 && handshake.certificate_compression.is_none(),
            Change {
                compress: true,
                ..none
            },
        ),
        Remedy::DropIntermediate => (
            certificates > 1,
            Change {
                drop_intermediate: true,
                ..none
            },
        ),
        Remedy::Resume => (
            handshake.resumed == Some(false),
            Change {
                resume: true,
                ..none
            },
        ),
        _ => return None,
    };
    applies.then_some(change)
}
