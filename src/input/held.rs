//! Results that wait for later handshakes, and those behind them, so that the order stays.

use std::collections::VecDeque;

use tlsprof_dissect::{Explained, History, Precedent, Timestamp};

/// A handshake is compared with those that end after it, up to so many or until their observations
/// add up to so many bytes. Both depend on the capture alone.
const LATER_HANDSHAKES: usize = 2048;
const LATER_BYTES: usize = 8 << 20;
/// A live analysis waits only this long, by the capture's clock.
const LIVE_WAIT_NANOS: i64 = 1_000_000_000;

/// A handshake's result, prepared unless other handshakes may add to it.
pub(super) enum Pending<T> {
    Prepared(T),
    Open(Box<Explained>),
}

/// An explained handshake on its way out.
pub(super) struct Entry<T> {
    pub(super) result: Pending<T>,
    /// The size of its observation, which its result's follows.
    pub(super) bytes: usize,
}

pub(super) struct Held<'a, T, P> {
    pub(super) history: History,
    /// Each with the live clock's first reading after it came.
    entries: VecDeque<(Entry<T>, Option<Timestamp>)>,
    bytes: usize,
    prepare: &'a P,
}

impl<T> Entry<T> {
    pub(super) fn of(explained: Explained, bytes: usize, prepare: impl Fn(Explained) -> T) -> Self {
        let result = if explained.awaits_comparison() {
            Pending::Open(Box::new(explained))
        } else {
            Pending::Prepared(prepare(explained))
        };
        Self { result, bytes }
    }
}

impl<'a, T, P: Fn(Explained) -> T> Held<'a, T, P> {
    pub(super) fn new(prepare: &'a P) -> Self {
        Self {
            history: History::default(),
            entries: VecDeque::new(),
            bytes: 0,
            prepare,
        }
    }

    /// Takes the next handshake, and hands `each` those that need wait no longer.
    pub(super) fn push(
        &mut self,
        precedent: Precedent,
        entry: Entry<T>,
        each: &mut impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.history.add(precedent);
        self.bytes += entry.bytes;
        self.entries.push_back((entry, None));
        self.release(|_| false, each)
    }

    /// Says that live traffic has reached `now`.
    pub(super) fn tick(
        &mut self,
        now: Timestamp,
        each: &mut impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        for (_, since) in self
            .entries
            .iter_mut()
            .rev()
            .take_while(|(_, since)| since.is_none())
        {
            *since = Some(now);
        }
        self.release(
            |since| since.is_some_and(|since| (now - since).abs() >= LIVE_WAIT_NANOS),
            each,
        )
    }

    pub(super) fn finish(
        mut self,
        each: &mut impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.release(|_| true, each)
    }

    fn release(
        &mut self,
        is_due: impl Fn(Option<Timestamp>) -> bool,
        each: &mut impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        while let Some((first, since)) = self.entries.front() {
            let is_full = self.entries.len() > LATER_HANDSHAKES || self.bytes > LATER_BYTES;
            if matches!(first.result, Pending::Open(_)) && !is_full && !is_due(*since) {
                break;
            }
            let Some((first, _)) = self.entries.pop_front() else {
                break;
            };
            self.bytes -= first.bytes;
            each(match first.result {
                Pending::Prepared(result) => result,
                Pending::Open(mut explained) => {
                    explained.compare(&self.history);
                    (self.prepare)(*explained)
                }
            })?;
        }
        Ok(())
    }
}
