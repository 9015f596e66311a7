//! A capture written again as pcapng, with comments on its frames and without its secrets.

use std::collections::HashMap;
use std::io::{self, Write};

use tlsprof_dissect::LinkType;

use crate::batch::Batch;
use crate::details::{COMMENT, Details, InterfaceLabel, PcapngOption};
use crate::writer::PcapngWriter;

/// Starts each comment that is added, so that a later copy can replace them.
const MARK: &str = "tlsprof: ";
/// Past this, interfaces are told apart by their link type alone.
const MOST_INTERFACES: usize = 65_536;

/// `W` should be buffered.
#[derive(Debug)]
pub struct CommentedCopy<W> {
    writer: PcapngWriter<W>,
    interfaces: HashMap<(u16, InterfaceLabel), u32>,
    /// A comment was left out because it held key log lines.
    pub dropped_secrets: bool,
}

impl<W: Write> CommentedCopy<W> {
    /// `remarks` become the comments on the file as a whole.
    pub fn new(out: W, remarks: &[String]) -> io::Result<Self> {
        let remarks: Vec<_> = remarks.iter().map(|text| marked(text)).collect();
        Ok(Self {
            writer: PcapngWriter::section(out, &remarks)?,
            interfaces: HashMap::new(),
            dropped_secrets: false,
        })
    }

    /// Adds a batch's frame. Its interface and its own options are copied if the batch has details.
    pub fn frame(&mut self, batch: &Batch, index: usize, comments: &[String]) -> io::Result<()> {
        let frame = batch.frame(index);
        let Details {
            interface,
            mut options,
        } = batch.details.get(index).cloned().unwrap_or_default();
        options.retain(|(code, value)| {
            let is_secret = *code == COMMENT && holds_secrets(value);
            let is_ours = *code == COMMENT && value.starts_with(MARK.as_bytes());
            self.dropped_secrets |= is_secret && !is_ours;
            !is_secret && !is_ours
        });
        options.extend(comments.iter().map(|text| marked(text)));
        let interface = self.interface(frame.link, interface)?;
        self.writer.packet(interface, &frame, &options)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    fn interface(&mut self, link: LinkType, label: InterfaceLabel) -> io::Result<u32> {
        let (mut key, count) = ((link.0, label), self.interfaces.len());
        if count >= MOST_INTERFACES && !self.interfaces.contains_key(&key) {
            key.1 = InterfaceLabel::default();
        }
        if let Some(&known) = self.interfaces.get(&key) {
            return Ok(known);
        }
        self.writer.interface(link, &key.1.options)?;
        self.interfaces.insert(key, count as u32);
        Ok(count as u32)
    }
}

fn marked(text: &str) -> PcapngOption {
    (COMMENT, format!("{MARK}{text}").into_bytes())
}

/// Before pcapng had a block for secrets, key log lines were put into comments.
fn holds_secrets(comment: &[u8]) -> bool {
    let has = |label: &str| memchr::memmem::find(comment, label.as_bytes()).is_some();
    has("_SECRET") || has("CLIENT_RANDOM")
}
