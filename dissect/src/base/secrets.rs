//! The handshake secrets of a key log, indexed by ClientHello random.

use std::fmt;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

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
    connections: HashMap<ClientRandom, Entry>,
    /// Every kept secret, end to end: the index stays small for logs of millions of lines.
    arena: Vec<u8>,
    /// The connections that have a server's handshake secret, in the order of those lines.
    order: Vec<ClientRandom>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    starts: [u32; 5],
    lengths: [u8; 5],
    has_master: bool,
}

/// What the key log holds for one connection.
#[derive(Clone, Copy)]
pub(crate) struct ConnectionSecrets<'a> {
    pub(crate) client_handshake: Option<&'a [u8]>,
    pub(crate) server_handshake: Option<&'a [u8]>,
    pub(crate) client_early: Option<&'a [u8]>,
    pub(crate) server_traffic: Option<&'a [u8]>,
    client_traffic: Option<&'a [u8]>,
    pub(crate) has_master: bool,
}

impl Secrets {
    /// Records a line. A repeated label replaces the earlier secret, unless it is shorter:
    /// that is a line that was cut.
    pub fn insert(&mut self, label: SecretLabel, random: ClientRandom, secret: &[u8]) {
        let entry = self.connections.entry(random).or_default();
        let slot = match label {
            SecretLabel::ClientHandshake => 0,
            SecretLabel::ServerHandshake => 1,
            SecretLabel::ClientEarly => 2,
            SecretLabel::ServerTraffic => 3,
            SecretLabel::ClientTraffic => 4,
            SecretLabel::Master => return entry.has_master = true,
            SecretLabel::Other => return,
        };
        let (Ok(start), Ok(length)) = (u32::try_from(self.arena.len()), u8::try_from(secret.len()))
        else {
            return;
        };
        if label == SecretLabel::ServerHandshake && entry.lengths[slot] == 0 && length > 0 {
            self.order.push(random);
        }
        if length >= entry.lengths[slot] {
            (entry.starts[slot], entry.lengths[slot]) = (start, length);
            self.arena.extend_from_slice(secret);
        }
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
    pub fn secret(&self, label: SecretLabel, random: &ClientRandom) -> Option<&[u8]> {
        let secrets = self.of(random)?;
        match label {
            SecretLabel::ClientHandshake => secrets.client_handshake,
            SecretLabel::ServerHandshake => secrets.server_handshake,
            SecretLabel::ClientEarly => secrets.client_early,
            SecretLabel::ServerTraffic => secrets.server_traffic,
            SecretLabel::ClientTraffic => secrets.client_traffic,
            SecretLabel::Master | SecretLabel::Other => None,
        }
    }

    pub(crate) fn in_order(&self) -> &[ClientRandom] {
        &self.order
    }

    pub(crate) fn of(&self, random: &ClientRandom) -> Option<ConnectionSecrets<'_>> {
        let entry = self.connections.get(random)?;
        let secret = |slot: usize| {
            let length = usize::from(entry.lengths[slot]);
            (length > 0).then(|| &self.arena[entry.starts[slot] as usize..][..length])
        };
        Some(ConnectionSecrets {
            client_handshake: secret(0),
            server_handshake: secret(1),
            client_early: secret(2),
            server_traffic: secret(3),
            client_traffic: secret(4),
            has_master: entry.has_master,
        })
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({} connections)", self.len())
    }
}
