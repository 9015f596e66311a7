//! What people and programs see: formats, gates, comparisons, the page and the manual.

mod analyze;
#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod chromium;
mod compare;
#[cfg(unix)]
mod manual;
mod output;
mod schema;
mod support;
mod sweep;
mod whatif;
