//! Scenarios: what to run, as a file or flags say it, and the points that their lists span.

mod file;
mod layer;
mod mistake;
mod parameters;
mod published;
mod setup;
mod study;
mod values;

pub use mistake::Mistakes;
pub use parameters::{PARAMETERS, Parameter};
pub use published::{Figure, Measure, is_of_method};
pub use setup::Setup;
pub use study::{STUDIES, Study};

use layer::{Assignment, Layer};
use mistake::Origin;
use published::Published;

/// A sweep with more points than this is probably a typing mistake.
const MAX_RUNS: usize = 10_000;

/// Keys with their values. A key with several is swept.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    title: Option<String>,
    base: Layer,
    /// Named sets of keys that change together.
    cases: Vec<(String, Layer)>,
    /// What the full form changes.
    full: Option<Layer>,
    /// Who published the figures.
    source: Option<String>,
    published: Vec<Published>,
}

/// One combination of a scenario's values.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// What sets this point apart from the other points: its case, then each swept key's value.
    pub labels: Vec<(&'static str, String)>,
    pub setup: Setup,
}

impl Scenario {
    /// The settings of `run` without arguments: a post-quantum chain just over the initial
    /// congestion window.
    pub const DEFAULT: [(&str, &str); 5] = [
        ("kx", "X25519MLKEM768"),
        ("sig", "mldsa65"),
        ("rtt", "20ms"),
        ("clients", "2"),
        ("handshakes", "100"),
    ];

    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// What a study published for this point.
    pub fn published(&self, point: &Point) -> Vec<Figure> {
        let case = point.labels.iter().find(|(key, _)| *key == "case");
        let holds = |own: &&Published| own.holds_for(case.map(|case| &*case.1), &point.setup);
        let all = self.published.iter().filter(holds);
        all.flat_map(|own| own.figures.clone()).collect()
    }

    /// Applies the `[full]` table, and says whether there was one.
    pub fn use_full_form(&mut self) -> bool {
        let full = self.full.take();
        full.map(|full| self.base.overlay(&full)).is_some()
    }

    /// Applies flags, which override the file. Commas in a value make a list.
    pub fn apply_flags<'a>(
        &mut self,
        flags: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<(), Mistakes> {
        let (mut layer, mut mistakes) = (Layer::default(), Mistakes::default());
        for (key, text) in flags {
            let assignment = split(key, text).map_err(|why| Origin::Flag.mistake(key, why));
            match assignment.and_then(|values| Assignment::new(key, values, Origin::Flag)) {
                Ok(assignment) => layer.0.push(assignment),
                Err(mistake) => mistakes.add(mistake),
            }
        }
        self.published.retain_mut(|published| {
            let mut settings = self.base.clone();
            let case = (self.cases.iter()).find(|case| Some(&case.0) == published.case.as_ref());
            case.into_iter().for_each(|case| settings.overlay(&case.1));
            published.keep_apart_from(&layer, &settings)
        });
        self.base.overlay(&layer);
        let others = self.cases.iter_mut().map(|case| &mut case.1);
        for other in others.chain(&mut self.full) {
            other.0.retain(|old| !layer.replaces(old.key));
        }
        mistakes.or(())
    }

    /// Every combination, the last list changing fastest. Each is checked for contradictions.
    pub fn points(&self) -> Result<Vec<Point>, Mistakes> {
        let mut layers = Vec::new();
        for (name, case) in &self.cases {
            let mut layer = self.base.clone();
            layer.overlay(case);
            layers.push((Some(name), layer));
        }
        if layers.is_empty() {
            layers.push((None, self.base.clone()));
        }
        let sizes = layers.iter().map(|(_, layer)| layer.combinations());
        if sizes.fold(0, usize::saturating_add) > MAX_RUNS {
            let why = format!("the lists span more than {MAX_RUNS} points; shorten a list");
            return Err(Mistakes::one(why));
        }
        let mut swept = Vec::new();
        for assignment in layers.iter().flat_map(|(_, layer)| &layer.0) {
            if assignment.values.len() > 1 && !swept.contains(&assignment.key) {
                swept.push(assignment.key);
            }
        }
        let (mut points, mut mistakes) = (Vec::new(), Mistakes::default());
        for (case, layer) in layers {
            for index in 0..layer.combinations() {
                match layer.point(index, case, &swept) {
                    Ok(point) => points.push(point),
                    Err(mistake) => mistakes.add(mistake),
                }
            }
        }
        mistakes.or(points)
    }
}

impl Point {
    /// The one point that `flags` describe.
    pub fn of<'a>(flags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, Mistakes> {
        let mut scenario = Scenario::default();
        scenario.apply_flags(flags)?;
        let [point] = <[Self; 1]>::try_from(scenario.points()?)
            .map_err(|_| Mistakes::one("give one value for each setting, not a list".into()))?;
        Ok(point)
    }
}

/// The items of a flag's value.
fn split(key: &str, text: &str) -> Result<Vec<String>, String> {
    if parameters::names_file(key, text) {
        return Ok(vec![file::resolve(".".as_ref(), text)]);
    }
    let items: Vec<_> = text.split(',').map(|item| item.trim().to_owned()).collect();
    let is_thousands = |item: &String| {
        item.starts_with('0') && item.bytes().take_while(u8::is_ascii_digit).count() == 3
    };
    if items[1..].iter().any(is_thousands) {
        return Err(format!(
            "a comma makes a list, so write {text:?} without thousands separators"
        ));
    }
    Ok(items)
}

impl Layer {
    fn point(
        &self,
        index: usize,
        case: Option<&String>,
        swept: &[&'static str],
    ) -> Result<Point, String> {
        let (mut setup, mut stride) = (Setup::default(), self.combinations());
        let mut typed = Vec::new();
        for assignment @ Assignment { key, values, .. } in &self.0 {
            stride /= values.len();
            let value = &values[index / stride % values.len()];
            let set = setup.set(key, value);
            set.map_err(|why| assignment.origin.mistake(key, why))?;
            typed.push((*key, Some(value.clone())));
        }
        setup.check().map_err(|conflict| {
            let blamed = self.0.iter().find(|a| a.key == conflict.parameter);
            let origin = blamed.map_or(&Origin::Flag, |assignment| &assignment.origin);
            origin.mistake(conflict.parameter, conflict.message)
        })?;
        // One case may sweep a key that another leaves at its default.
        typed.extend(setup.values());
        let label = |&key: &&'static str| {
            let found = typed.iter().find(|(name, _)| *name == key);
            let value = found.and_then(|(_, value)| value.clone());
            (key, value.unwrap_or_else(|| "none".to_owned()))
        };
        let case = case.map(|name| ("case", name.clone()));
        let labels = case.into_iter().chain(swept.iter().map(label)).collect();
        Ok(Point { labels, setup })
    }
}

#[cfg(test)]
mod tests;
