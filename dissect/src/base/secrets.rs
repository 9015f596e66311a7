//! The handshake secrets of a key log, indexed by ClientHello random.

use std::fmt;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::secret_store::{Overflow, SecretBytes, SecretStore};

/// The random of a ClientHello. It is public, and names a connection in key logs and spans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientRandom(pub [u8; 32]);

impl Serialize for ClientRandom {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).map_err(ser::Error::custom)?;
        serializer.serialize_str(str::from_utf8(&digits).map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for ClientRandom {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(String::deserialize(deserializer)?, &mut bytes)
            .map_err(|_| de::Error::custom("a client random is 64 hexadecimal digits"))?;
        Ok(Self(bytes))
    }
}

/// The kinds of key log line (RFC 9850) that the analysis tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretLabel {
    /// `CLIENT_HANDSHAKE_TRAFFIC_SECRET`
    ClientHandshake,
    /// `SERVER_HANDSHAKE_TRAFFIC_SECRET`
    ServerHandshake,
    /// `CLIENT_EARLY_TRAFFIC_SECRET`
    ClientEarly,
    /// `SERVER_TRAFFIC_SECRET_0`, which tells session tickets from the response.
    ServerTraffic,
    /// `CLIENT_TRAFFIC_SECRET_0`, whose ACKs measure the round trip to a QUIC client.
    ClientTraffic,
    /// `CLIENT_RANDOM`, which serves TLS 1.2 and below.
    Master,
    /// Any other label.
    Other,
}

/// Secrets by connection. Only those that the analysis needs are kept.
#[derive(Default)]
pub struct Secrets {
    connections: Vec<ConnectionSecrets>,
    /// Places in `connections`. A table of whole entries would be half empty, and twice as large
    /// again while it grows.
    index: HashTable<u32>,
    hasher: RandomState,
    /// The connections that have a server's handshake secret, in the order of those lines.
    order: Vec<u32>,
    store: SecretStore,
}

/// What the key log holds for one connection.
#[derive(Default)]
pub(crate) struct ConnectionSecrets {
    random: ClientRandom,
    /// For each slot, where the store has its secret.
    places: [u32; 5],
    lengths: [u8; 5],
    pub(crate) has_master: bool,
}

impl SecretLabel {
    /// None for a kind of secret that is not kept.
    fn slot(self) -> Option<usize> {
        match self {
            Self::ClientHandshake => Some(0),
            Self::ServerHandshake => Some(1),
            Self::ClientEarly => Some(2),
            Self::ServerTraffic => Some(3),
            Self::ClientTraffic => Some(4),
            Self::Master | Self::Other => None,
        }
    }
}

impl Secrets {
    /// Keeps only the latest few MiB of secrets in memory, and the rest in `overflow`.
    pub fn with_overflow(overflow: impl Overflow + 'static) -> Self {
        Self {
            store: SecretStore::with_overflow(Box::new(overflow)),
            ..Self::default()
        }
    }

    /// Records a line. A repeated label replaces the earlier secret, unless it is shorter:
    /// that is a line that was cut.
    pub fn insert(&mut self, label: SecretLabel, random: ClientRandom, secret: &[u8]) {
        let Some(place) = self.place_for(random) else {
            return;
        };
        let entry = &mut self.connections[place as usize];
        entry.has_master |= label == SecretLabel::Master;
        let (Some(slot), Ok(length)) = (label.slot(), u8::try_from(secret.len())) else {
            return;
        };
        let known = entry.lengths[slot];
        let is_repeated = || {
            self.store
                .get(entry.places[slot], known)
                .is_some_and(|known| *known == *secret)
        };
        if length < known || length == known && is_repeated() {
            return;
        }
        let Some(stored) = self.store.add(secret) else {
            return;
        };
        if label == SecretLabel::ServerHandshake && known == 0 {
            self.order.push(place);
        }
        (entry.places[slot], entry.lengths[slot]) = (stored, length);
    }

    /// Adds the connection if it is new.
    fn place_for(&mut self, random: ClientRandom) -> Option<u32> {
        let next = u32::try_from(self.connections.len()).ok()?;
        // A connection's lines mostly come together.
        if self
            .connections
            .last()
            .is_some_and(|last| last.random == random)
        {
            return Some(next - 1);
        }
        let random_at = |&place: &u32| self.connections[place as usize].random;
        let entry = self.index.entry(
            self.hasher.hash_one(random),
            |place| random_at(place) == random,
            |place| self.hasher.hash_one(random_at(place)),
        );
        let place = *entry.or_insert(next).get();
        if place == next {
            self.connections.push(ConnectionSecrets {
                random,
                ..ConnectionSecrets::default()
            });
        }
        Some(place)
    }

    /// How many connections have a line.
    pub fn len(&self) -> usize {
        self.connections.len()
    }

    /// Whether no line was recorded.
    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    /// The secret recorded under `label`, if it is of a kind that is kept.
    pub fn secret(&self, label: SecretLabel, random: &ClientRandom) -> Option<SecretBytes> {
        let (entry, slot) = (self.of(random)?, label.slot()?);
        let secret = self.store.get(entry.places[slot], entry.lengths[slot]);
        secret.filter(|secret| !secret.is_empty())
    }

    /// How many connections have a server's handshake secret.
    pub(crate) fn server_count(&self) -> usize {
        self.order.len()
    }

    /// One of those connections, counted in the order of their lines.
    pub(crate) fn nth_server(&self, number: usize) -> &ClientRandom {
        &self.connections[self.order[number] as usize].random
    }

    pub(crate) fn of(&self, random: &ClientRandom) -> Option<&ConnectionSecrets> {
        let at = |&place: &u32| &self.connections[place as usize];
        let hash = self.hasher.hash_one(random);
        let place = self.index.find(hash, |place| at(place).random == *random);
        place.map(at)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({} connections)", self.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_in_any_order_agree_with_a_plain_map() {
        use SecretLabel::*;
        const KEPT: [SecretLabel; 5] = [
            ClientHandshake,
            ServerHandshake,
            ClientEarly,
            ServerTraffic,
            ClientTraffic,
        ];
        let mut draw = fastrand::Rng::with_seed(1);
        let (mut secrets, mut plain) = (Secrets::default(), std::collections::HashMap::new());
        for line in 0..1000 {
            let (connection, kind) = (draw.u8(..100), draw.usize(..KEPT.len()));
            let secret = vec![line as u8; [32, 48, 64][draw.usize(..3)]];
            secrets.insert(KEPT[kind], ClientRandom([connection; 32]), &secret);
            let known: &mut Vec<u8> = plain.entry((connection, kind)).or_default();
            if secret.len() >= known.len() {
                *known = secret;
            }
        }
        for connection in 0..=100 {
            for (kind, label) in KEPT.into_iter().enumerate() {
                assert_eq!(
                    secrets
                        .secret(label, &ClientRandom([connection; 32]))
                        .as_deref(),
                    plain.get(&(connection, kind)).map(Vec::as_slice)
                );
            }
        }
    }
}
