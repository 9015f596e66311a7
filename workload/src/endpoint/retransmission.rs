//! Lets a QUIC handshake retransmit lost data when the congestion window is full.
//!
//! quinn limits retransmissions by the congestion window, and sends probes only in a packet number
//! space that has packets in flight. When a ServerHello is declared lost, the window is full of
//! Handshake packets that the client cannot decrypt and so never acknowledges, and no Initial
//! packet is in flight. The retransmission would then wait for ever. RFC 9002 §7.3.2 lets a sender
//! retransmit before it reduces its window, as TCP does.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use quinn_proto::congestion::{Controller, ControllerFactory};
use quinn_proto::{Connection, RttEstimator};

/// Wraps the controllers of another factory.
pub(super) struct Factory(pub(super) Arc<dyn ControllerFactory + Send + Sync>);

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Retransmitting {
            inner: self.0.clone().build(now, mtu),
            mtu: mtu.into(),
            sent: 0,
            owed: 0,
            is_established: Arc::default(),
        })
    }
}

/// From here on, the connection's own controller decides alone.
pub(super) fn end_handshake(connection: &Connection) {
    let controller = connection.congestion_state().clone_box().into_any();
    if let Some(controller) = controller.downcast_ref::<Retransmitting>() {
        controller.is_established.store(true, Ordering::Relaxed);
    }
}

struct Retransmitting {
    inner: Box<dyn Controller>,
    mtu: u64,
    /// All bytes sent so far, which is an upper bound on the bytes in flight.
    sent: u64,
    /// Lost bytes that may still be retransmitted, whatever the congestion window.
    owed: u64,
    is_established: Arc<AtomicBool>,
}

impl Controller for Retransmitting {
    fn window(&self) -> u64 {
        match self.owed {
            0 => self.inner.window(),
            _ => self.inner.window().max(self.sent + 2 * self.mtu),
        }
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost: u64) {
        if !self.is_established.load(Ordering::Relaxed) && lost > 0 {
            // A retransmission shares its packet with an ACK frame, so it may need one more
            // datagram.
            self.owed += lost + self.mtu;
        }
        self.inner.on_congestion_event(now, sent, persistent, lost);
    }

    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet_number: u64) {
        self.sent += bytes;
        self.owed = self.owed.saturating_sub(bytes);
        self.inner.on_sent(now, bytes, last_packet_number);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.inner.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, idle: bool, largest: Option<u64>) {
        self.inner.on_end_acks(now, in_flight, idle, largest);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.inner.on_mtu_update(mtu);
    }

    fn initial_window(&self) -> u64 {
        self.inner.initial_window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self {
            inner: self.inner.clone_box(),
            is_established: self.is_established.clone(),
            ..*self
        })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
