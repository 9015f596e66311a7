//! Blocks as one page that needs no network, and that names its charts' files.

use maud::{Markup, PreEscaped, html};

use super::listing::{Listing, breakable, citing};
use super::{Block, Document, filled, html_table};
use crate::render::chart::{Chart, Rendered};

/// Every release starts its pages so, which is how tlsprof recognises them. The policy lets nothing
/// be fetched, even if some text were to get through as markup.
const START: &str = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
"#;

/// `pictures` are those of the document's charts, in order.
pub(crate) fn render(document: &Document, pictures: &[Rendered]) -> String {
    let listing = document.blocks.iter().find_map(|block| match block {
        Block::Listing(listing) => Some(listing),
        _ => None,
    });
    let blocks = filled(document.blocks.iter());
    let headings = Vec::from_iter(blocks.iter().filter_map(|block| match block {
        Block::Heading(text) => Some(text),
        _ => None,
    }));
    let contents = html! {
        nav aria-label="Sections" {
            @for (number, text) in (1..).zip(&headings) {
                a href={ "#section-" (number) } { (breakable(text)) }
            }
        }
    };
    let mut pictures = pictures.iter();
    let mut section = 0;
    let blocks = blocks.iter().map(|block| match block {
        Block::Answer(text) => html! { p.answer { (breakable(text)) } },
        Block::Trouble(text) => html! { p.answer.trouble { (citing(text, listing)) } },
        Block::Heading(text) => {
            section += 1;
            html! {
                @if section == 1 && headings.len() > 2 { (contents) }
                h2 id={ "section-" (section) } { (breakable(text)) }
            }
        }
        Block::EndOfSections => html! {},
        Block::Paragraph(text) => html! { p { (text) } },
        Block::Note(text) => html! { p.note { (text) } },
        Block::Item(head, lines) => item(head, lines, listing),
        Block::Facts(facts) => terms("facts", facts),
        Block::Figures(figures) => terms("figures", figures),
        Block::Table(table) => folded(table.folded_as, html_table::render(table, listing)),
        Block::Link(text, path) => html! { p.link { a href=(html_table::url(path)) { (text) } } },
        Block::Chart(chart) => figure(chart, pictures.next().expect("each chart has a picture")),
        Block::Strips(strips) => strips.render(),
        Block::Listing(listing) => listing.render(),
    });
    let page = html! {
        link rel="icon" href="data:,";
        title { (document.title) }
        style { (PreEscaped(include_str!("page.css"))) }
        (PreEscaped("</head>\n"))
        body {
            main {
                h1 { (breakable(&document.title)) }
                @for block in blocks { "\n" (block) }
            }
            footer { "tlsprof " (env!("CARGO_PKG_VERSION")) }
        }
    };
    format!("{START}{}\n</html>\n", page.into_string())
}

/// The names of the charts that a page shows. None unless tlsprof wrote the page, whole or cut short.
pub fn charts_of_page(page: &str) -> Option<impl Iterator<Item = &str>> {
    let is_ours = page.starts_with(START) || START.starts_with(page);
    let marked = page.split("<figure data-chart=\"").skip(1);
    let names = marked.filter_map(|rest| Some(rest.split_once('"')?.0));
    is_ours
        .then(|| names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')))
}

fn item(head: &str, lines: &[String], listing: Option<&Listing>) -> Markup {
    html! {
        @if lines.is_empty() {
            p.item { (breakable(head)) }
        } @else {
            div.item {
                h3 { (head) }
                @for line in lines { p { (citing(line, listing)) } }
            }
        }
    }
}

fn terms(class: &str, terms: &[(String, String)]) -> Markup {
    html! {
        dl class=(class) {
            @for (label, value) in terms { div { dt { (label) } dd { (breakable(value)) } } }
        }
    }
}

fn figure(chart: &Chart, picture: &Rendered) -> Markup {
    let figure = html! {
        figure data-chart=(chart.name) {
            div role="img" aria-label=(chart.title) {
                div.wide { (PreEscaped(&picture.svg)) }
                div.narrow { (PreEscaped(&picture.narrow_svg)) }
            }
            figcaption { "charts/" (chart.name) ".svg, .png and .csv" }
        }
    };
    folded(chart.is_folded.then_some(&chart.title), figure)
}

/// With a summary, the page shows only that until the reader opens it.
fn folded(summary: Option<&str>, content: Markup) -> Markup {
    match summary {
        Some(summary) => html! { details { summary { (summary) } (content) } },
        None => content,
    }
}
