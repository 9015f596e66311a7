//! The whole handshake around a server's first flight.

use super::writes::{self, DATAGRAM_BYTES};
use super::{FirstFlight, Messages};
use crate::base::byte_time::ByteTime;
use crate::base::thresholds::USUAL_INITCWND;
use crate::base::time::Nanos;
use crate::model::{Side, Transport};
use crate::predict::chain::Path;
use crate::sender::exchange::{Exchange, Flight, Role};
use crate::sender::{Constraints, FlightModel, RECORD_HEADER_BYTES};
use crate::transport::rules_of;

/// Ethernet and IPv4, and then TCP with timestamps, or UDP.
const SEGMENT_HEADER_BYTES: u32 = 14 + 20 + 32;
const DATAGRAM_HEADER_BYTES: u32 = 14 + 20 + 8;
/// A Finished message with its framing, and a Retry packet, roughly. Each is one short packet.
const SHORT_FLIGHT_BYTES: u32 = 100;

impl FirstFlight<'_> {
    pub(in crate::predict::chain) fn exchange(&self, path: &Path) -> Exchange {
        use {Role::*, Side::*};
        let messages = Messages {
            client_hello: self
                .messages
                .client_hello
                .max(path.hello_bytes.unwrap_or(0)),
            ..self.messages
        };
        let padding = path.hello_datagrams.unwrap_or(0) * DATAGRAM_BYTES;
        let (header, hello, opening) = match self.transport {
            Transport::Tcp => {
                let hello = messages.client_hello + RECORD_HEADER_BYTES;
                (SEGMENT_HEADER_BYTES, hello, Some([1, 1]))
            }
            Transport::Quic | Transport::Dtls => {
                let hello = (writes::hello_datagrams(&messages) * DATAGRAM_BYTES).max(padding);
                let retry = path.retry.then_some([hello, SHORT_FLIGHT_BYTES]);
                (DATAGRAM_HEADER_BYTES, hello, retry)
            }
        };
        let mut server = self.model();
        let byte_time = path
            .bits_per_second
            .map(ByteTime::at_rate)
            .unwrap_or_default();
        server.constraints = Constraints {
            header,
            amplification: server
                .constraints
                .amplification
                .filter(|_| opening.is_none()),
            one_way: Nanos((path.rtt.as_nanos() / 2) as i64),
            byte_time,
            return_byte_time: byte_time,
            ..server.constraints
        };
        let usual = Constraints {
            window: rules_of(self.transport).first_burst(USUAL_INITCWND),
            ..server.constraints.clone()
        };
        let flight = |from, role, bytes| Flight {
            from,
            role,
            model: FlightModel::prompt(bytes, from, usual.clone()),
        };
        let mut flights = Vec::new();
        if let Some([question, answer]) = opening {
            flights.extend([
                flight(Client, Opening, question),
                flight(Server, Opening, answer),
            ]);
        }
        let first_flight = Flight {
            from: Server,
            role: ServerFlight,
            model: server,
        };
        flights.extend([flight(Client, Hello, hello), first_flight]);
        flights.push(flight(Client, ClientFlight, SHORT_FLIGHT_BYTES));
        if !messages.is_encrypted() {
            flights.push(flight(Server, ServerFinished, SHORT_FLIGHT_BYTES));
        }
        Exchange {
            flights,
            server_hello_bytes: messages.server_hello,
        }
    }
}
