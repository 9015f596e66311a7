//! `--annotate`: the capture again, with the analysis as comments on its frames.
//!
//! A handshake's result is known only after its frames have passed, so they are read twice. In
//! between, the comments are sorted by frame, on disk once they outgrow a small buffer.

use std::borrow::Cow;
use std::convert::Infallible;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use grenad::{MergeFunction, Sorter};
use tlsprof_capture::{Batch, CommentedCopy, Source};
use tlsprof_dissect::units::format_count;
use tlsprof_dissect::{Handshake, Provenance};
use tlsprof_reports::handshake::comments;
use tlsprof_reports::text::{plural, printable};

use crate::input::Replay;
use crate::output::draft::{Access, resolve};
use crate::output::{self, Claims, ResultFile};

const HELD_BYTES: usize = 10 << 20;
/// Each merge writes all comments again, so a long capture should seldom need one.
const MOST_SORTED_RUNS: usize = 200;
const CANNOT_SORT: &str = "cannot keep the comments in a temporary file";

pub(super) struct Annotation {
    path: PathBuf,
    file: ResultFile,
    /// Lines of text under big-endian frame numbers, which sort as bytes.
    comments: Sorter<JoinLines>,
}

struct JoinLines;

impl MergeFunction for JoinLines {
    type Error = Infallible;

    fn merge<'a>(&self, _: &[u8], values: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(values.join(&b'\n').into())
    }
}

impl Annotation {
    /// Call this before long work, so that a refusal comes at once.
    pub(super) fn create(path: &Path, force: bool, claims: &mut Claims) -> anyhow::Result<Self> {
        ensure!(
            path != Path::new("-"),
            "--annotate needs a file: standard output carries the results"
        );
        claims.write(path)?;
        let mut sorter = Sorter::builder(JoinLines);
        sorter
            .dump_threshold(HELD_BYTES)
            .allow_realloc(false)
            .max_nb_chunks(MOST_SORTED_RUNS);
        Ok(Self {
            path: path.to_owned(),
            file: ResultFile::create(path, force, Access::Usual)?,
            comments: sorter.build(),
        })
    }

    pub(super) fn folder(&self) -> PathBuf {
        resolve(&self.path).with_file_name("")
    }

    pub(super) fn add(
        &mut self,
        number: u64,
        handshake: &Handshake,
        hello_frame: u64,
    ) -> anyhow::Result<()> {
        let mut comments = comments(number, handshake, hello_frame).into_iter();
        comments
            .try_for_each(|(frame, text)| self.comments.insert(frame.to_be_bytes(), text))
            .context(CANNOT_SORT)
    }

    pub(super) fn write(self, replay: Replay, provenance: &Provenance) -> anyhow::Result<()> {
        let name = self.path.display();
        let cannot_write = || format!("cannot write {name}");
        let mut sorted = (self.comments.into_stream_merger_iter()).context(CANNOT_SORT)?;
        let mut next_comments = || -> anyhow::Result<_> {
            let Some((frame, lines)) = sorted.next().context(CANNOT_SORT)? else {
                return Ok(None);
            };
            let lines = Vec::from_iter(str::from_utf8(lines)?.lines().map(str::to_owned));
            Ok(Some((u64::from_be_bytes(frame.try_into()?), lines)))
        };
        let warnings = provenance.warnings.iter();
        let remarks: Vec<_> = warnings.map(|text| printable(text).into_owned()).collect();
        let out = BufWriter::with_capacity(1 << 18, self.file.handle()?);
        let mut copy = CommentedCopy::new(out, &remarks).with_context(cannot_write)?;

        let (mut source, mut batch) = (replay.open()?, Batch::default());
        let (mut due, mut frames, mut commented) = (next_comments()?, 0, 0);
        while frames < provenance.frames && source.fill(&mut batch)? {
            for index in 0..(batch.len() as u64).min(provenance.frames - frames) {
                frames += 1;
                let own = due.take_if(|(frame, _)| *frame == frames);
                if own.is_some() {
                    (due, commented) = (next_comments()?, commented + 1);
                }
                let comments = own.map(|(_, comments)| comments).unwrap_or_default();
                copy.frame(&batch, index as usize, &comments)
                    .with_context(cannot_write)?;
            }
        }
        ensure!(
            frames == provenance.frames,
            "cannot write {name}: the capture has changed since it was analyzed"
        );
        copy.flush().with_context(cannot_write)?;
        self.file.finish().with_context(cannot_write)?;
        output::note(format_args!(
            "Wrote {} to {name}, with comments on {}",
            plural(frames, "packet"),
            format_count(commented)
        ));
        if provenance.embedded_secrets || copy.dropped_secrets {
            output::note(format_args!(
                "The TLS secrets that the input embeds were left out of {name}. \
                 Keep the input or a key log to decrypt the handshakes"
            ));
        }
        Ok(())
    }
}
