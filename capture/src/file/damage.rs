//! The stretches of a file in which no record could be read.

#[derive(Default)]
pub(super) struct Damage {
    /// The stretch whose end is still being sought.
    open: Option<Stretch>,
    first_closed: Option<Stretch>,
    closed_bytes: u64,
}

#[derive(Clone, Copy)]
struct Stretch {
    offset: u64,
    frames_before: u64,
    /// It began with a record that runs past the end of the file.
    is_cut: bool,
}

impl Damage {
    /// Whether the search for the next sound record is on.
    pub(super) fn is_lost(&self) -> bool {
        self.open.is_some()
    }

    /// Whether the file simply ends inside a record.
    pub(super) fn is_cut(&self) -> bool {
        self.open.is_some_and(|stretch| stretch.is_cut)
    }

    /// No record starts at `offset`.
    pub(super) fn lose(&mut self, offset: u64, frames_before: u64, is_cut: bool) {
        self.open.get_or_insert(Stretch {
            offset,
            frames_before,
            is_cut,
        });
    }

    /// A record starts at `offset`.
    #[inline]
    pub(super) fn found(&mut self, offset: u64) {
        if let Some(stretch) = self.open.take() {
            self.first_closed.get_or_insert(stretch);
            self.closed_bytes += offset - stretch.offset;
        }
    }

    /// What was lost before offset `end`, apart from a cut last record.
    pub(super) fn warning(&self, end: u64) -> Option<String> {
        let open = self.open.filter(|stretch| !stretch.is_cut);
        let Stretch {
            offset,
            frames_before,
            ..
        } = self.first_closed.or(open)?;
        let bytes = self.closed_bytes + open.map_or(0, |stretch| end - stretch.offset);
        Some(format!(
            "is damaged at byte {offset}, after {frames_before} packets. {bytes} unreadable bytes \
             were skipped; later frame numbers may differ from Wireshark's"
        ))
    }
}
