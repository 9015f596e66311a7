//! What an analysis read, and what it had to leave out.

use serde::{Deserialize, Serialize};

/// The inputs of an analysis, and its remarks on them as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    pub captures: Vec<String>,
    pub peer_captures: Vec<String>,
    /// Key log files. `embedded_secrets` tells of those inside a capture.
    pub key_logs: Vec<String>,
    pub embedded_secrets: bool,
    pub span_files: Vec<String>,
    /// Frames of the first capture, and the time that they cover.
    pub frames: u64,
    pub duration_us: Option<f64>,
    /// Connections given up to stay within the memory limits.
    pub evicted_connections: u64,
    /// Connections to TLS ports whose SYN was sent again and never answered, or was refused.
    #[serde(default)]
    pub unanswered_syns: u64,
    #[serde(default)]
    pub refused_syns: u64,
    /// Connections to TLS ports that closed soon and without a byte, as health checks do.
    #[serde(default)]
    pub empty_connections: u64,
    pub peer_clock: Option<PeerClock>,
    /// Whole sentences, which were also printed to standard error.
    pub warnings: Vec<String>,
}

impl Provenance {
    /// Adds the inputs of a further analysis. Its time and clocks say nothing of the whole.
    pub fn merge(&mut self, other: Self) {
        if *self == Self::default() {
            return *self = other;
        }
        self.captures.extend(other.captures);
        self.peer_captures.extend(other.peer_captures);
        self.key_logs.extend(other.key_logs);
        self.span_files.extend(other.span_files);
        self.warnings.extend(other.warnings);
        self.unanswered_syns = self.unanswered_syns.saturating_add(other.unanswered_syns);
        self.refused_syns = self.refused_syns.saturating_add(other.refused_syns);
        self.empty_connections = self
            .empty_connections
            .saturating_add(other.empty_connections);
        self.embedded_secrets |= other.embedded_secrets;
        self.frames = self.frames.saturating_add(other.frames);
        self.evicted_connections =
            (self.evicted_connections).saturating_add(other.evicted_connections);
        (self.duration_us, self.peer_clock) = (None, None);
    }
}

/// The peer capture's clock against the first capture's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeerClock {
    /// At the first handshake that both hold.
    pub offset_us: f64,
    /// None when the handshakes span too little time to show it.
    pub drift_ppm: Option<f64>,
}
