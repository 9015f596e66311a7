//! One handshake in memory, so that unusable credentials are refused before a run.

use std::io::Read;

use rustls::{ClientConnection, Connection, ServerConnection};
use tlsprof_dissect::Side;

use super::trace::Trace;
use super::{Credentials, Error, Settings, config};

/// rustls keeps a flight's encrypted records in one buffer of this size, until a message ends
/// together with its record. That is seldom before the flight's end.
const MAX_FLIGHT_BYTES: usize = 0xffff;

impl Credentials {
    /// For both ends of a run: generates or reads the credentials, and tests them in a trial
    /// handshake.
    pub fn prepare(settings: &Settings) -> Result<Self, Error> {
        Self::tested(settings, &[])
    }

    /// For a server on its own, under these further host names and addresses. `ca` names the
    /// roots of its clients.
    pub fn for_server(settings: &Settings, names: &[String]) -> Result<Self, Error> {
        let mut own = settings.clone();
        let client_roots = own.ca.take();
        let mut credentials = Self::tested(&own, names)?;
        if let Some(path) = client_roots {
            credentials.trust_clients_of(&path)?;
        }
        Ok(credentials)
    }

    fn tested(settings: &Settings, names: &[String]) -> Result<Self, Error> {
        let credentials = Self::for_both(settings, names)?;
        Trace::ended().during(|| credentials.trial_handshake(settings))?;
        Ok(credentials)
    }

    pub(super) fn trial_handshake(&self, settings: &Settings) -> Result<(), Error> {
        let client = config::client(settings, self)?;
        let server = config::server(settings, self, || ())?;
        let mut client = ClientConnection::new(client, self.server_name()?)?.into();
        let mut server = ServerConnection::new(server)?.into();
        while pass(Side::Client, &mut client, &mut server)?
            + pass(Side::Server, &mut server, &mut client)?
            > 0
        {}
        Ok(())
    }
}

/// Delivers the next flight of `from`, and returns the flight's size.
fn pass(side: Side, from: &mut Connection, to: &mut Connection) -> Result<usize, Error> {
    let mut flight = Vec::new();
    while from.wants_write() && from.write_tls(&mut flight).is_ok() {}
    let too_large = Error::FlightTooLarge {
        side,
        bytes: flight.len(),
    };
    // Just over the limit, success depends on how the network cuts the flight. Single bytes are the
    // worst case.
    let piece = if flight.len() > MAX_FLIGHT_BYTES {
        1
    } else {
        u64::MAX
    };
    let mut rest = flight.as_slice();
    while !rest.is_empty() {
        if to.read_tls(&mut rest.by_ref().take(piece)).is_err() {
            return Err(too_large);
        }
        match to.process_new_packets() {
            Ok(_) => {}
            Err(_) if flight.len() > MAX_FLIGHT_BYTES => return Err(too_large),
            Err(error) => return Err(Error::TrialHandshake(error.to_string())),
        }
    }
    Ok(flight.len())
}
