use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use quinn_proto::crypto::rustls::QuicServerConfig;
use quinn_proto::{DatagramEvent, ServerConfig};
use tlsprof_dissect::Transport;

use super::*;
use crate::endpoint::{Credentials, KeyExchange, config};

/// Serves one connection, whose first Initial gets a Retry.
fn serve_after_retry(mut port: Port, stop: &AtomicBool) {
    let mut session: Option<(ConnectionHandle, Connection)> = None;
    while !stop.load(Ordering::Relaxed) {
        port.sleep(None);
        while let Ok(event) = port.receive() {
            match (event, &mut session) {
                (Some(DatagramEvent::NewConnection(new)), None) if new.may_retry() => {
                    let retry = port.endpoint.retry(new, &mut port.outgoing).unwrap();
                    port.send(&retry).unwrap();
                }
                (Some(DatagramEvent::NewConnection(new)), None) => {
                    let now = Instant::now();
                    session = port.endpoint.accept(new, now, &mut Vec::new(), None).ok();
                }
                (Some(DatagramEvent::ConnectionEvent(_, event)), Some((_, connection))) => {
                    connection.handle_event(event);
                }
                _ => {}
            }
        }
        if let Some((handle, connection)) = &mut session {
            let _ = port.transmit(*handle, connection);
        }
    }
}

#[test]
fn a_retry_is_timed_and_lifts_the_amplification_limit() {
    // The default chain is ML-DSA-65, which is far over the limit.
    let settings = Settings::default();
    let tls = config::server(&settings, &Credentials::prepare(&settings).unwrap(), || ());

    let server =
        ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls.unwrap()).unwrap()));
    let endpoint = Endpoint::new(quic::endpoint_config(), Some(server.into()), false, None);
    let port = Port::bind("127.0.0.1:0".parse().unwrap(), endpoint).unwrap();
    let target = Target {
        address: port.socket.local_addr().unwrap(),
        name: "localhost".into(),
        transport: Transport::Quic,
        starttls: None,
        proxy_header: None,
    };
    let hello = Hello::new(
        &target,
        KeyExchange::ALL[0],
        Shape::HybridUnacknowledged,
        &[],
    )
    .unwrap();
    let stop = AtomicBool::new(false);
    let result = thread::scope(|scope| {
        scope.spawn(|| serve_after_retry(port, &stop));
        let result = attempt(
            &target,
            hello,
            Deadline::after(Duration::from_secs(30), &stop),
        );
        stop.store(true, Ordering::Relaxed);
        result.unwrap()
    });
    assert_eq!(result.ending, Ending::Complete);
    assert_eq!(result.hello_datagrams, Some(2));
    assert!(result.quic_retry.is_some_and(|cost| cost < result.time));
    assert_eq!(result.hello_retry, None);
    assert_eq!(result.amplification_stall, Some(false));
}
