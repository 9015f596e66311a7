//! Units, limits and small tools that every stage uses.

pub(crate) mod byte_time;
pub(crate) mod coverage;
pub(crate) mod endpoint;
pub(crate) mod limits;
pub(crate) mod loss;
pub(crate) mod offset;
pub(crate) mod reader;
pub(crate) mod recent;
pub(crate) mod secret_store;
pub(crate) mod secrets;
pub(crate) mod stream;
pub(crate) mod thresholds;
pub(crate) mod time;
pub mod units;
