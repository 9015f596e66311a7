//! A probe's outcome, in words.

mod attempt;
mod explanation;
mod remedy;
mod story;

pub(super) use attempt::{ending, shape, stage};
pub(super) use story::{Story, kem};
