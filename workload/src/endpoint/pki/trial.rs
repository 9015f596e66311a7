//! One handshake in memory, so that unusable credentials are refused before a run.

use rustls::{ClientConnection, Connection, ServerConnection};
use tlsprof_dissect::Side;

use super::Credentials;
use crate::endpoint::{Error, Settings, config};

/// rustls keeps a flight's encrypted records in one buffer of this size until all have come.
const MAX_FLIGHT_BYTES: usize = 0xffff;

pub(super) fn trial_handshake(settings: &Settings, credentials: &Credentials) -> Result<(), Error> {
    let client = config::client(settings, credentials)?;
    let server = config::server(settings, credentials, || ())?;
    let mut client = ClientConnection::new(client, credentials.server_name()?)?.into();
    let mut server = ServerConnection::new(server)?.into();
    while pass(Side::Client, &mut client, &mut server)?
        + pass(Side::Server, &mut server, &mut client)?
        > 0
    {}
    Ok(())
}

/// Delivers the next flight of `from`, and returns the flight's size.
fn pass(side: Side, from: &mut Connection, to: &mut Connection) -> Result<usize, Error> {
    let mut flight = Vec::new();
    while from.wants_write() && from.write_tls(&mut flight).is_ok() {}
    let too_large = Error::FlightTooLarge {
        side,
        bytes: flight.len(),
    };
    let mut rest = flight.as_slice();
    while !rest.is_empty() {
        if to.read_tls(&mut rest).is_err() {
            return Err(too_large);
        }
        match to.process_new_packets() {
            Ok(_) => {}
            Err(_) if flight.len() > MAX_FLIGHT_BYTES => return Err(too_large),
            Err(error) => return Err(Error::TrialHandshake(error.to_string())),
        }
    }
    // Just over the limit, success would depend on how the network segments the flight.
    match flight.len() > MAX_FLIGHT_BYTES {
        true => Err(too_large),
        false => Ok(flight.len()),
    }
}
