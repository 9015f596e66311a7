//! What people and programs see: formats, gates, comparisons, the page and the manual.

mod analyze;
#[cfg(unix)]
mod answers;
#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod chromium;
mod compare;
#[cfg(unix)]
mod incident;
mod known;
#[cfg(unix)]
mod listing;
#[cfg(unix)]
mod manual;
mod output;
mod readiness;
#[cfg(unix)]
mod safety;
mod schema;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
mod whatif;
