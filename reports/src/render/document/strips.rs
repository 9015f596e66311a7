//! Rows of coloured patches over one time axis. Each patch leads to its handshakes.

use maud::{Markup, html};

use super::listing::breakable;
use super::table::Shade;
use crate::render::text::printable;

pub(crate) struct Strips {
    pub(crate) title: String,
    /// The times at the axis's start, middle and end.
    pub(crate) ticks: [String; 3],
    pub(crate) rows: Vec<Strip>,
}

pub(crate) struct Strip {
    pub(crate) label: String,
    /// As the table of handshakes knows it. Empty for all handshakes.
    pub(crate) place: String,
    /// One for each bin, and None where no handshake began.
    pub(crate) patches: Vec<Option<Patch>>,
}

pub(crate) struct Patch {
    /// When the bin begins, and what happened in it.
    pub(crate) words: String,
    pub(crate) shade: Option<Shade>,
    /// It is hatched, so that failures do not differ from slowness by colour alone.
    pub(crate) is_failing: bool,
}

impl Strips {
    pub(super) fn render(&self) -> Markup {
        html! {
            div.strips role="group" aria-label=(self.title) {
                h3 { (self.title) }
                @for row in &self.rows {
                    div.strip data-place=(printable(&row.place)) {
                        a href="#chosen" { (breakable(&printable(&row.label))) }
                        div.patches { @for (bin, patch) in row.patches.iter().enumerate() {
                            @match patch {
                                Some(patch) => a.failing[patch.is_failing] href="#chosen" tabindex="-1" data-bin=(bin)
                                    title=(patch.words) style=[patch.shade.map(Shade::style)] {},
                                None => span {},
                            }
                        } }
                    }
                }
                div.strip { span {} div.ticks { @for tick in &self.ticks { span { (tick) } } } }
            }
        }
    }
}
