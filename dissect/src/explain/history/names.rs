//! The names that one client asked one server for, and what became of those hellos.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::base::limits::NAMES_ON_PATH;

/// Hellos of one client differ by this much for their names and tickets. A judgement.
const LIKE_BYTES: u32 = 64;

/// A handshake's first ClientHello.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hello {
    /// A hash of the server name.
    pub(crate) name: Option<u64>,
    pub(crate) bytes: u32,
    /// It took more than one packet.
    pub(crate) is_split: bool,
    pub(crate) frame: u64,
    pub(crate) fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// In TLS, if only by an alert.
    Answered,
    /// Silence, a reset or a close came in place of an answer.
    Stopped,
    Unknown,
}

#[derive(Debug, Default)]
pub(crate) struct Names(SmallVec<[Asked; 1]>);

#[derive(Debug)]
struct Asked {
    name: Option<u64>,
    stopped: u32,
    answered: u32,
    largest_answered: Option<Hello>,
}

/// A name that never gets through, while others do.
#[derive(Clone, Copy)]
pub(crate) struct Contrast {
    pub(crate) stopped: u32,
    pub(crate) passed: u32,
    /// One of the hellos that passed.
    pub(crate) frame: u64,
}

/// Names are equal whatever their case.
pub(crate) fn hash_name(name: &str) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    name.bytes()
        .for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
    hasher.finish()
}

impl Names {
    pub(super) fn add(&mut self, hello: Hello) {
        if self.0.len() < NAMES_ON_PATH && self.0.iter().all(|asked| asked.name != hello.name) {
            self.0.push(Asked {
                name: hello.name,
                stopped: 0,
                answered: 0,
                largest_answered: None,
            });
        }
        let Some(asked) = self.0.iter_mut().find(|asked| asked.name == hello.name) else {
            return;
        };
        match hello.fate {
            Fate::Answered => {
                asked.answered = asked.answered.saturating_add(1);
                if asked
                    .largest_answered
                    .is_none_or(|largest| largest.bytes < hello.bytes)
                {
                    asked.largest_answered = Some(hello);
                }
            }
            Fate::Stopped => asked.stopped = asked.stopped.saturating_add(1),
            Fate::Unknown => {}
        }
    }

    /// None unless this hello's name was never answered, and a hello as large with another name was.
    pub(crate) fn contrast(&self, hello: &Hello) -> Option<Contrast> {
        let own = self
            .0
            .iter()
            .find(|asked| asked.name == hello.name && asked.answered == 0)?;
        let is_like = |other: &Hello| {
            other.bytes + LIKE_BYTES >= hello.bytes && (other.is_split || !hello.is_split)
        };
        let like = self.0.iter().filter_map(|asked| {
            Some((
                asked.answered,
                asked.largest_answered.filter(is_like)?.frame,
            ))
        });
        let (passed, frame) =
            like.reduce(|(sum, frame), (count, _)| (sum.saturating_add(count), frame))?;
        Some(Contrast {
            stopped: own.stopped,
            passed,
            frame,
        })
    }
}
