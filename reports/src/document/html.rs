//! Blocks as one page that needs no network, which also names its charts' files.

use std::fmt::{self, Display, Write};
use std::path::Path;

use super::{Block, Document, Listing, html_table};
use crate::Chart;

const STYLE: &str = include_str!("page.css");
/// Nothing may be fetched, even if some text were to get through as markup.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const CHART_MARK: &str = "<figure data-chart=\"";

/// The page. `svgs` are those of the document's charts, in order, each wide and narrow.
pub(super) fn render(document: &Document, svgs: &[[String; 2]]) -> Result<String, fmt::Error> {
    let listing = document.blocks.iter().find_map(|block| match block {
        Block::Listing(listing) => Some(listing),
        _ => None,
    });
    let mut page = Page {
        listing,
        svgs,
        ..Page::default()
    };
    document
        .blocks
        .iter()
        .try_for_each(|block| page.block(block))?;
    Ok(page.finish(&document.title))
}

/// The names of the charts that a page shows, if it is one of ours, whole or cut.
pub(super) fn charts_of(page: &str) -> Option<impl Iterator<Item = &str>> {
    let start = start();
    let is_ours = page.starts_with(&start) || start.starts_with(page);
    let marked = page.split(CHART_MARK).skip(1);
    let names = marked.filter_map(|rest| Some(rest.split_once('"')?.0));
    is_ours
        .then(|| names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')))
}

pub(super) fn is_whole(page: &str) -> bool {
    page.trim_end().ends_with("</html>")
}

/// Every release starts its pages so, which is how it knows them again.
fn start() -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n"
    )
}

#[derive(Default)]
struct Page<'a> {
    listing: Option<&'a Listing>,
    /// Of the charts that are still to come.
    svgs: &'a [[String; 2]],
    body: String,
    /// Where the table of contents goes: before the first heading.
    contents_at: Option<usize>,
    contents: String,
    sections: usize,
}

impl Page<'_> {
    fn block(&mut self, block: &Block) -> fmt::Result {
        let (out, listing) = (&mut self.body, self.listing);
        match block {
            Block::Answer(text) => writeln!(out, "<p class=\"answer\">{}</p>", Text(text)),
            Block::Trouble(text) => writeln!(
                out,
                "<p class=\"answer trouble\">{}</p>",
                Citing(text, listing)
            ),
            Block::Heading(text) => self.heading(text),
            Block::EndOfSections => Ok(()),
            Block::Paragraph(text) => writeln!(out, "<p>{}</p>", Text(text)),
            Block::Note(text) => writeln!(out, "<p class=\"note\">{}</p>", Text(text)),
            Block::Item { head, lines } if lines.is_empty() => {
                writeln!(out, "<p class=\"item\">{}</p>", Text(head))
            }
            Block::Item { head, lines } => {
                write!(out, "<div class=\"item\"><h3>{}</h3>", Text(head))?;
                lines
                    .iter()
                    .try_for_each(|line| write!(out, "<p>{}</p>", Citing(line, listing)))?;
                writeln!(out, "</div>")
            }
            Block::Facts(facts) => self.terms("facts", facts),
            Block::Figures(figures) => self.terms("figures", figures),
            Block::Table(table) => html_table::write(out, table, listing),
            Block::Link { text, path } => writeln!(
                out,
                "<p class=\"link\"><a href=\"{}\">{}</a></p>",
                url(path),
                Text(text)
            ),
            Block::Chart(chart) => self.chart(chart),
            Block::Listing(listing) => listing.write(out),
        }
    }

    fn heading(&mut self, text: &str) -> fmt::Result {
        self.contents_at.get_or_insert(self.body.len());
        self.sections += 1;
        write!(
            self.contents,
            "<a href=\"#section-{}\">{}</a>",
            self.sections,
            Text(text)
        )?;
        writeln!(
            self.body,
            "<h2 id=\"section-{}\">{}</h2>",
            self.sections,
            Text(text)
        )
    }

    fn chart(&mut self, chart: &Chart) -> fmt::Result {
        let (name, title) = (&chart.name, Text(&chart.title));
        let [wide, narrow] = self.svgs.split_off_first().ok_or(fmt::Error)?;
        let figure = format!(
            "{CHART_MARK}{name}\"><div role=\"img\" aria-label=\"{title}\">\
             <div class=\"wide\">{wide}</div><div class=\"narrow\">{narrow}</div></div>\
             <figcaption>charts/{name}.svg, .png and .csv</figcaption></figure>",
        );
        match chart.is_folded {
            true => writeln!(
                self.body,
                "<details><summary>{title}</summary>{figure}</details>"
            ),
            false => writeln!(self.body, "{figure}"),
        }
    }

    fn terms(&mut self, class: &str, terms: &[(String, String)]) -> fmt::Result {
        write!(self.body, "<dl class=\"{class}\">")?;
        for (label, value) in terms {
            write!(
                self.body,
                "<div><dt>{}</dt><dd>{}</dd></div>",
                Text(label),
                Text(value)
            )?;
        }
        writeln!(self.body, "</dl>")
    }

    fn finish(mut self, title: &str) -> String {
        if let Some(at) = self.contents_at.filter(|_| self.sections > 2) {
            self.body.insert_str(
                at,
                &format!("<nav aria-label=\"Sections\">{}</nav>\n", self.contents),
            );
        }
        format!(
            "{}<link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n\
             <style>\n{STYLE}</style>\n</head>\n\
             <body>\n<main>\n<h1>{title}</h1>\n{}</main>\n\
             <footer>tlsprof {}</footer>\n</body>\n</html>\n",
            start(),
            self.body,
            env!("CARGO_PKG_VERSION"),
            title = Text(title),
        )
    }
}

pub(super) fn url(path: &Path) -> String {
    let encode = |byte: u8| match byte {
        b'\\' => "/".into(),
        _ if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    path.to_string_lossy().bytes().map(encode).collect()
}

/// Text whose opening `Handshake 7` or `no. 7` is a link, if the page holds that handshake.
pub(super) struct Citing<'a>(pub(super) &'a str, pub(super) Option<&'a Listing>);

impl Display for Citing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, rest) = self.0.split_at(self.0.find(':').unwrap_or(self.0.len()));
        let number = head
            .strip_prefix("Handshake ")
            .or(head.strip_prefix("no. "));
        let number = number.and_then(|number| number.parse().ok());
        match number.filter(|&number| self.1.is_some_and(|listing| listing.holds(number))) {
            Some(number) => write!(
                f,
                "<a href=\"#handshake-{number}\">{}</a>{}",
                Text(head),
                Text(rest)
            ),
            None => Text(self.0).fmt(f),
        }
    }
}

/// Text that stays text, between tags and in an attribute.
pub(super) struct Text<'a>(pub(super) &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            _ => f.write_char(c),
        })
    }
}
