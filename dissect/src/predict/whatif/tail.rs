//! The distribution of latency on a lossy path, from many draws over a capture's handshakes.

use fastrand::Rng;

use super::{Change, Predictor, Replay, sizes};
use crate::base::units::to_nanosecond;
use crate::model::{Cause, Causes, Handshake, Side};
use crate::predict::lossy::{PathLoss, Trial, draws_for};

/// The handshakes that stand for a larger capture. They only supply the variety of paths and flights.
const SAMPLE: usize = 1_000;

/// The loss under which handshakes are predicted.
#[derive(Clone, Copy, Debug)]
pub struct AssumedLoss {
    pub path: PathLoss,
    /// It is the capture's own rate. The responses have then met it already, and are not drawn again.
    pub is_measured: bool,
}

/// One handshake without its own drops, ready to meet others.
pub struct Exposed {
    today: Version,
    changed: Version,
}

/// A handshake before or after the change.
struct Version {
    causes: Causes,
    last_byte_us: Option<f64>,
    handshake: Trial,
    /// The same with its response.
    download: Option<Trial>,
    /// The end that the capture is nearer to. The rest of the path does the dropping.
    observer: Side,
}

/// One way in which a handshake may go.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    pub causes: Causes,
    /// The latency in a capture at the client, where this one was taken nearer to the server.
    pub at_client_us: Option<f64>,
    /// Loss delayed it by [`LONGEST_DELAY`](super::LONGEST_DELAY) or more, and it counts as that.
    pub is_unfinished: bool,
}

/// One thing as it is today and after the change, each without loss and under it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcomes<T> {
    pub today_without_loss: T,
    pub today: T,
    pub changed_without_loss: T,
    pub changed: T,
}

/// A sample of a capture's handshakes.
pub struct Tail {
    loss: PathLoss,
    sample: Vec<Exposed>,
    offered: u64,
    dice: Rng,
}

impl Predictor {
    /// None without a loss to assume, and where the handshake is too long to be played.
    pub fn expose(
        &self,
        handshake: &Handshake,
        model: &Replay,
        change: &Change,
    ) -> Option<Exposed> {
        let loss = self.loss.as_ref()?;
        let version = |change: &Change| {
            let causes = self.predict(handshake, model, change)?;
            let exchange = model.exchange(change, sizes::growth(handshake, model, change)?);
            let trial = Trial::new(model.transport, exchange)?;
            let last_byte_us = self.last_byte(handshake, model, change, causes.total());
            let is_drawn = last_byte_us.is_some() && !loss.is_measured;
            let download = is_drawn.then(|| trial.with_response(model.response_bytes));
            Some(Version {
                causes,
                last_byte_us: last_byte_us.filter(|_| !matches!(download, Some(None))),
                handshake: trial,
                download: download.flatten(),
                observer: model.observer(),
            })
        };
        Some(Exposed {
            today: version(&Change::default())?,
            changed: version(change)?,
        })
    }
}

impl Exposed {
    /// One outcome after the change, with its time to the last byte.
    pub fn draw(&self, loss: &PathLoss, seed: u64) -> (Draw, Option<f64>) {
        let own = &self.changed;
        (own.draw(Some(loss), seed), own.last_byte(Some(loss), seed))
    }

    fn outcomes<T>(
        &self,
        loss: &PathLoss,
        of: impl Fn(&Version, Option<&PathLoss>) -> T,
    ) -> Outcomes<T> {
        Outcomes {
            today_without_loss: of(&self.today, None),
            today: of(&self.today, Some(loss)),
            changed_without_loss: of(&self.changed, None),
            changed: of(&self.changed, Some(loss)),
        }
    }
}

impl Version {
    fn draw(&self, loss: Option<&PathLoss>, seed: u64) -> Draw {
        let cost = loss
            .map(|loss| self.handshake.draw(loss, seed))
            .unwrap_or_default();
        let mut causes = self.causes;
        causes[Cause::Loss] = cost.seen_by[self.observer].handshake.as_micros();
        let clean = self.handshake.clean.seen_by;
        let more = clean.client.handshake - clean.server.handshake + cost.seen_by.client.handshake;
        let at_client_us = (self.causes.total() + more.as_micros()).max(0.0);
        Draw {
            causes,
            at_client_us: (self.observer == Side::Server).then_some(at_client_us),
            is_unfinished: cost.is_unfinished(self.observer),
        }
    }

    fn last_byte(&self, loss: Option<&PathLoss>, seed: u64) -> Option<f64> {
        let (lossless, trial) = (self.last_byte_us?, self.download.as_ref());
        let cost = loss.map(|loss| trial.unwrap_or(&self.handshake).draw(loss, seed));
        let more = cost.unwrap_or_default().seen_by[self.observer].last_byte;
        Some(to_nanosecond(lossless + more.as_micros()))
    }
}

impl Tail {
    pub fn new(loss: PathLoss) -> Self {
        Self {
            loss,
            sample: Vec::new(),
            offered: 0,
            dice: Rng::with_seed(0),
        }
    }

    /// Each handshake has the same chance to be in the sample.
    pub fn add(&mut self, exposed: Exposed) {
        self.offered += 1;
        if self.sample.len() < SAMPLE {
            self.sample.push(exposed);
        } else if let Some(own) = (self.sample).get_mut(self.dice.u64(..self.offered) as usize) {
            *own = exposed;
        }
    }

    pub fn latencies(&self) -> impl Iterator<Item = Outcomes<Draw>> {
        let sample = self.sample.iter().collect();
        let draws = spread(sample, |own| own.handshake.packets());
        draws.map(|(own, seed)| own.outcomes(&self.loss, |own, loss| own.draw(loss, seed)))
    }

    /// In microseconds, of the handshakes whose response can be predicted.
    pub fn last_bytes(&self) -> impl Iterator<Item = Outcomes<Option<f64>>> {
        let has_response = |own: &&Exposed| {
            own.today
                .last_byte_us
                .and(own.changed.last_byte_us)
                .is_some()
        };
        let sample = self.sample.iter().filter(has_response).collect();
        let draws = spread(sample, |own| {
            own.download.as_ref().unwrap_or(&own.handshake).packets()
        });
        draws.map(|(own, seed)| own.outcomes(&self.loss, |own, loss| own.last_byte(loss, seed)))
    }
}

/// Deals the seeds out evenly. The handshakes are sorted first, so that neither their order nor their
/// addresses and start times decide which one gets which luck.
fn spread(
    mut sample: Vec<&Exposed>,
    packets: fn(&Version) -> u32,
) -> impl Iterator<Item = (&Exposed, u64)> {
    sample.sort_by(|a, b| (a.changed.causes.total()).total_cmp(&b.changed.causes.total()));
    let longer = |own: &&Exposed| packets(&own.today).max(packets(&own.changed));
    let mean = (sample.iter().map(longer).sum::<u32>()).checked_div(sample.len() as u32);
    let draws = mean.map_or(0, draws_for) as usize;
    (0..draws).map(move |seed| (sample[seed * sample.len() / draws], seed as u64))
}
