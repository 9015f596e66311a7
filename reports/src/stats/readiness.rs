//! How many key exchanges are post-quantum, and who holds the others back.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;
use tlsprof_dissect::{Code, Handshake, Key, Offered, Outcome, PostQuantum, algorithms};

use super::capped::Commonest;

/// Far more than any library lists, and far fewer than a hello can carry.
const MOST_CODES: usize = 128;
/// Enough to find a library's hosts by.
const MOST_ADDRESSES: usize = 4;

#[derive(Default)]
pub(super) struct Tally {
    verdicts: [u64; PostQuantum::ALL.len()],
    unknown: u64,
    servers: Commonest<SocketAddr, DecliningServer>,
    clients: Commonest<u64, ClientShape>,
    ready_clients: Commonest<u64, ClientShape>,
    retries: Commonest<u64, MissedShare>,
    all_retries: RetryCost,
}

/// `post_quantum` in the summary.
#[derive(Debug, Serialize)]
pub(crate) struct Readiness {
    /// Of all handshakes. None where no handshake tells.
    pub(crate) share: Option<f64>,
    pub(crate) negotiated: u64,
    pub(crate) server_declined: u64,
    pub(crate) not_offered: u64,
    pub(crate) unknown: u64,
    pub(crate) declining_servers: Vec<DecliningServer>,
    pub(crate) classical_clients: Vec<ClientShape>,
    pub(crate) ready_clients: Vec<ClientShape>,
    pub(crate) avoidable_retries: RetryCost,
    pub(crate) missed_key_shares: Vec<MissedShare>,
    /// False once a list has had to forget its smallest entries.
    pub(crate) lists_are_whole: bool,
}

/// The handshakes in which one server declined. The names are those of the first.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct DecliningServer {
    pub(crate) server: SocketAddr,
    pub(crate) sni: Option<String>,
    pub(crate) version_name: Option<String>,
    pub(crate) group_name: Option<String>,
    pub(crate) handshakes: u64,
    /// In these, the server may only have taken the key share that it got, to save a round trip.
    pub(crate) without_key_share: u64,
    pub(crate) example_handshake: u64,
}

/// The ClientHellos with the same lists.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ClientShape {
    pub(crate) versions: Vec<u16>,
    pub(crate) groups: Vec<u16>,
    pub(crate) signature_schemes: Vec<u16>,
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) handshakes: u64,
    pub(crate) failed: u64,
    pub(crate) example_handshake: u64,
}

/// The ClientHellos with the same key shares that got a HelloRetryRequest for the same group.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct MissedShare {
    pub(crate) key_shares: Vec<u16>,
    pub(crate) group: u16,
    pub(crate) group_name: Option<String>,
    #[serde(flatten)]
    pub(crate) cost: RetryCost,
    pub(crate) example_handshake: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct RetryCost {
    pub(crate) handshakes: u64,
    /// Those that are complete and show their round trip.
    pub(crate) timed: u64,
    pub(crate) total_cost_us: Option<f64>,
}

impl Tally {
    pub(super) fn add(&mut self, number: u64, handshake: &Handshake) {
        match handshake.post_quantum {
            Some(verdict) => self.verdicts[verdict.index()] += 1,
            None => self.unknown += 1,
        }
        let Some(offered) = &handshake.offered else {
            return;
        };
        if handshake.post_quantum == Some(PostQuantum::ServerDeclined) {
            self.add_server(number, handshake, offered);
        }
        if handshake.post_quantum == Some(PostQuantum::NotOffered) {
            Self::add_client(&mut self.clients, number, handshake, offered);
        } else if offered.groups.iter().copied().any(is_post_quantum) {
            Self::add_client(&mut self.ready_clients, number, handshake, offered);
        }
        // A server that only wants a cookie would have asked again whatever the shares.
        if let Some(group) = handshake.group
            && handshake.hello_retry
            && !offered.key_shares.contains(&group)
        {
            self.add_retry(number, handshake, &offered.key_shares, group);
        }
    }

    fn add_server(&mut self, number: u64, handshake: &Handshake, offered: &Offered) {
        let total = self.servers.count(handshake.server, || DecliningServer {
            server: handshake.server,
            sni: short(handshake.sni.as_deref()),
            version_name: short(handshake.version_name.as_deref()),
            group_name: short(handshake.group_name.as_deref()),
            handshakes: 0,
            without_key_share: 0,
            example_handshake: number,
        });
        let is_classical = |&code: &u16| {
            algorithms::group(code, None).is_some_and(|group| !group.is_post_quantum())
        };
        total.handshakes += 1;
        total.without_key_share += u64::from(offered.key_shares.iter().all(is_classical));
    }

    /// A shape leaves out what one library varies: the set and order of its extensions, GREASE, and
    /// the key shares, which it may remember for each server.
    fn add_client(
        clients: &mut Commonest<u64, ClientShape>,
        number: u64,
        handshake: &Handshake,
        offered: &Offered,
    ) {
        let (versions, groups) = (&offered.versions, &offered.groups);
        let shape = identity((versions, groups, &offered.signature_schemes));
        let total = clients.count(shape, || ClientShape {
            versions: first_codes(versions),
            groups: first_codes(groups),
            signature_schemes: first_codes(&offered.signature_schemes),
            addresses: Vec::new(),
            handshakes: 0,
            failed: 0,
            example_handshake: number,
        });
        total.handshakes += 1;
        total.failed += u64::from(handshake.outcome == Outcome::Failed);
        let address = handshake.client.ip();
        if total.addresses.len() < MOST_ADDRESSES && !total.addresses.contains(&address) {
            total.addresses.push(address);
        }
    }

    fn add_retry(&mut self, number: u64, handshake: &Handshake, key_shares: &[u16], group: u16) {
        let new = || MissedShare {
            key_shares: first_codes(key_shares),
            group,
            group_name: short(handshake.group_name.as_deref()),
            cost: RetryCost::default(),
            example_handshake: number,
        };
        let total = self.retries.count(identity((key_shares, group)), new);
        total.cost.add(handshake);
        self.all_retries.add(handshake);
    }

    pub(super) fn readiness(&self) -> Readiness {
        let count = |verdict: PostQuantum| self.verdicts[verdict.index()];
        let negotiated = count(PostQuantum::Negotiated);
        let known: u64 = self.verdicts.iter().sum();
        Readiness {
            share: (known > 0).then(|| negotiated as f64 / (known + self.unknown) as f64),
            negotiated,
            server_declined: count(PostQuantum::ServerDeclined),
            not_offered: count(PostQuantum::NotOffered),
            unknown: self.unknown,
            declining_servers: self.servers.ranked(),
            classical_clients: self.clients.ranked(),
            ready_clients: self.ready_clients.ranked(),
            avoidable_retries: self.all_retries,
            missed_key_shares: self.retries.ranked(),
            lists_are_whole: !(self.servers.has_forgotten
                || self.clients.has_forgotten
                || self.ready_clients.has_forgotten
                || self.retries.has_forgotten),
        }
    }
}

impl RetryCost {
    fn add(&mut self, handshake: &Handshake) {
        self.handshakes += 1;
        let mut findings = handshake.findings.iter();
        let retry = findings.find(|finding| finding.code == Code::HelloRetry);
        if let Some(cost_us) = retry.and_then(|finding| finding.cost_us)
            && handshake.outcome == Outcome::Complete
        {
            self.timed += 1;
            *self.total_cost_us.get_or_insert(0.0) += cost_us;
        }
    }

    pub(crate) fn mean_us(&self) -> Option<f64> {
        Some(self.total_cost_us? / self.timed as f64)
    }
}

pub(crate) fn is_post_quantum(group: u16) -> bool {
    algorithms::group(group, None).is_some_and(|group| group.is_post_quantum())
}

/// The same in every run, so that equal counts keep their order.
fn identity(parts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(parts)
}

fn first_codes(codes: &[u16]) -> Vec<u16> {
    codes.iter().copied().take(MOST_CODES).collect()
}

fn short(name: Option<&str>) -> Option<String> {
    name.map(|name| format!("{name:.255}"))
}
