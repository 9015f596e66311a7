//! Turns the threads' batches into each connection's line of spans and its keys.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use tlsprof_dissect::spans::{Line, SAMPLED_VERSION, Span, VERSION};
use tlsprof_dissect::{ClientRandom, Origin, PerSide, Side};

use super::connection::{Accept, Call, Connection, ThreadId};
use super::history::{History, Piece, label_of};
use super::outside::{Seen, Sighting};
use super::recent_calls::RecentCalls;
use super::record::{Ending, Nanos, Record};
use super::split::OwnSplit;

/// Past these limits, the half of the entries that has been inactive for longest is forgotten.
const MAX_THREADS: usize = 16_384;
const MAX_OPEN: usize = 65_536;
/// Of all threads' histories together: 75 MB.
const MAX_SEGMENTS: usize = 1 << 20;

/// A process, and an address or a descriptor in it.
type InProcess = (u32, u64);

#[derive(Default)]
pub struct Collector {
    threads: HashMap<ThreadId, Thread>,
    /// The connections whose first handshake has begun and not ended. A call for any other
    /// connection, such as a key update, is not part of a handshake.
    open: HashMap<InProcess, Connection>,
    accepted: HashMap<InProcess, Accept>,
    recent_calls: HashMap<u32, RecentCalls>,
    /// From outside, for the handshakes that have no line yet.
    listen_queues: HashMap<ClientRandom, Range<Nanos>>,
    /// Whether a server's handshake was seen from inside.
    pub has_entered_server: bool,
    batches: u64,
    text: Vec<u8>,
    /// What is ready to be written.
    pub lines: Lines,
    pub splits: PerSide<OwnSplit>,
}

#[derive(Default)]
pub struct Lines {
    pub spans: Vec<u8>,
    pub keys: Vec<u8>,
    /// The lines in `spans`.
    pub handshakes: u64,
}

#[derive(Default)]
struct Thread {
    history: History,
    /// The call that the thread is in, and the connection's address.
    call: Option<(u64, Call)>,
}

impl Collector {
    /// The words come from another program's memory, and may be anything.
    pub fn add(&mut self, batch: &[u64]) {
        let Some((&id, mut words)) = batch.split_first() else {
            return;
        };
        let mut thread = self.threads.remove(&id).unwrap_or_default();
        let mut text = std::mem::take(&mut self.text);
        while let Some(record) = Record::read(&mut words, &mut text) {
            self.take(id, &mut thread, record);
        }
        self.threads.insert(id, thread);
        (self.text, self.batches) = (text, self.batches + 1);
        if self.batches.is_multiple_of(1024) {
            self.stay_within_limits();
        }
    }

    /// Of a server that is timed from inside, only the listen queue counts.
    pub fn add_sighting(&mut self, Sighting { random, seen }: Sighting) {
        let watched = match seen {
            Seen::ListenQueue(time) => return self.listen_queues.extend([(random, time)]),
            Seen::Handshake(watched) => watched,
        };
        self.listen_queues.remove(&random);
        if self.has_entered_server {
            return;
        }
        let line = Line {
            version: SAMPLED_VERSION,
            sampling_ns: Some(watched.sampling),
            ..line_of(
                random,
                Side::Server,
                &watched.pieces,
                watched.turns[0].start,
            )
        };
        self.lines.add(&line);
        self.splits.server.add_watched(&watched);
    }

    /// Keeps the keys of handshakes that never ended, since the capture may hold them.
    pub fn finish(&mut self) {
        for (_, connection) in self.open.drain() {
            self.lines.keys.extend(connection.secrets);
        }
    }

    fn take(&mut self, id: ThreadId, thread: &mut Thread, record: Record) {
        let process = (id >> 32) as u32;
        let current = thread.call.as_ref().map(|&(ssl, _)| (process, ssl));
        match record {
            Record::Piece {
                op,
                calls,
                start,
                end,
            } => {
                thread.history.add(op, start, end, current.is_some());
                if let Some((_, call)) = &mut thread.call {
                    call.add(Piece {
                        label: label_of(op),
                        start,
                        end,
                        calls: calls.into(),
                    });
                }
            }
            Record::Enter { ssl, is_new } => {
                // `SSL_new` names its connection only as it returns.
                let mut call = match thread.call.take() {
                    Some((0, unnamed)) if is_new => unnamed,
                    _ => Call::default(),
                };
                call.thread = id;
                thread.call = Some((ssl, call));
                if is_new && ssl != 0 {
                    let connection = self.open.entry((process, ssl)).or_default();
                    // An earlier connection at this address may have been freed by a call that was
                    // not seen.
                    if connection.has_begun() {
                        self.lines.keys.extend(std::mem::take(connection).secrets);
                    }
                }
            }
            Record::Leave => {
                let call = thread.call.take();
                if let Some((ssl, mut call)) = call.filter(|(_, call)| !call.pieces.is_empty()) {
                    let recent_calls = self.recent_calls.entry(process).or_default();
                    call.contended_until = recent_calls.latest(call.start(), Some(ssl));
                    recent_calls.add(call.end(), Some(ssl));
                    if let Some(connection) = self.open.get_mut(&(process, ssl)) {
                        connection.add(call);
                    }
                }
            }
            Record::Freed { at } => self.recent_calls.entry(process).or_default().add(at, None),
            Record::RunQueueUnknown => thread.history.is_run_queue_unknown = true,
            Record::Accepted { fd, at } => {
                let recent_calls = self.recent_calls.get(&process);
                let accept = Accept {
                    at,
                    thread: id,
                    contended_until: recent_calls
                        .map_or(0, |recent_calls| recent_calls.latest(at, None)),
                };
                self.accepted.insert((process, fd.into()), accept);
            }
            Record::Received { fd, since } => {
                if let Some((ssl, call)) = &mut thread.call
                    && let Some(connection) = self.open.get_mut(&(process, *ssl))
                {
                    call.ready = Some(since);
                    let accept = self.accepted.remove(&(process, fd.into()));
                    connection.accepted = connection.accepted.or(accept);
                    self.has_entered_server |= accept.is_some();
                }
            }
            Record::Provider { name, is_hybrid } => {
                if let Some(connection) = current.and_then(|key| self.open.get_mut(&key)) {
                    connection.has_whole_hybrid |= is_hybrid;
                    if !matches!(name, b"" | b"default" | b"fips") {
                        connection.provider = Some(String::from_utf8_lossy(name).into_owned());
                    }
                }
            }
            Record::Secret(line) if !line.iter().all(|byte| matches!(byte, b' '..=b'~')) => {}
            Record::Secret(line) => match current.and_then(|key| self.open.get_mut(&key)) {
                Some(connection) => connection.add_secret(line),
                None => self.lines.keys.extend(line.iter().chain(b"\n")),
            },
            Record::End(ending) => {
                let connection = self.open.remove(&(process, ending.ssl));
                if let Some(connection) = connection.filter(|_| ending.random != [0; 32]) {
                    self.end(connection, ending, (id, &thread.history));
                }
            }
        }
    }

    fn end(&mut self, mut connection: Connection, ending: Ending, own: (ThreadId, &History)) {
        #[derive(Serialize)]
        struct WithOrigin<'a> {
            #[serde(flatten)]
            line: Line<'a>,
            #[serde(flatten)]
            origin: &'a Origin,
        }

        let side = match ending.is_server {
            true => Side::Server,
            false => Side::Client,
        };
        // A client's descriptor may have the number of one that was accepted earlier.
        connection.accepted = connection.accepted.filter(|_| ending.is_server);
        let mut timeline = connection.timeline(|id| match id == own.0 {
            true => Some(own.1),
            false => self.threads.get(&id).map(|thread| &thread.history),
        });
        let openssl = format!("OpenSSL {}", String::from_utf8_lossy(ending.version));
        let library = connection.provider.map_or(openssl.clone(), |provider| {
            format!("{provider} under {openssl}")
        });
        let mut origin = Origin::new(library, connection.has_whole_hybrid);
        origin.certificates_include_signatures = timeline.hides_chain_signatures();
        let random = ClientRandom(ending.random);
        if ending.is_server
            && let Some(queued) = self.listen_queues.remove(&random)
        {
            timeline.add_listen_queue(queued);
        }
        let starts = timeline.pieces.iter().map(|piece| piece.start);
        let start_ns = starts.min().unwrap_or(0);
        self.has_entered_server |= ending.is_server;
        self.lines.add(&WithOrigin {
            line: line_of(random, side, &timeline.pieces, start_ns),
            origin: &origin,
        });
        self.lines.keys.append(&mut connection.secrets);
        self.splits[side].add(&timeline, ending.is_complete, origin);
    }

    fn stay_within_limits(&mut self) {
        forget_oldest(&mut self.threads, MAX_THREADS, |thread| {
            thread.history.last_active()
        });
        forget_oldest(&mut self.open, MAX_OPEN, Connection::last_active);
        forget_oldest(&mut self.accepted, MAX_OPEN, |accept| accept.at);
        forget_oldest(
            &mut self.recent_calls,
            MAX_THREADS,
            RecentCalls::last_active,
        );
        let lengths = self.threads.values().map(|thread| thread.history.len());
        if lengths.sum::<usize>() > MAX_SEGMENTS {
            for thread in self.threads.values_mut() {
                thread.history.halve();
            }
        }
    }
}

impl Lines {
    fn add(&mut self, line: &impl Serialize) {
        serde_json::to_writer(&mut self.spans, line).expect("a line is plain data");
        self.spans.push(b'\n');
        self.handshakes += 1;
    }
}

fn line_of(random: ClientRandom, side: Side, pieces: &[Piece], start_ns: Nanos) -> Line<'static> {
    let spans = pieces.iter().map(|piece| Span {
        kind: piece.label.0,
        name: piece.label.1.into(),
        offset_ns: piece.start.saturating_sub(start_ns),
        duration_ns: piece.end - piece.start,
        count: piece.calls,
    });
    Line {
        version: VERSION,
        client_random: random,
        side,
        start_ns,
        late_ns: None,
        sampling_ns: None,
        spans: spans.collect(),
    }
}

fn forget_oldest<K, V>(all: &mut HashMap<K, V>, most: usize, last_active: impl Fn(&V) -> Nanos) {
    if all.len() > most {
        let mut times: Vec<_> = all.values().map(&last_active).collect();
        let median = *times.select_nth_unstable(all.len() / 2).1;
        all.retain(|_, value| last_active(value) > median);
    }
}
