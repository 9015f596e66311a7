//! Finds captures among the arguments that show the same connections from different places.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::SocketAddr;
use std::path::PathBuf;

use tlsprof_capture::{Batch, Files, Source};
use tlsprof_dissect::{Decoder, Timestamp};

/// The openings that are remembered of all files together, and of one at least.
const OPENINGS: (usize, usize) = (1 << 19, 64);
/// The connections of one file that are followed at once.
const CONNECTIONS: usize = 1 << 16;
/// Two captures were taken at the same place if an answer's delay differs by less between them.
const SAME_PLACE_NANOS: i64 = 10_000;

/// Where a capture was taken, against the others that hold its connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// No other capture is nearer to its clients.
    First,
    /// Another is nearer to the clients, and none is nearer to the servers.
    Peer,
    Between,
}

/// Rule: two captures that hold the same opening were taken at different places if its answer took
/// another time to come. The longer that is, the nearer the capture is to the client.
///
/// Returns each file's place, and its number of frames.
pub(super) fn places(paths: &[PathBuf]) -> Vec<(Place, u64)> {
    let mut frames = vec![0; paths.len()];
    let mut smallest_first = Vec::from_iter(0..paths.len());
    let size = |file: usize| paths[file].metadata().map_or(0, |it| it.len());
    smallest_first.sort_by_cached_key(|&file| (size(file), &paths[file]));
    let quota = (OPENINGS.0 / paths.len().max(1)).max(OPENINGS.1);
    let mut known = HashMap::<u64, Vec<(usize, i64)>>::new();
    // For each pair of files, by how many openings the first is nearer to the client.
    let mut votes = HashMap::<(usize, usize), i64>::new();
    for file in smallest_first {
        let mut remembered = 0;
        frames[file] = answered_openings(&paths[file], |name, delay| {
            let earlier = known.get(&name).map_or(&[][..], Vec::as_slice);
            if earlier.iter().any(|&(other, _)| other == file) {
                return;
            }
            for &(other, their_delay) in earlier {
                if (delay - their_delay).abs() > SAME_PLACE_NANOS {
                    *votes.entry((file, other)).or_default() += (delay - their_delay).signum();
                }
            }
            if remembered < quota {
                remembered += 1;
                known.entry(name).or_default().push((file, delay));
            }
        });
    }
    let (mut has_nearer, mut has_further) = (vec![false; paths.len()], vec![false; paths.len()]);
    for ((file, other), lead) in votes {
        let (near, far) = if lead >= 0 {
            (file, other)
        } else {
            (other, file)
        };
        (has_further[near], has_nearer[far]) = (true, true);
    }
    // Captures of connections in both directions may each lead another, and then none is first.
    if has_nearer.iter().all(|&is_so| is_so) {
        has_nearer.fill(false);
    }
    let place = |file: usize| match (has_nearer[file], has_further[file]) {
        (false, _) => Place::First,
        (true, false) => Place::Peer,
        (true, true) => Place::Between,
    };
    (0..paths.len()).map(place).zip(frames).collect()
}

/// Calls `each` with the name of every opening, and the nanoseconds until the next packet came the
/// other way. Returns the number of frames. Why a file cannot be read is for the analysis to say.
fn answered_openings(path: &PathBuf, mut each: impl FnMut(u64, i64)) -> u64 {
    let Ok(mut file) = Files::open(std::slice::from_ref(path)) else {
        return 0;
    };
    let (mut decoder, mut batch, mut frames) = (Decoder::default(), Batch::default(), 0);
    let mut connections = HashMap::<u64, Connection>::new();
    while file.fill(&mut batch).unwrap_or(false) {
        frames += batch.len() as u64;
        for frame in batch.frames() {
            let Some(packet) = decoder.decode(&frame) else {
                continue;
            };
            if connections.len() >= CONNECTIONS {
                connections.clear();
            }
            let (source, name) = (packet.endpoints().0, packet.opening_name(frame.bytes));
            let connection = match connections.entry(packet.flow_hash()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(_) if name.is_none() => continue,
                Entry::Vacant(new) => new.insert(Connection {
                    client: source,
                    unanswered: None,
                }),
            };
            if source == connection.client {
                let opening = name.map(|name| (name, packet.time()));
                connection.unanswered = opening.or(connection.unanswered);
            } else if let Some((name, sent)) = connection.unanswered.take() {
                each(name, packet.time() - sent);
            }
        }
    }
    frames
}

struct Connection {
    client: SocketAddr,
    /// The name and the time of the client's latest opening packet.
    unanswered: Option<(u64, Timestamp)>,
}
