//! What earlier handshakes showed of each server, and of the paths to it.

use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use foldhash::HashMap;

use crate::base::limits::{BUSY_PERIODS, HISTORY_ENTRIES};
use crate::base::time::Timestamp;
use crate::sender::InitialWindow;
use crate::transport::Delivered;

/// A server that chooses among more groups than this is not strict about them. A judgement.
pub(crate) const MOST_GROUPS: usize = 8;
/// So many drops that no listen queue explains show a lossy path, unless the lost SYNs and hellos
/// outnumber them by the second figure. Judgements.
const LOSSY_PATH: (u64, u64) = (3, 9);

/// What one handshake shows of its server and its path.
#[derive(Clone, Debug)]
pub struct Precedent {
    pub client: IpAddr,
    pub server: SocketAddr,
    /// The group of its ServerHello or HelloRetryRequest.
    pub group: Option<u16>,
    /// None unless the handshake completed.
    pub(crate) success: Option<Success>,
}

/// What only a complete handshake shows.
#[derive(Clone, Debug)]
pub(crate) struct Success {
    pub(crate) delivered: Delivered,
    pub(crate) window: Option<InitialWindow>,
    pub(crate) drops: Drops,
    /// When the server was at work on the handshake.
    pub(crate) served: Range<Timestamp>,
}

/// Handshakes that met packet loss.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Drops {
    /// Only a SYN or a whole ClientHello was lost, as at a full listen queue.
    pub(crate) at_opening: u64,
    pub(crate) elsewhere: u64,
}

/// The precedents so far.
#[derive(Debug, Default)]
pub struct History {
    servers: HashMap<SocketAddr, ServerHistory>,
    paths: HashMap<(IpAddr, IpAddr), Delivered>,
}

#[derive(Debug, Default)]
pub(crate) struct ServerHistory {
    pub(crate) groups: Vec<u16>,
    pub(crate) window: Option<InitialWindow>,
    drops: Drops,
    /// When the server was serving handshakes, in order.
    busy: Vec<Range<Timestamp>>,
}

impl History {
    pub fn add(&mut self, precedent: Precedent) {
        if self.servers.len().max(self.paths.len()) >= HISTORY_ENTRIES {
            *self = Self::default();
        }
        let server = self.servers.entry(precedent.server).or_default();
        if let Some(group) = precedent.group
            && !server.groups.contains(&group)
            && server.groups.len() <= MOST_GROUPS
        {
            server.groups.push(group);
        }
        let Some(success) = precedent.success else {
            return;
        };
        server.add_window(success.window);
        server.add_busy_period(success.served);
        server.drops.at_opening += success.drops.at_opening;
        server.drops.elsewhere += success.drops.elsewhere;
        let hosts = (precedent.client, precedent.server.ip());
        let path = self.paths.entry(hosts).or_default();
        path.largest_packet = path.largest_packet.max(success.delivered.largest_packet);
        path.split_hello |= success.delivered.split_hello;
        path.segments |= success.delivered.segments;
        path.datagrams |= success.delivered.datagrams;
    }

    pub(crate) fn of_server(&self, server: SocketAddr) -> Option<&ServerHistory> {
        self.servers.get(&server)
    }

    pub(crate) fn delivered(&self, client: IpAddr, server: IpAddr) -> Option<Delivered> {
        self.paths.get(&(client, server)).copied()
    }
}

impl ServerHistory {
    /// Rule: a full listen queue explains a lost SYN or ClientHello as well as the path does if the
    /// server was serving others at that moment, and the path is not seen to lose other packets.
    pub(crate) fn may_have_ignored(&self, at: Timestamp) -> bool {
        let Drops {
            at_opening,
            elsewhere,
        } = self.drops;
        let is_lossy = elsewhere >= LOSSY_PATH.0 && elsewhere * LOSSY_PATH.1 > at_opening;
        !is_lossy && self.busy.iter().any(|period| period.contains(&at))
    }

    /// The latest stall stands, until a longer burst shows that the window has been raised.
    fn add_window(&mut self, seen: Option<InitialWindow>) {
        self.window = match (self.window, seen) {
            (known, None) => known,
            (Some(known), Some(InitialWindow::AtLeast(burst))) if burst <= known.segments() => {
                Some(known)
            }
            (_, seen) => seen,
        };
    }

    /// Handshakes come roughly in the order of their ends.
    fn add_busy_period(&mut self, mut period: Range<Timestamp>) {
        let overlaps = |a: &Range<_>, b: &Range<_>| a.start <= b.end && b.start <= a.end;
        while let Some(last) = self.busy.pop_if(|last| overlaps(last, &period)) {
            period = period.start.min(last.start)..period.end.max(last.end);
        }
        if self.busy.len() == BUSY_PERIODS {
            self.busy.remove(0);
        }
        self.busy.push(period);
    }
}
