//! How a path drops packets in one direction, in the words of netem's `loss` option (tc-netem(8)).

use std::fmt;
use std::str::FromStr;

use super::units::parse_share;

const STATES: usize = 4;
/// The states of netem's `state` model, which it numbers from 1.
const RECEIVED_IN_GAP: usize = 0;
const RECEIVED_IN_BURST: usize = 1;
const LOST_IN_BURST: usize = 2;
const LOST_IN_GAP: usize = 3;

/// A model of loss. Every chance is from 0 to 1, and applies to one packet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Each packet is lost with this chance, whatever happened to the others.
    Random(f64),
    /// Gilbert and Elliott's model: the chances to enter the bad state and to leave it, and to lose
    /// a packet in the bad state and in the good one.
    GilbertElliott([f64; 4]),
    /// The Markov model with four states: p13, p31, p32, p23 and p14.
    State([f64; 5]),
}

/// A model of loss as a Markov chain, which takes one step for each packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct LossChain {
    /// From each state, the chance of each next state.
    steps: [[f64; STATES]; STATES],
    /// The chance to lose a packet in each state.
    drops: [f64; STATES],
    /// The share of its packets that a long flow sends in each state.
    shares: [f64; STATES],
}

/// Where one flow is in a [`LossChain`]. A new flow finds the path in a random state.
#[derive(Clone, Copy, Debug, Default)]
pub struct LossState(Option<usize>);

impl Default for Loss {
    fn default() -> Self {
        Self::Random(0.0)
    }
}

impl Loss {
    /// The share of packets that are lost in the long run.
    pub fn rate(self) -> f64 {
        let LossChain { drops, shares, .. } = self.chain();
        (0..STATES).map(|state| drops[state] * shares[state]).sum()
    }

    pub fn is_none(self) -> bool {
        self.rate() == 0.0
    }

    pub fn chain(self) -> LossChain {
        let (mut steps, mut drops) = ([[0.0; STATES]; STATES], [0.0; STATES]);
        match self {
            Self::Random(chance) => drops[0] = chance,
            Self::GilbertElliott([enter, leave, lost_if_bad, lost_if_good]) => {
                (steps[0][1], steps[1][0]) = (enter, leave);
                (drops[0], drops[1]) = (lost_if_good, lost_if_bad);
            }
            Self::State([p13, p31, p32, p23, p14]) => {
                steps[RECEIVED_IN_GAP][LOST_IN_BURST] = p13;
                steps[RECEIVED_IN_GAP][LOST_IN_GAP] = p14;
                steps[RECEIVED_IN_BURST][LOST_IN_BURST] = p23;
                steps[LOST_IN_BURST][RECEIVED_IN_GAP] = p31;
                steps[LOST_IN_BURST][RECEIVED_IN_BURST] = p32;
                steps[LOST_IN_GAP][RECEIVED_IN_GAP] = 1.0;
                (drops[LOST_IN_BURST], drops[LOST_IN_GAP]) = (1.0, 1.0);
            }
        }
        for (state, row) in steps.iter_mut().enumerate() {
            row[state] = (1.0 - row.iter().sum::<f64>()).max(0.0);
        }
        LossChain {
            steps,
            drops,
            shares: long_run_shares(steps),
        }
    }
}

/// From the first state, in which netem starts. Staying put half of the time changes no share, and
/// lets a chain that alternates between two states converge.
fn long_run_shares(steps: [[f64; STATES]; STATES]) -> [f64; STATES] {
    use std::array::from_fn;
    let mut power: [[f64; STATES]; STATES] =
        from_fn(|from| from_fn(|to| steps[from][to].midpoint(f64::from(from == to))));
    for _ in 0..48 {
        power = power.map(|row| {
            let squared: [f64; STATES] =
                from_fn(|to| (0..STATES).map(|via| row[via] * power[via][to]).sum());
            let sum: f64 = squared.iter().sum();
            squared.map(|chance| chance / sum)
        });
    }
    power[0]
}

impl LossChain {
    /// Whether a flow's next packet is lost. `happens` draws an event of the given chance.
    pub fn drops_next(&self, flow: &mut LossState, mut happens: impl FnMut(f64) -> bool) -> bool {
        let chances = flow.0.map_or(&self.shares, |state| &self.steps[state]);
        let mut rest = 1.0;
        let mut is_next = |&state: &usize| {
            let share = chances[state] / rest;
            rest -= chances[state];
            share >= 1.0 || share > 0.0 && happens(share)
        };
        let state = (0..STATES).find(&mut is_next).or(flow.0).unwrap_or(0);
        flow.0 = Some(state);
        happens(self.drops[state])
    }
}

impl FromStr for Loss {
    type Err = String;

    /// What follows `loss` in a netem command, with netem's defaults for the figures left out.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase().replace(" %", "%");
        let mut words = text.split_whitespace().peekable();
        let model = words.next_if(|word| ["random", "gemodel", "state"].contains(word));
        let chances = words.map(chance).collect::<Result<Vec<_>, _>>()?;
        let first = chances.first().copied().unwrap_or_default();
        let or = |place: usize, default: f64| chances.get(place).copied().unwrap_or(default);
        match (model.unwrap_or("random"), chances.len()) {
            ("random", 1) => Ok(Self::Random(first)),
            ("random", 2) => Err(
                "netem's correlation is deprecated, because it changes the rate of loss; \
                 for bursts, write a model such as \"gemodel 1% 30%\""
                    .to_owned(),
            ),
            ("gemodel", 1..=4) => Ok(Self::GilbertElliott([
                first,
                or(1, 1.0 - first),
                or(2, 1.0),
                or(3, 0.0),
            ])),
            ("state", 1..=5) => {
                let (p31, p32, p14) = (or(1, 1.0 - first), or(2, 0.0), or(4, 0.0));
                if (first + p14).max(p31 + p32) > 1.0 + 1e-9 {
                    return Err(
                        "neither P13 and P14 nor P31 and P32 may add up to over 100%".into(),
                    );
                }
                Ok(Self::State([first, p31, p32, or(3, 1.0), p14]))
            }
            _ => Err(
                "write a percentage such as 3%, \"gemodel P [R [1-H [1-K]]]\" or \
                 \"state P13 [P31 [P32 [P23 [P14]]]]\""
                    .to_owned(),
            ),
        }
    }
}

fn chance(word: &str) -> Result<f64, String> {
    let share = Some(parse_share(word).map_err(|error| error.to_string())?);
    let share = share.filter(|share| *share <= 1.0);
    share.ok_or_else(|| format!("{word} is over 100%"))
}

/// In the form that it is read from.
impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (model, chances) = match self {
            Self::Random(chance) => ("", std::slice::from_ref(chance)),
            Self::GilbertElliott(chances) => ("gemodel ", &chances[..]),
            Self::State(chances) => ("state ", &chances[..]),
        };
        let percent = |chance: &f64| format!("{}%", (chance * 1e11).round() / 1e9);
        let percentages = Vec::from_iter(chances.iter().map(percent));
        write!(f, "{model}{}", percentages.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of packets lost, and the mean length of a run of them.
    fn drawn(text: &str) -> (f64, f64) {
        const PACKETS: usize = 200_000;
        let chain = text.parse::<Loss>().unwrap().chain();
        let (mut random, mut flow) = (fastrand::Rng::with_seed(1), LossState::default());
        let draw = |_| chain.drops_next(&mut flow, |chance| random.f64() < chance);
        let lost = Vec::from_iter((0..PACKETS).map(draw));
        let count = lost.iter().filter(|&&lost| lost).count() as f64;
        let runs = lost.chunk_by(PartialEq::eq).filter(|run| run[0]).count();
        (count / PACKETS as f64, count / runs as f64)
    }

    #[test]
    fn each_model_has_the_rate_and_the_bursts_of_its_formula() {
        for (text, rate, burst) in [
            ("10%", 0.1, Some(1.0 / 0.9)),
            ("gemodel 10%", 0.1, Some(1.0 / 0.9)),
            ("gemodel 2% 25%", 2.0 / 27.0, Some(4.0)),
            ("gemodel 5% 20% 50% 1%", 0.2 * 0.5 + 0.8 * 0.01, None),
            ("gemodel 100% 100%", 0.5, Some(1.0)),
            ("state 2% 25%", 2.0 / 27.0, Some(4.0)),
            ("state 2% 25% 25% 50% 1%", 0.09 / 1.13, None),
        ] {
            let loss: Loss = text.parse().unwrap();
            assert!((loss.rate() - rate).abs() < 1e-9, "{text}: {}", loss.rate());
            let (share, length) = drawn(text);
            assert!((share / rate - 1.0).abs() < 0.05, "{text}: {share}");
            assert!(burst.is_none_or(|burst| (length / burst - 1.0).abs() < 0.05));
            let shown = loss.to_string();
            assert_eq!(shown.parse::<Loss>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_new_flow_may_begin_inside_a_burst() {
        let chain = "gemodel 1% 9%".parse::<Loss>().unwrap().chain();
        let mut random = fastrand::Rng::with_seed(2);
        let mut is_lost = |_: &_| chain.drops_next(&mut LossState::default(), |p| random.f64() < p);
        let lost = (0..10_000).filter(&mut is_lost).count();
        assert!((900..1100).contains(&lost), "{lost}");
    }

    #[test]
    fn what_netem_would_misread_is_refused() {
        for text in ["", "3", "101%", "3% 25%", "gemodel", "state 1% 80% 30%"] {
            assert!(text.parse::<Loss>().is_err(), "{text}");
        }
        assert_eq!("random 3 %".parse(), Ok(Loss::Random(0.03)));
    }
}
