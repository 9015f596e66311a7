//! The results of `tlsprof probe`. `docs/schema/probe.schema.json` documents each field.

mod endpoint;
mod fleet;
mod single;

pub use endpoint::{Attempt, AttemptWords, Endpoint, Facts, Groups, Words};
pub use fleet::Fleet;
pub use single::Single;
