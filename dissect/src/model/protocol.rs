//! The transports, and the stages of a handshake over any of them.

use super::named_enum;

named_enum! {
    /// What carried the handshake.
    Transport {
        Tcp = "tcp",
        Quic = "quic",
        Dtls = "dtls",
    }
}

named_enum! {
    /// The last milestone that a handshake passed.
    Stage {
        /// The connection opened, and the client sent nothing.
        Connected = "connected",
        ClientHello = "client_hello",
        HelloRetry = "hello_retry",
        ServerHello = "server_hello",
        /// The server's first flight is whole.
        ServerFlight = "server_flight",
        /// The client has sent Finished, and the server has not, as below TLS 1.3.
        ClientFlight = "client_flight",
        Finished = "finished",
    }
}
