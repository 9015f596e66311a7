//! Turning an interface's offloads off, as `ethtool -K` does.

use std::io;
use std::iter::zip;
use std::os::fd::AsRawFd;

use socket2::{Domain, Socket, Type};

/// From linux/ethtool.h: `ETHTOOL_STXCSUM`, `ETHTOOL_STSO`, `ETHTOOL_SGSO` and `ETHTOOL_SGRO`.
const SETTERS: [u32; 4] = [0x17, 0x1F, 0x24, 0x2C];

/// Makes every packet on `interface` one that a wire could carry: no larger than the MTU, and
/// with its checksum filled in, without which a forwarded copy would be discarded.
pub(super) fn disable(interface: &str) -> io::Result<()> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    for (slot, byte) in zip(&mut ifr_name[..libc::IFNAMSIZ - 1], interface.bytes()) {
        *slot = byte as libc::c_char;
    }
    for command in SETTERS {
        let mut ethtool_value = [command, 0];
        let ifru_data = ethtool_value.as_mut_ptr().cast();
        let mut request = libc::ifreq {
            ifr_name,
            ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data },
        };
        // SAFETY: `request` holds a terminated name and points to the `struct ethtool_value`
        // that these commands take. Both outlive the call.
        if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
