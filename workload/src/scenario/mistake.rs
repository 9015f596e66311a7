//! What is wrong with a scenario, and where the mistake was written.

use std::fmt::Display;

/// Every mistake that was found, one on each line.
#[derive(Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Mistakes(Vec<String>);

impl Mistakes {
    pub(super) fn one(mistake: String) -> Self {
        Self(vec![mistake])
    }

    /// The points of a sweep often share a mistake, which is reported once.
    pub(super) fn add(&mut self, mistake: String) {
        if !self.0.contains(&mistake) {
            self.0.push(mistake);
        }
    }

    pub(super) fn or<T>(self, value: T) -> Result<T, Self> {
        self.0.is_empty().then_some(value).ok_or(self)
    }
}

/// Where a key got its value.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    Flag,
    File { name: String, line: usize },
}

impl Origin {
    pub(super) fn mistake(&self, key: &str, why: impl Display) -> String {
        match self {
            Self::Flag => format!("--{key}: {why}"),
            Self::File { name, line } => format!("{name}, line {line}: {key}: {why}"),
        }
    }
}
