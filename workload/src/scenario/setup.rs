//! All the settings of one run.

use smart_default::SmartDefault;
use tlsprof_dissect::Transport;

use crate::endpoint::Settings;
use crate::error::Conflict;
use crate::lab::{Fault, Path};
use crate::meter::EnergySource;

/// The settings of one run.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Setup {
    pub endpoints: Settings,
    pub path: Path,
    #[default = true]
    pub capture: bool,
    pub embed_keys: bool,
    #[default(EnergySource::Auto)]
    pub energy: EnergySource,
    #[default = 1]
    pub repeats: u64,
}

impl Setup {
    /// QUIC has its own congestion control, so the kernel need not have the same one.
    pub fn tcp_congestion(&self) -> Option<&str> {
        (self.endpoints.transport == Transport::Tcp).then_some(&self.endpoints.congestion)
    }

    /// Finds the first contradiction.
    pub(super) fn check(&self) -> Result<(), Conflict> {
        self.endpoints.check()?;
        if self.path.offload && self.path.impairments.black_hole.is_some() {
            return Err(Conflict {
                parameter: "black-hole",
                message: "an offloaded packet has no size on the wire; leave out offload",
            });
        }
        if self.endpoints.transport != Transport::Quic {
            return Ok(());
        }
        let path = &self.path;
        let link = &path.impairments;
        let needs_tcp = |faults: &[Fault]| faults.iter().any(Fault::needs_tcp);
        let no_such_packet = "QUIC's datagrams are named client:N and server:N";
        let tcp_only = "this setting applies to TCP only";
        let conflicts = [
            (needs_tcp(&link.drop), "drop", no_such_packet),
            (needs_tcp(&link.hold), "hold", no_such_packet),
            (needs_tcp(&link.duplicate), "duplicate", no_such_packet),
            (link.middlebox.is_some(), "middlebox", tcp_only),
            (path.client_initcwnd.is_some(), "client-initcwnd", tcp_only),
            (path.receive_window.is_some(), "receive-window", tcp_only),
            (path.offload, "offload", tcp_only),
            (path.mtu < 1228, "mtu", "QUIC needs an MTU of at least 1228"),
        ];
        match conflicts.into_iter().find(|conflict| conflict.0) {
            Some((_, parameter, message)) => Err(Conflict { parameter, message }),
            None => Ok(()),
        }
    }
}
