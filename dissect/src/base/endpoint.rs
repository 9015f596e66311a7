//! An address and a port in whole words. Every packet's are compared and hashed, and the standard
//! types, which are enums of unaligned bytes, stall the processor when that follows their making.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

const V4_MAPPED: u64 = 0xffff << 32;
const IS_V6: u64 = 1 << 16;

/// The default is no host's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Endpoint {
    /// IPv4 is mapped into IPv6.
    high: u64,
    low: u64,
    /// The port, and above it [`IS_V6`].
    rest: u64,
}

impl Endpoint {
    #[inline]
    pub(crate) fn with_port(self, port: u16) -> Self {
        Self {
            rest: self.rest & IS_V6 | u64::from(port),
            ..self
        }
    }

    /// With port 0.
    #[inline]
    pub(crate) fn host(self) -> Self {
        self.with_port(0)
    }

    #[inline]
    pub(crate) fn port(self) -> u16 {
        self.rest as u16
    }

    pub(crate) fn is_ipv6(self) -> bool {
        self.rest & IS_V6 != 0
    }

    /// As an IPv6 address, the high half first.
    #[inline]
    pub(crate) fn address(self) -> (u64, u64) {
        (self.high, self.low)
    }

    #[inline]
    pub(crate) fn ip(self) -> IpAddr {
        match self.is_ipv6() {
            true => Ipv6Addr::from_bits(u128::from(self.high) << 64 | u128::from(self.low)).into(),
            false => Ipv4Addr::from_bits(self.low as u32).into(),
        }
    }

    #[inline]
    pub(crate) fn socket(self) -> SocketAddr {
        SocketAddr::new(self.ip(), self.port())
    }
}

impl From<[u8; 4]> for Endpoint {
    #[inline]
    fn from(address: [u8; 4]) -> Self {
        Self {
            high: 0,
            low: V4_MAPPED | u64::from(u32::from_be_bytes(address)),
            rest: 0,
        }
    }
}

impl From<[u8; 16]> for Endpoint {
    #[inline]
    fn from(address: [u8; 16]) -> Self {
        let bits = u128::from_be_bytes(address);
        Self {
            high: (bits >> 64) as u64,
            low: bits as u64,
            rest: IS_V6,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapped_address_stays_apart_from_the_one_that_it_maps() {
        let v4 = Endpoint::from([192, 0, 2, 1]).with_port(443);
        let v6 =
            Endpoint::from(Ipv4Addr::new(192, 0, 2, 1).to_ipv6_mapped().octets()).with_port(443);
        assert_eq!(v4.socket().to_string(), "192.0.2.1:443");
        assert_eq!(v6.socket().to_string(), "[::ffff:192.0.2.1]:443");
        assert_ne!(v4, v6);
    }
}
