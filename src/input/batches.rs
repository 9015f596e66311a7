//! The batches that are on their way from a capture to the analyzers, and who does what to them next.
//!
//! A batch is loaded from the file, split into frames by the [`Reader`], decoded, and dealt out by
//! the [`Dealer`]. Loading and decoding happen for several batches at once. Splitting and dealing
//! take one batch at a time, in order. Whichever worker is free does the next step, and that is
//! mostly the one whose cache holds the batch from the step before.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tlsprof_capture::Stretch;

use super::dealer::{Dealer, Reading};
use super::reader::Reader;
use super::work::Work;

/// How many batches one worker may be ahead of another, beyond those that the workers have in hand.
const LEAD: usize = 10;

pub(super) struct Batches<'a> {
    queue: Mutex<Queue<'a>>,
    changed: Condvar,
    workers: usize,
    /// A live source may keep its reader waiting, so no worker reads it: [`Self::read_live`] does.
    pub(super) is_live: bool,
}

struct Queue<'a> {
    /// Consecutive batches. Each is None while a thread works on it.
    slots: VecDeque<Option<Slot>>,
    /// The numbers of the batch in the first slot, and of the next to be split and to be dealt.
    oldest: u64,
    to_split: u64,
    to_deal: u64,
    /// Each is None while a thread uses it.
    reader: Option<Box<Reader<'a>>>,
    dealer: Option<Box<Dealer<'a>>>,
    /// Where the bytes of batch `to_split` are.
    stretch: Option<Stretch>,
    /// There is no batch `to_split`.
    has_ended: bool,
    is_abandoned: bool,
    spare: Vec<Work>,
    /// Some thread waits, and whether anything has changed that it has not been told of.
    is_awaited: bool,
    has_news: bool,
    time_in_order: Duration,
}

enum Slot {
    Loaded(Work),
    Split(Work),
    Decoded(Work),
    /// With the number of workers that have yet to finish with it.
    Dealt(Arc<Work>, usize),
}

type Guard<'q, 'a> = MutexGuard<'q, Queue<'a>>;

impl<'a> Batches<'a> {
    pub(super) fn new(reader: Reader<'a>, dealer: Dealer<'a>, workers: usize) -> Self {
        Self {
            is_live: reader.is_live(),
            queue: Mutex::new(Queue {
                slots: VecDeque::new(),
                oldest: 0,
                to_split: 0,
                to_deal: 0,
                reader: Some(Box::new(reader)),
                dealer: Some(Box::new(dealer)),
                stretch: None,
                has_ended: false,
                is_abandoned: false,
                spare: Vec::new(),
                is_awaited: false,
                has_news: false,
                time_in_order: Duration::ZERO,
            }),
            changed: Condvar::new(),
            workers,
        }
    }

    /// Works on the batches until batch `number` has been dealt. None at the end of the capture.
    /// Every worker takes every batch in turn, and hands it to [`Self::release`].
    pub(super) fn take(&self, number: u64) -> Option<Arc<Work>> {
        let mut queue = self.lock();
        while !(queue.is_abandoned || queue.has_ended && number == queue.to_split) {
            queue = if let Some((work, dealer)) = queue.take_to_deal() {
                self.deal(queue, work, dealer)
            } else if let Some((number, work)) = queue.take_to_decode() {
                self.decode(queue, number, work)
            } else if let Some((work, reader)) = queue.take_to_split(!self.is_live) {
                self.split(queue, work, reader)
            } else if let Some(Some(Slot::Dealt(work, _))) = queue.slot(number) {
                let work = work.clone();
                self.unlock(queue);
                return Some(work);
            } else if !self.is_live && self.can_load(&queue) {
                self.load(queue)
            } else {
                self.wait(queue)
            };
        }
        self.unlock(queue);
        None
    }

    pub(super) fn release(&self, number: u64, work: Arc<Work>) {
        drop(work);
        let mut queue = self.lock();
        if let Some(Some(Slot::Dealt(_, unfinished))) = queue.slot(number) {
            *unfinished -= 1;
            // Workers take batches in order, so one that all have finished with is the oldest.
            if *unfinished == 0
                && let Some(Some(Slot::Dealt(work, _))) = queue.slots.pop_front()
            {
                (queue.oldest, queue.has_news) = (queue.oldest + 1, true);
                queue.spare.extend(Arc::into_inner(work));
                self.unlock(queue);
            }
        }
    }

    /// Reads a live source to its end.
    pub(super) fn read_live(&self) {
        let mut queue = self.lock();
        while !(queue.is_abandoned || queue.has_ended) {
            queue = if let Some((work, reader)) = queue.take_to_split(true) {
                self.split(queue, work, reader)
            } else if self.can_load(&queue) {
                self.load(queue)
            } else {
                self.wait(queue)
            };
        }
        self.unlock(queue);
    }

    /// Ends every thread's work, since one of them cannot go on.
    pub(super) fn abandon(&self) {
        let mut queue = self.lock();
        (queue.is_abandoned, queue.has_news) = (true, true);
        self.unlock(queue);
    }

    /// For when the threads have ended. Also returns how long splitting and dealing took.
    pub(super) fn conclude(&self) -> anyhow::Result<(Reading, Duration)> {
        let mut queue = self.lock();
        let steps = queue.reader.take().zip(queue.dealer.take());
        let (reader, dealer) = steps.expect("each step puts back what it took");
        Ok((dealer.conclude(reader.conclude()?), queue.time_in_order))
    }

    fn can_load(&self, queue: &Queue) -> bool {
        let can_read = queue.stretch.is_some() || queue.next_to_load() == queue.to_split;
        can_read && !queue.has_ended && queue.slots.len() < self.workers + LEAD
    }

    /// Begins a batch. Where the file cannot be sought, its bytes are left for the reader to read.
    fn load<'q>(&'q self, mut queue: Guard<'q, 'a>) -> Guard<'q, 'a> {
        let (number, mut work) = (queue.next_to_load(), queue.spare.pop().unwrap_or_default());
        queue.slots.push_back(None);
        if let Some(next) = &queue.stretch {
            let stretch = next.later(number - queue.to_split);
            self.unlock(queue);
            work.batch.load(stretch);
            queue = self.lock();
        }
        queue.put(number, Slot::Loaded(work));
        queue
    }

    fn split<'q>(
        &'q self,
        queue: Guard<'q, 'a>,
        mut work: Work,
        mut reader: Box<Reader<'a>>,
    ) -> Guard<'q, 'a> {
        let (more, mut queue) = self.in_order(queue, || reader.fill(&mut work));
        (queue.stretch, queue.has_ended) = (reader.next_stretch(), !more);
        (queue.reader, queue.has_news) = (Some(reader), true);
        if more {
            let number = queue.to_split;
            queue.put(number, Slot::Split(work));
            queue.to_split += 1;
        }
        queue
    }

    fn decode<'q>(&'q self, queue: Guard<'q, 'a>, number: u64, mut work: Work) -> Guard<'q, 'a> {
        self.unlock(queue);
        work.decode();
        let mut queue = self.lock();
        queue.put(number, Slot::Decoded(work));
        queue
    }

    fn deal<'q>(
        &'q self,
        queue: Guard<'q, 'a>,
        mut work: Work,
        mut dealer: Box<Dealer<'a>>,
    ) -> Guard<'q, 'a> {
        let ((), mut queue) = self.in_order(queue, || dealer.deal(&mut work));
        let number = queue.to_deal;
        queue.put(number, Slot::Dealt(Arc::new(work), self.workers));
        (queue.dealer, queue.to_deal) = (Some(dealer), number + 1);
        queue
    }

    fn in_order<'q, R>(
        &'q self,
        queue: Guard<'q, 'a>,
        step: impl FnOnce() -> R,
    ) -> (R, Guard<'q, 'a>) {
        self.unlock(queue);
        let began = Instant::now();
        let (result, time) = (step(), began.elapsed());
        let mut queue = self.lock();
        queue.time_in_order += time;
        (result, queue)
    }

    fn lock(&self) -> Guard<'_, 'a> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A thread picks its own next step first, and only then tells the others what is left.
    fn unlock(&self, mut queue: Guard) {
        let must_tell = queue.take_news();
        drop(queue);
        if must_tell {
            self.changed.notify_all();
        }
    }

    fn wait<'q>(&'q self, mut queue: Guard<'q, 'a>) -> Guard<'q, 'a> {
        if queue.take_news() {
            self.changed.notify_all();
        }
        queue.is_awaited = true;
        let woken = self.changed.wait(queue);
        woken.unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Queue<'a> {
    /// Whether the waiting threads are to be woken.
    fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news) && std::mem::take(&mut self.is_awaited)
    }

    fn next_to_load(&self) -> u64 {
        self.oldest + self.slots.len() as u64
    }

    fn slot(&mut self, number: u64) -> Option<&mut Option<Slot>> {
        self.slots.get_mut((number - self.oldest) as usize)
    }

    fn put(&mut self, number: u64, slot: Slot) {
        self.slots[(number - self.oldest) as usize] = Some(slot);
        self.has_news = true;
    }

    fn take_to_split(&mut self, may_read: bool) -> Option<(Work, Box<Reader<'a>>)> {
        match self.slot(self.to_split)?.take_if(|_| may_read)? {
            Slot::Loaded(work) => Some((work, self.reader.take()?)),
            _ => None,
        }
    }

    fn take_to_decode(&mut self) -> Option<(u64, Work)> {
        let is_split = |slot: &mut Slot| matches!(slot, Slot::Split(_));
        let mut slots = (self.oldest..).zip(&mut self.slots);
        slots.find_map(|(number, slot)| match slot.take_if(is_split)? {
            Slot::Split(work) => Some((number, work)),
            _ => None,
        })
    }

    /// Whether earlier frames get a batch's secrets must not depend on the threads' timing, so such
    /// a batch waits until the workers have finished with all before it.
    fn take_to_deal(&mut self) -> Option<(Work, Box<Dealer<'a>>)> {
        let is_oldest = self.to_deal == self.oldest;
        let is_due = |slot: &mut Slot| matches!(slot, Slot::Decoded(work) if is_oldest || !work.has_new_secrets);
        match self.slot(self.to_deal)?.take_if(is_due)? {
            Slot::Decoded(work) => Some((work, self.dealer.take()?)),
            _ => None,
        }
    }
}
