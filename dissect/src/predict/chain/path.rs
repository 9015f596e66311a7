//! The lossy path on which a chain's handshake is predicted.

use std::time::Duration;

use crate::base::units::{format_micros, format_rate};
use crate::model::Transport;
use crate::predict::lossy::PathLoss;
use crate::transport::rules_of;

/// The path that a tail is predicted for, and what else happens on it.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub loss: PathLoss,
    pub rtt: Duration,
    pub bits_per_second: Option<u64>,
    pub response_bytes: Option<u32>,
    /// What the ClientHello is padded to, over TCP and over QUIC.
    pub hello_bytes: Option<u32>,
    pub hello_datagrams: Option<u32>,
    /// A QUIC server sends a Retry.
    pub retry: bool,
}

impl Path {
    /// A fast link, and a handshake alone.
    pub fn new(loss: PathLoss, rtt: Duration) -> Self {
        Self {
            loss,
            rtt,
            bits_per_second: None,
            response_bytes: None,
            hello_bytes: None,
            hello_datagrams: None,
            retry: false,
        }
    }

    /// Completes "under …".
    pub fn describe(&self) -> String {
        let (loss, rtt) = (self.loss.describe(), self.rtt.as_secs_f64() * 1e6);
        let link = (self.bits_per_second).map(|rate| format!(" and {}", format_rate(rate as f64)));
        format!(
            "{loss}, at an RTT of {}{}",
            format_micros(rtt),
            link.unwrap_or_default()
        )
    }

    /// What the tail over this transport takes for granted.
    pub fn assumption(transport: Transport) -> &'static str {
        rules_of(transport).recovery_assumption()
    }
}
