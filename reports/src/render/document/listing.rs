//! The page's table of handshakes: its data, and the script that sorts, filters and opens it.

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use serde::Serialize;
use tlsprof_dissect::{Cause, Key};

use crate::render::palette::{Styled, css};
use crate::render::text::name_parts;
use crate::render::waterfall;

/// With the charts and the rest, a page stays under 5 MB.
const BUDGET_BYTES: usize = 3_000_000;

/// Each handshake's number, and its JSON.
pub(crate) struct Listing(BTreeMap<u64, String>);

impl Listing {
    /// Takes numbered rows until the budget is spent.
    pub(crate) fn new(rows: impl Iterator<Item = (u64, impl Serialize)>) -> Self {
        let mut spent = 0;
        let rows = rows.map(|(number, row)| (number, script_json(&row)));
        let kept = rows.take_while(|(_, row)| {
            spent += row.len();
            spent <= BUDGET_BYTES
        });
        Self(kept.collect())
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub(super) fn render(&self) -> Markup {
        let causes = Cause::ALL.iter().map(|c| (c.label(), css(c.colour())));
        let causes = script_json(&causes.collect_vec());
        let rows = self.0.values().join(",\n");
        html! {
            (PreEscaped(include_str!("listing.html").replace("{key}", waterfall::KEY)))
            script type="application/json" id="listing-data" {
                (PreEscaped(format!("{{\"causes\":{causes},\"rows\":[\n{rows}]}}")))
            }
            script { (PreEscaped(include_str!("listing.js"))) }
        }
    }
}

/// No `<` may stand in a script element, or a server name could close the element.
fn script_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("a row has no map keys but strings");
    json.replace('<', "\\u003c")
}

/// Text whose opening `Handshake 7` or `no. 7` is a link, if the page holds that handshake.
pub(super) fn citing(text: &str, listing: Option<&Listing>) -> Markup {
    let (head, rest) = text.split_at(text.find(':').unwrap_or(text.len()));
    let number = (head.strip_prefix("Handshake ")).or(head.strip_prefix("no. "));
    let number = number.and_then(|number| number.parse().ok());
    match number.filter(|number| listing.is_some_and(|listing| listing.0.contains_key(number))) {
        Some(number) => html! { a href={ "#handshake-" (number) } { (head) } (breakable(rest)) },
        None => breakable(text),
    }
}

/// Text in which a long name may break between its parts, and so need not break inside a word.
pub(super) fn breakable(text: &str) -> Markup {
    /// A shorter word fits any column.
    const LONG_WORD: usize = 16;
    html! {
        @for word in text.split_inclusive(' ') {
            @if word.len() < LONG_WORD {
                (word)
            } @else {
                @for (index, part) in name_parts(word).enumerate() { @if index > 0 { wbr; } (part) }
            }
        }
    }
}
