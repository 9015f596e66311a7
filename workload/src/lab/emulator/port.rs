//! A packet socket with a receive ring (`TPACKET_V2`, see packet(7)).
//!
//! A plain socket's buffer is capped by `rmem_max`, which only root can raise and which one
//! burst can fill. A ring has no such cap, and stamps each frame as it arrives.

use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};
use std::{io, mem, slice};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::net::if_::if_nametoindex;

use socket2::{Domain, Socket, Type};

const LEAST_RING_BYTES: usize = 16 << 20;
const LEAST_SLOTS: usize = 512;
const BLOCK_BYTES: usize = 128 << 10;

/// Room in a slot for the kernel's header and the Ethernet header.
const SLOT_OVERHEAD: usize = 128;

/// The longest IP packet, which bounds what segmentation offload hands over at once.
const OFFLOADED_BYTES: usize = 1 << 16;

/// A `virtio_net_hdr`, which says how a frame is still to be cut into segments and checksummed.
/// All zeros mean that the frame is finished.
pub(super) type Offload = [u8; 10];

/// Receives and sends the IPv4 frames of one interface.
pub(in crate::lab) struct Port {
    socket: Socket,
    ring: MmapRaw,
    slot_bytes: usize,
    /// Whether an [`Offload`] precedes each frame.
    offloads: bool,
    /// The offset of the slot that the kernel fills next.
    next: usize,
}

impl Port {
    pub(in crate::lab) fn open(interface: &str, mtu: u32, offloads: bool) -> io::Result<Self> {
        let socket = Socket::new(Domain::PACKET, Type::RAW, None)?;
        let longest = if offloads {
            OFFLOADED_BYTES
        } else {
            mtu as usize
        };
        let slot_bytes = (longest + SLOT_OVERHEAD).next_power_of_two();
        let ring_bytes = LEAST_RING_BYTES.max(LEAST_SLOTS * slot_bytes);
        if offloads {
            set_option(&socket, libc::PACKET_VNET_HDR, &libc::c_int::from(true))?;
        }
        let layout = libc::tpacket_req {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: (ring_bytes / BLOCK_BYTES) as u32,
            tp_frame_size: slot_bytes as u32,
            tp_frame_nr: (ring_bytes / slot_bytes) as u32,
        };
        let version = libc::tpacket_versions::TPACKET_V2 as libc::c_int;
        set_option(&socket, libc::PACKET_VERSION, &version)?;
        set_option(&socket, libc::PACKET_RX_RING, &layout)?;
        bind(&socket, interface)?;
        Ok(Self {
            ring: MmapOptions::new().len(ring_bytes).map_raw(&socket)?,
            socket,
            slot_bytes,
            offloads,
            next: 0,
        })
    }

    /// Hands `take` the next frame and the time it arrived, if there is one.
    pub(super) fn receive(&mut self, take: impl FnOnce(Offload, &[u8], SystemTime)) -> bool {
        // SAFETY: slots tile the ring, and `next` is the offset of one.
        let slot = unsafe { self.ring.as_mut_ptr().add(self.next) };
        // SAFETY: a slot is aligned and starts with its status word, which both the kernel and
        // this thread use atomically.
        let status = unsafe { AtomicU32::from_ptr(slot.cast()) };
        if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
            return false;
        }
        // SAFETY: the kernel leaves the slot alone until its status is reset below, and the
        // offset and length that it wrote lie inside the slot. With `PACKET_VNET_HDR`, so does the
        // header that it wrote just before the frame.
        let (header, offload, frame) = unsafe {
            let header = slot.cast::<libc::tpacket2_hdr>().read();
            let start = slot.add(header.tp_mac.into());
            let frame = slice::from_raw_parts(start, header.tp_snaplen as usize);
            let offload = self.offloads.then(|| start.cast::<Offload>().sub(1).read());
            (header, offload.unwrap_or_default(), frame)
        };
        let stamp = Duration::new(header.tp_sec.into(), header.tp_nsec);
        take(offload, frame, SystemTime::UNIX_EPOCH + stamp);
        status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.next = (self.next + self.slot_bytes) % self.ring.len();
        true
    }

    /// Says whether the other end had room for the frame.
    pub(super) fn send(&self, offload: Offload, frame: &[u8]) -> io::Result<bool> {
        let parts = [IoSlice::new(&offload), IoSlice::new(frame)];
        match (self.socket).send_vectored(&parts[usize::from(!self.offloads)..]) {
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
