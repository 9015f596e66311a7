//! A packet socket with a receive ring (`TPACKET_V2`, see packet(7)).
//!
//! A plain socket's buffer is capped by `rmem_max`, which only root can raise and which one
//! burst can fill. A ring has no such cap, and stamps each frame as it arrives.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};
use std::{io, mem, slice};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::net::if_::if_nametoindex;

use socket2::{Domain, Socket, Type};

const RING_BYTES: usize = 16 << 20;
const BLOCK_BYTES: usize = 128 << 10;

/// Room in a slot for the kernel's header and the Ethernet header.
const SLOT_OVERHEAD: usize = 128;

/// Receives and sends the IPv4 frames of one interface.
pub(in crate::lab) struct Port {
    socket: Socket,
    ring: MmapRaw,
    slot_bytes: usize,
    /// The offset of the slot that the kernel fills next.
    next: usize,
}

impl Port {
    pub(in crate::lab) fn open(interface: &str, mtu: u32) -> io::Result<Self> {
        let socket = Socket::new(Domain::PACKET, Type::RAW, None)?;
        let slot_bytes = (mtu as usize + SLOT_OVERHEAD).next_power_of_two();
        let layout = libc::tpacket_req {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: (RING_BYTES / BLOCK_BYTES) as u32,
            tp_frame_size: slot_bytes as u32,
            tp_frame_nr: (RING_BYTES / slot_bytes) as u32,
        };
        let version = libc::tpacket_versions::TPACKET_V2 as libc::c_int;
        set_option(&socket, libc::PACKET_VERSION, &version)?;
        set_option(&socket, libc::PACKET_RX_RING, &layout)?;
        bind(&socket, interface)?;
        Ok(Self {
            ring: MmapOptions::new().len(RING_BYTES).map_raw(&socket)?,
            socket,
            slot_bytes,
            next: 0,
        })
    }

    /// Hands `take` the next frame and the time it arrived, if there is one.
    pub(super) fn receive(&mut self, take: impl FnOnce(&[u8], SystemTime)) -> bool {
        // SAFETY: slots tile the ring, and `next` is the offset of one.
        let slot = unsafe { self.ring.as_mut_ptr().add(self.next) };
        // SAFETY: a slot is aligned and starts with its status word, which both the kernel and
        // this thread use atomically.
        let status = unsafe { AtomicU32::from_ptr(slot.cast()) };
        if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
            return false;
        }
        // SAFETY: the kernel leaves the slot alone until its status is reset below, and the
        // offset and length that it wrote lie inside the slot.
        let (header, frame) = unsafe {
            let header = slot.cast::<libc::tpacket2_hdr>().read();
            let start = slot.add(header.tp_mac.into());
            let frame = slice::from_raw_parts(start, header.tp_snaplen as usize);
            (header, frame)
        };
        let stamp = Duration::new(header.tp_sec.into(), header.tp_nsec);
        take(frame, SystemTime::UNIX_EPOCH + stamp);
        status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.next = (self.next + self.slot_bytes) % RING_BYTES;
        true
    }

    /// Says whether the other end had room for the frame.
    pub(super) fn send(&self, frame: &[u8]) -> io::Result<bool> {
        match self.socket.send(frame) {
            Ok(_) => Ok(true),
            Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Frames that found the ring full since the last call.
    pub(super) fn dropped(&self) -> io::Result<u64> {
        let mut stats = libc::tpacket_stats {
            tp_packets: 0,
            tp_drops: 0,
        };
        let (fd, mut size) = (self.socket.as_raw_fd(), size_of(&stats));
        let (name, value) = (libc::PACKET_STATISTICS, (&raw mut stats).cast());
        // SAFETY: `value` points to `size` writable bytes.
        Errno::result(unsafe { libc::getsockopt(fd, libc::SOL_PACKET, name, value, &mut size) })?;
        Ok(stats.tp_drops.into())
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn set_option<T>(socket: &Socket, name: libc::c_int, value: &T) -> nix::Result<libc::c_int> {
    let (fd, pointer) = (socket.as_raw_fd(), (&raw const *value).cast());
    // SAFETY: the kernel reads no more than the size of `value`.
    Errno::result(unsafe { libc::setsockopt(fd, libc::SOL_PACKET, name, pointer, size_of(value)) })
}

/// A socket that is bound to one protocol does not see the frames that it sends.
fn bind(socket: &Socket, interface: &str) -> nix::Result<libc::c_int> {
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: (libc::ETH_P_IP as u16).to_be(),
        sll_ifindex: if_nametoindex(interface)? as i32,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let pointer = (&raw const address).cast();
    // SAFETY: the kernel reads no more than the size of `address`.
    Errno::result(unsafe { libc::bind(socket.as_raw_fd(), pointer, size_of(&address)) })
}

fn size_of<T>(value: &T) -> libc::socklen_t {
    mem::size_of_val(value) as libc::socklen_t
}
