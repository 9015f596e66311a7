//! What is wrong with a scenario, and where it was written.

use std::fmt::{self, Display};

/// Every mistake that was found, one on each line.
#[derive(Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Mistakes(Vec<Mistake>);

impl Mistakes {
    /// The points of a sweep often share a mistake, which is told once.
    pub(super) fn add(&mut self, mistake: Mistake) {
        if !self.0.contains(&mistake) {
            self.0.push(mistake);
        }
    }

    pub(super) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }
}

impl From<Mistake> for Mistakes {
    fn from(mistake: Mistake) -> Self {
        Self(vec![mistake])
    }
}

impl Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(|mistake| mistake.0.as_str()).collect();
        f.write_str(&lines.join("\n"))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Mistake(pub(super) String);

/// Where a key got its value.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    Flag,
    File { name: String, line: usize },
}

impl Origin {
    pub(super) fn mistake(&self, key: &str, why: impl Display) -> Mistake {
        Mistake(match self {
            Self::Flag => format!("--{key}: {why}"),
            Self::File { name, line } => format!("{name}, line {line}: {key}: {why}"),
        })
    }
}
