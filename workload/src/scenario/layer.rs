//! Keys with their values, as one table of a scenario or the flags give them.

use super::mistake::Origin;
use super::parameters;
use super::setup::Setup;

#[derive(Clone, Debug, Default)]
pub(super) struct Layer(pub(super) Vec<Assignment>);

impl Layer {
    pub(super) fn get(&self, key: &str) -> Option<&Assignment> {
        self.0.iter().find(|own| own.key == key)
    }

    pub(super) fn overlay(&mut self, over: &Self) {
        self.0.retain(|old| !over.replaces(old.key));
        self.0.extend_from_slice(&over.0);
    }

    /// A count of handshakes and a duration are two ways to say how long, so each replaces both.
    pub(super) fn replaces(&self, key: &str) -> bool {
        let is_length = |key| matches!(key, "handshakes" | "duration");
        let replaces = |new: &Assignment| new.key == key || is_length(new.key) && is_length(key);
        self.0.iter().any(replaces)
    }

    pub(super) fn combinations(&self) -> usize {
        let lengths = self.0.iter().map(|assignment| assignment.values.len());
        lengths.fold(1, usize::saturating_mul)
    }
}

/// A known key, and values that it accepts.
#[derive(Clone, Debug)]
pub(super) struct Assignment {
    pub(super) key: &'static str,
    pub(super) values: Vec<String>,
    pub(super) origin: Origin,
}

impl Assignment {
    pub(super) fn new(
        typed_key: &str,
        values: Vec<String>,
        origin: Origin,
    ) -> Result<Self, String> {
        let checked = parameters::known_key(typed_key).and_then(|key| {
            if values.is_empty() {
                return Err("the list is empty".to_owned());
            }
            let mut trial = Setup::default();
            values.iter().try_for_each(|value| trial.set(key, value))?;
            Ok(key)
        });
        let key = checked.map_err(|why| origin.mistake(typed_key, why))?;
        Ok(Self {
            key,
            values,
            origin,
        })
    }
}
