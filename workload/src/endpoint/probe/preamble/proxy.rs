//! The header of HAProxy's PROXY protocol.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use crate::choice::{choices, choose};

const V2_SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
/// Version 2, and the command PROXY.
const V2_COMMAND: u8 = 0x21;

choices! {
    /// A version of the PROXY protocol.
    ProxyHeader {
        #[display("v1")]
        V1,
        #[display("v2")]
        V2,
    }
}

impl ProxyHeader {
    pub(in crate::endpoint::probe) fn bytes(self, from: SocketAddr, to: SocketAddr) -> Vec<u8> {
        let (name, family_and_protocol) = match to {
            SocketAddr::V4(_) => ("TCP4", 0x11),
            SocketAddr::V6(_) => ("TCP6", 0x21),
        };
        if self == Self::V1 {
            let addresses = format!("{} {} {} {}", from.ip(), to.ip(), from.port(), to.port());
            return format!("PROXY {name} {addresses}\r\n").into();
        }
        let octets = |address: SocketAddr| match address.ip() {
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        };
        let ports = [from.port(), to.port()].map(u16::to_be_bytes).concat();
        let addresses = [octets(from), octets(to), ports].concat();
        let fields = [V2_COMMAND, family_and_protocol, 0, addresses.len() as u8];
        [V2_SIGNATURE, &fields, &addresses].concat()
    }
}

impl FromStr for ProxyHeader {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version = format!("v{}", text.trim_start_matches(['v', 'V']));
        choose(&version, "version", Self::ALL)
    }
}
