//! The table of open connections: packets go in, observed handshakes come out.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::base::endpoint::Endpoint;
use crate::base::limits::{RESPONSE_IDLE, SHARD_BYTES, TENANTS};
use crate::base::secrets::Secrets;
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::follow::evicted::{Evicted, Forgotten};
use crate::follow::overlay_networks::OverlayNetwork;
use crate::model::{Evidence, Limit};
use crate::observed::notes::BlindSpot;
use crate::tls::{Caches, Resources};
use crate::transport::{DatagramPath, Observation, Progress, Unopened, open_path, tcp};

/// Follows the connections in a stream of packets.
///
/// Both directions of a connection must go to the same analyzer; [`Packet::flow_hash`] sees to
/// that where there are several.
#[derive(Default)]
pub struct Analyzer {
    flows: HashMap<FlowKey, Flow>,
    /// Addresses that several networks use at once, under the key of the first. A network is listed
    /// until all have ended, so that its last packets are not taken for another's.
    shared: HashMap<FlowKey, Vec<OverlayNetwork>>,
    /// Some packet had a VLAN or a virtual network.
    has_tags: bool,
    caches: Caches,
    observed: VecDeque<Observation>,
    /// The sum of the flows' `memory`.
    memory: usize,
    evicted: u64,
    unopened: Unopened,
    evicted_flows: Evicted,
    /// The times of the last three packets. Their median is the clock, so that one wrong stamp
    /// does not end every connection.
    recent: [Timestamp; 3],
    swept_at: Timestamp,
    packets_since_sweep: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FlowKey {
    /// An array would be hashed as a slice of bytes, which is slower.
    addresses: ((u64, u64), (u64, u64)),
    /// With the network's number in the top 16 bits.
    ports_and_protocol: u64,
}

struct Flow {
    state: State,
    network: OverlayNetwork,
    hash: u64,
    first_frame: u64,
    last_seen: Timestamp,
    memory: usize,
}

enum State {
    Tcp(Box<tcp::Connection>),
    TcpResponse(Box<tcp::Response>),
    Udp(Box<dyn DatagramPath>),
}

impl Analyzer {
    /// Takes the next packet, and the bytes of the frame that it was decoded from.
    pub fn push(&mut self, packet: &Packet, frame: &[u8], secrets: &Secrets) {
        self.packets_since_sweep += 1;
        self.recent = [self.recent[1], self.recent[2], packet.at];
        let [a, b, c] = self.recent;
        let median = a.min(b).max(a.max(b).min(c));
        let now = median.min(packet.at);
        // The count keeps a capture whose times jump about from sweeping at every packet.
        if now.since(self.swept_at).abs() >= Nanos::seconds(1)
            && self.packets_since_sweep * 16 >= self.flows.len()
        {
            self.sweep(now, false, secrets);
        }
        let payload = packet.payload(frame);
        let mut key = FlowKey::of(packet);
        self.has_tags |= packet.tag != 0;
        if self.has_tags {
            let Some(network) = self.network_of(key, packet, payload) else {
                return;
            };
            key = key.in_network(network);
        }
        if packet.tcp.as_ref().is_some_and(|tcp| tcp.syn)
            && !packet.is_copy
            && self
                .flows
                .get(&key)
                .is_some_and(|flow| flow.state.is_replaced_by(packet))
        {
            self.end(key, secrets);
        }
        let flow = match self.flows.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let Some(state) = State::open(packet, payload, &mut self.evicted_flows) else {
                    return;
                };
                let networks = self.shared.get_mut(&key.in_network(0));
                if let Some(network) = networks.and_then(|networks| networks.get_mut(key.network()))
                {
                    *network = OverlayNetwork::of(packet);
                }
                entry.insert(Flow {
                    state,
                    network: OverlayNetwork::of(packet),
                    hash: packet.flow_hash(),
                    first_frame: packet.frame,
                    last_seen: packet.at,
                    memory: 0,
                })
            }
        };
        let mut resources = self.caches.with(secrets);
        let progress = flow.state.push(packet, payload, &mut resources);
        flow.last_seen = median.max(packet.at);
        let memory = flow.state.memory();
        self.memory = self.memory + memory - std::mem::replace(&mut flow.memory, memory);
        match progress {
            Progress::Open => {}
            Progress::Answered => self.move_on(key, secrets),
            Progress::NotTls => {
                self.evicted_flows
                    .insert(flow.hash, Forgotten::Start(Limit::Preamble));
                self.close(key, secrets);
            }
            Progress::Closed => self.close(key, secrets),
        }
        if self.memory > SHARD_BYTES {
            self.evict(secrets);
        }
    }

    /// The number of the packet's network among those that share `key`. None if it is a stray.
    fn network_of(&mut self, key: FlowKey, packet: &Packet, payload: &[u8]) -> Option<usize> {
        let networks = match (self.shared.get(&key), self.flows.get(&key)) {
            (Some(networks), _) => &networks[..],
            (None, Some(only)) if !only.network.has_tag(packet.tag) => {
                std::slice::from_ref(&only.network)
            }
            (None, _) => return Some(0),
        };
        let claim = |(number, network): (usize, &OverlayNetwork)| {
            let continues = match (&packet.tcp, self.flows.get(&key.in_network(number))) {
                _ if packet.icmp.is_some() => false,
                (Some(tcp), _) => network.is_continued_by(packet, tcp),
                (None, flow) => flow.is_some_and(
                    |flow| matches!(&flow.state, State::Udp(path) if path.owns(packet, payload)),
                ),
            };
            ((continues, network.has_tag(packet.tag)), Reverse(number))
        };
        let (strength, Reverse(number)) = networks.iter().enumerate().map(claim).max()?;
        if strength != (false, false) {
            let network = match self.shared.get_mut(&key) {
                Some(networks) => &mut networks[number],
                None => &mut self.flows.get_mut(&key)?.network,
            };
            network.learn_tag(packet.tag);
            return Some(number);
        }
        if State::open(packet, payload, &mut Evicted::default()).is_none() {
            // An ICMP error has no numbers to go by, and QUIC's ids may change unseen.
            return (packet.icmp.is_some() || packet.tcp.is_none()).then_some(0);
        }
        let (first, count) = (networks[0], networks.len());
        if count == TENANTS {
            let ended =
                (0..count).find(|&number| !self.flows.contains_key(&key.in_network(number)));
            self.evicted += u64::from(ended.is_none() && packet.opens_connection());
            return ended;
        }
        let networks = self.shared.entry(key).or_insert_with(|| vec![first]);
        networks.push(OverlayNetwork::of(packet));
        Some(count)
    }

    /// For live traffic: ends the connections that have been silent for long enough by `now`.
    pub fn expire(&mut self, now: Timestamp, secrets: &Secrets) {
        if now.since(self.swept_at).abs() >= RESPONSE_IDLE / 4 {
            self.sweep(now, true, secrets);
        }
    }

    /// Says that the capture went on until then, in packets that other analyzers took.
    pub fn watch_until(&mut self, at: Timestamp) {
        self.swept_at = self.swept_at.max(at);
    }

    /// Ends the connections from before a gap in the capture, such as where two files were joined.
    /// The capture is known to go on only until `stopped`.
    pub fn finish_before_gap(&mut self, stopped: Timestamp, secrets: &Secrets) {
        self.watch_until(stopped);
        self.close_where(|flow| flow.last_seen <= stopped, secrets);
    }

    /// Ends every connection, as at the end of a capture.
    pub fn finish(&mut self, secrets: &Secrets) {
        self.close_where(|_| true, secrets);
    }

    /// The next handshake whose connection has ended.
    #[inline]
    pub fn poll(&mut self) -> Option<Observation> {
        self.observed.pop_front()
    }

    /// How many unfinished connections were given up to stay within the memory limit.
    pub fn evicted(&self) -> u64 {
        self.evicted
    }

    pub fn unopened(&self) -> Unopened {
        self.unopened.clone()
    }

    fn sweep(&mut self, now: Timestamp, live: bool, secrets: &Secrets) {
        (self.swept_at, self.packets_since_sweep) = (now, 0);
        self.close_where(
            |flow| now.since(flow.last_seen) > flow.state.idle_timeout(live),
            secrets,
        );
    }

    /// In the order of their first frames, so that the output does not depend on the hash table.
    fn close_where(&mut self, due: impl Fn(&Flow) -> bool, secrets: &Secrets) {
        let due = self.flows.iter().filter(|(_, flow)| due(flow));
        let mut due: Vec<_> = due.map(|(&key, flow)| (flow.first_frame, key)).collect();
        due.sort_unstable_by_key(|&(frame, _)| frame);
        for (_, key) in due {
            let now = self.watched_until();
            if let Some(Flow {
                state: State::Tcp(connection),
                ..
            }) = self.flows.get_mut(&key)
            {
                connection.watch_until(now);
            }
            let flow = &self.flows[&key];
            let was_reset = matches!(&flow.state, State::Tcp(connection) if connection.was_reset());
            if flow.state.eviction_rank() == EvictionRank::Opening && !was_reset {
                self.evicted_flows
                    .insert(flow.hash, Forgotten::Start(Limit::Silence));
            }
            self.close(key, secrets);
        }
    }

    /// Frees a quarter of the limit, starting with what loses least and has been silent longest.
    fn evict(&mut self, secrets: &Secrets) {
        let rank = |flow: &Flow| (flow.state.eviction_rank(), flow.last_seen, flow.first_frame);
        let mut order: Vec<_> = self
            .flows
            .iter()
            .map(|(&key, flow)| (rank(flow), key))
            .collect();
        order.sort_unstable_by_key(|&(rank, _)| rank);
        for ((rank, ..), key) in order {
            if self.memory <= SHARD_BYTES / 4 * 3 {
                break;
            }
            let (count, hash) = (self.observed.len(), self.flows[&key].hash);
            self.close(key, secrets);
            self.evicted += u64::from(match rank {
                EvictionRank::Finished => false,
                EvictionRank::Opening => self
                    .evicted_flows
                    .insert(hash, Forgotten::Start(Limit::EarlyForMemory)),
                EvictionRank::Handshaking => self.evicted_flows.insert(hash, Forgotten::Handshake),
            });
            for observation in self.observed.range_mut(count..) {
                observation.response.last_byte = None;
                if rank != EvictionRank::Finished {
                    let frames = vec![observation.trace.last_frame()];
                    observation.notes.add_blind_spot(
                        BlindSpot::Limit,
                        Evidence::Limit {
                            limit: Limit::Memory,
                        },
                        frames,
                    );
                }
            }
        }
    }

    fn watched_until(&self) -> Timestamp {
        self.recent[1].min(self.recent[2]).max(self.swept_at)
    }

    fn take(&mut self, key: FlowKey) -> Option<Flow> {
        let flow = self.flows.remove(&key)?;
        self.memory -= flow.memory;
        Some(flow)
    }

    fn move_on(&mut self, key: FlowKey, secrets: &Secrets) {
        let Some(flow) = self.take(key) else {
            return;
        };
        let state = match flow.state {
            State::Tcp(connection) => {
                let response = connection.observe(&mut self.caches.with(secrets));
                response.map(|response| State::TcpResponse(Box::new(response)))
            }
            State::Udp(mut path) => {
                let now = self.watched_until();
                let mut resources = self.caches.with(secrets);
                let ended = path.take_ended(now, &mut resources).into_iter();
                self.observed.extend(ended.map(|mut ended| {
                    ended.related_traffic.watched_until = now;
                    ended
                }));
                Some(State::Udp(path))
            }
            state @ State::TcpResponse(_) => Some(state),
        };
        if let Some(state) = state {
            let memory = state.memory();
            self.memory += memory;
            self.flows.insert(
                key,
                Flow {
                    state,
                    memory,
                    ..flow
                },
            );
        }
    }

    /// Ends a flow, and forgets the networks of its addresses if it was the last.
    fn close(&mut self, key: FlowKey, secrets: &Secrets) {
        self.end(key, secrets);
        let is_open = |number| self.flows.contains_key(&key.in_network(number));
        let networks = self.shared.get(&key.in_network(0));
        if networks.is_some_and(|networks| !(0..networks.len()).any(is_open)) {
            self.shared.remove(&key.in_network(0));
        }
    }

    fn end(&mut self, key: FlowKey, secrets: &Secrets) {
        let Some(flow) = self.take(key) else {
            return;
        };
        let now = self.watched_until();
        let mut resources = self.caches.with(secrets);
        let count = self.observed.len();
        if let State::Tcp(connection) = &flow.state {
            self.unopened += connection.unopened();
        }
        match flow.state {
            State::Tcp(connection) => self.observed.extend(
                connection
                    .observe(&mut resources)
                    .map(tcp::Response::finish),
            ),
            State::TcpResponse(response) => self.observed.push_back(response.finish()),
            State::Udp(mut path) => {
                path.end_all();
                self.observed.extend(path.take_ended(now, &mut resources));
            }
        }
        self.observed
            .range_mut(count..)
            .for_each(|ended| ended.related_traffic.watched_until = now);
    }
}

/// What evicting a flow would lose, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EvictionRank {
    /// Only the time of the response's last byte.
    Finished,
    /// Only the TCP phase, if a hello is still to come.
    Opening,
    Handshaking,
}

impl State {
    fn open(packet: &Packet, payload: &[u8], evicted: &mut Evicted) -> Option<Self> {
        if packet.icmp.is_some() || packet.is_copy {
            return None;
        }
        let Some(tcp) = &packet.tcp else {
            return open_path(packet, payload).map(Self::Udp);
        };
        let mut connection = tcp::Connection::open(packet, tcp, payload)?;
        connection.lost_start = match evicted.recall(packet) {
            None => None,
            Some(Forgotten::Start(limit)) if !tcp.syn => Some(limit),
            Some(_) => return None,
        };
        Some(Self::Tcp(Box::new(connection)))
    }

    fn is_replaced_by(&self, packet: &Packet) -> bool {
        match (self, &packet.tcp) {
            (Self::Tcp(connection), Some(tcp)) => connection.is_replaced_by(packet, tcp),
            (Self::TcpResponse(_), Some(tcp)) => tcp.ack.is_none(),
            _ => false,
        }
    }

    fn push(&mut self, packet: &Packet, payload: &[u8], resources: &mut Resources) -> Progress {
        match (self, &packet.tcp) {
            (Self::Tcp(connection), Some(tcp)) => connection.push(packet, tcp, payload, resources),
            (Self::TcpResponse(response), Some(tcp)) if !packet.is_copy => {
                response.push(packet, tcp)
            }
            (Self::Udp(path), None) => path.push(packet, payload, resources),
            _ => Progress::Open,
        }
    }

    fn idle_timeout(&self, live: bool) -> Nanos {
        match self {
            Self::Tcp(connection) => connection.idle_timeout(live),
            Self::TcpResponse(response) => response.idle_timeout(),
            Self::Udp(path) => path.idle_timeout(live),
        }
    }

    fn eviction_rank(&self) -> EvictionRank {
        match self {
            Self::Tcp(connection) if connection.is_complete() => EvictionRank::Finished,
            Self::Tcp(connection) if connection.has_hello() => EvictionRank::Handshaking,
            Self::Tcp(_) => EvictionRank::Opening,
            Self::Udp(path) if !path.is_complete() => EvictionRank::Handshaking,
            Self::TcpResponse(_) | Self::Udp(_) => EvictionRank::Finished,
        }
    }

    fn memory(&self) -> usize {
        let own = match self {
            Self::Tcp(connection) => connection.memory(),
            Self::TcpResponse(response) => response.memory(),
            Self::Udp(path) => path.memory(),
        };
        own + 2 * size_of::<(FlowKey, Flow)>()
    }
}

impl FlowKey {
    const TENANT_SHIFT: u32 = 48;

    fn network(self) -> usize {
        (self.ports_and_protocol >> Self::TENANT_SHIFT) as usize
    }

    fn in_network(mut self, number: usize) -> Self {
        self.ports_and_protocol &= (1 << Self::TENANT_SHIFT) - 1;
        self.ports_and_protocol |= (number as u64) << Self::TENANT_SHIFT;
        self
    }

    fn of(packet: &Packet) -> Self {
        let flat = |endpoint: &Endpoint| (u64::from(endpoint.port()), endpoint.address());
        let (a, b) = (flat(&packet.source), flat(&packet.destination));
        let (low, high) = if a <= b { (a, b) } else { (b, a) };
        Self {
            addresses: (low.1, high.1),
            ports_and_protocol: low.0 << 32 | high.0 << 16 | u64::from(packet.tcp.is_some()),
        }
    }
}
