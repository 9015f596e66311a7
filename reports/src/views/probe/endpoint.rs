//! What a probe found at one address of one target.

use std::net::SocketAddr;

use itertools::Itertools;
use serde::Serialize;
use tlsprof_dissect::{Remedy, Transport};

#[derive(Serialize)]
pub struct Endpoint {
    #[serde(flatten)]
    pub facts: Facts,
    pub attempts: Vec<Attempt>,
    pub follow_ups: Vec<Attempt>,
    #[serde(skip)]
    pub words: Words,
}

/// The fields that fit one row of CSV.
#[derive(Clone, Serialize)]
pub struct Facts {
    pub target: String,
    pub address: Option<SocketAddr>,
    pub transport: Transport,
    pub starttls: Option<String>,
    pub verdict: String,
    pub reason: Option<String>,
    pub ready: Option<bool>,
    pub explanation: String,
    pub remedy: Option<&'static str>,
    pub version: Option<u16>,
    pub group: Option<u16>,
    pub group_name: Option<String>,
    pub post_quantum_groups: Option<Groups>,
    pub hello_retry: Option<bool>,
    pub hello_retry_us: Option<f64>,
    pub without_share: Option<String>,
    pub quic_retry: Option<bool>,
    pub quic_retry_us: Option<f64>,
    pub amplification_stall: Option<bool>,
    pub classical_amplification_stall: Option<bool>,
    pub chain_bytes: Option<u32>,
    pub predicted_mldsa44_extra_round_trips: Option<u32>,
    pub predicted_mldsa65_extra_round_trips: Option<u32>,
}

/// Code points.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Groups {
    List(Vec<u16>),
    /// For CSV, with spaces between them.
    Cell(String),
}

/// What only people read.
#[derive(Default)]
pub struct Words {
    /// A few words for a line of a table.
    pub result: String,
    pub remedy: Option<Remedy>,
    /// Whether the endpoint is ready, and chooses the post-quantum group.
    pub is_post_quantum: bool,
    pub group_names: Option<String>,
    /// Sentences on round trips that the handshakes took beyond the least.
    pub extra_round_trips: Vec<String>,
    /// What the names of the shapes mean.
    pub legend: String,
}

/// One handshake.
#[derive(Serialize)]
pub struct Attempt {
    pub shape: String,
    pub hello_bytes: usize,
    pub reached: String,
    pub ending: &'static str,
    pub detail: Option<String>,
    pub group_name: Option<String>,
    pub time_us: f64,
    /// The verdict of the whole probe, repeated for the formats that have only rows.
    pub verdict: String,
    pub hello_datagrams: Option<u64>,
    pub hello_retry_us: Option<f64>,
    pub quic_retry_us: Option<f64>,
    #[serde(skip)]
    pub words: AttemptWords,
}

pub struct AttemptWords {
    pub shape: &'static str,
    pub reached: &'static str,
    pub result: String,
}

impl Facts {
    /// The target, with the address unless the target shows it.
    pub fn name(&self) -> String {
        match self.address.map(|address| address.ip().to_string()) {
            Some(ip) if !self.target.contains(&ip) => format!("{} at {ip}", self.target),
            _ => self.target.clone(),
        }
    }

    pub(super) fn for_csv(&self) -> Self {
        let mut facts = self.clone();
        if let Some(Groups::List(codes)) = &self.post_quantum_groups {
            facts.post_quantum_groups = Some(Groups::Cell(codes.iter().join(" ")));
        }
        facts
    }
}
