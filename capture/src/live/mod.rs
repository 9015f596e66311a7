//! Live capture through libpcap.

mod recorder;
mod source;

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
pub use recorder::Recorder;
pub use source::LiveSource;
use tlsprof_dissect::{Frame, LinkType, Timestamp};

/// The kernel hands packets over in blocks, when one is full or this old. Immediate mode would
/// wake the reader for every packet, on a CPU that the handshakes need.
const BLOCK_TIMEOUT_MS: u8 = 20;

/// How long a silent ring is given to hand over its last block.
const DRAIN_PATIENCE: Duration = Duration::from_millis(250);

/// Frames handled between two looks at whether to stop.
const BATCH: usize = 4096;

/// What to capture.
#[derive(Clone, Debug)]
pub struct LiveOptions {
    /// An interface of the calling thread's network namespace, or `any`.
    pub interface: String,
    /// A filter in the syntax of pcap-filter(7).
    pub filter: Option<String>,
    /// The size of the kernel's ring.
    pub buffer_bytes: u32,
    pub promiscuous: bool,
    /// Hand over each packet at once, cut to this many bytes.
    pub immediate_bytes: Option<u16>,
}

impl LiveOptions {
    /// Every packet of this interface, whole, through a 32 MiB ring.
    pub fn new(interface: impl Into<String>) -> Self {
        Self {
            interface: interface.into(),
            filter: None,
            buffer_bytes: 32 << 20,
            promiscuous: false,
            immediate_bytes: None,
        }
    }
}

/// Why a live capture could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error(
        "no permission to capture on {interface}: run as root, or grant it once with \
         `sudo setcap cap_net_raw=ep $(command -v tlsprof)`"
    )]
    Permission { interface: String },
    #[error("there is no interface {interface:?}; this host has {}", known.join(", "))]
    NoSuchInterface {
        interface: String,
        known: Vec<String>,
    },
    #[error("{filter:?} is not a capture filter: {reason}; see pcap-filter(7)")]
    Filter { filter: String, reason: String },
    #[error("cannot capture on {interface}: {reason}")]
    Failed { interface: String, reason: String },
    #[error("cannot write {}: {reason}", path.display())]
    Write {
        path: std::path::PathBuf,
        reason: std::io::Error,
    },
}

impl LiveError {
    /// libpcap's status codes do not pass through the pcap crate, so its text has to serve.
    fn of(interface: &str, error: pcap::Error) -> Self {
        let (interface, reason) = (interface.to_owned(), reason(error));
        if reason.contains("not permitted") || reason.contains("permission") {
            return Self::Permission { interface };
        }
        let known = LiveCapture::interfaces();
        if known.is_empty() || known.contains(&interface) {
            return Self::Failed { interface, reason };
        }
        Self::NoSuchInterface { interface, known }
    }
}

fn reason(error: pcap::Error) -> String {
    match error {
        pcap::Error::PcapError(text) => text,
        other => other.to_string(),
    }
}

/// How complete a live capture is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LiveCounts {
    /// Frames that were read.
    pub frames: u64,
    /// Packets that the kernel dropped because the ring was full.
    pub dropped: u64,
}

/// An open capture. It stays bound to its interface when it moves to another thread.
pub struct LiveCapture {
    handle: pcap::Capture<pcap::Active>,
    pub interface: String,
    pub link: LinkType,
    frames: u64,
}

impl LiveCapture {
    /// Starts capturing. Packets wait in the ring from now on, and no privilege is needed again.
    pub fn open(options: &LiveOptions) -> Result<Self, LiveError> {
        let activate = || {
            let mut device = pcap::Capture::from_device(options.interface.as_str())?;
            if let Some(bytes) = options.immediate_bytes {
                device = device.immediate_mode(true).snaplen(bytes.into());
            }
            device
                .precision(pcap::Precision::Nano)
                .promisc(options.promiscuous && options.interface != "any")
                .buffer_size(options.buffer_bytes.try_into().unwrap_or(i32::MAX))
                .timeout(BLOCK_TIMEOUT_MS.into())
                .open()?
                .setnonblock()
        };
        let mut handle = activate().map_err(|error| LiveError::of(&options.interface, error))?;
        // libpcap would let a program that tlsprof starts inherit the socket, and its privilege.
        fcntl(handle.as_fd(), FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))
            .map_err(|error| LiveError::of(&options.interface, io::Error::from(error).into()))?;
        if let Some(filter) = &options.filter {
            handle
                .filter(filter, true)
                .map_err(|error| LiveError::Filter {
                    filter: filter.clone(),
                    reason: reason(error),
                })?;
        }
        Ok(Self {
            link: link_type(handle.get_datalink()),
            handle,
            interface: options.interface.clone(),
            frames: 0,
        })
    }

    /// The interfaces that can be named, with `any`.
    pub fn interfaces() -> Vec<String> {
        let devices = pcap::Device::list().unwrap_or_default();
        let mut names: Vec<_> = devices.into_iter().map(|device| device.name).collect();
        // libpcap also offers buses that carry no IP.
        let buses = ["bluetooth", "dbus-", "nfqueue", "usbmon"];
        names.retain(|name| !buses.iter().any(|bus| name.starts_with(bus)));
        names
    }

    /// Hands `each` the frames that are ready, after waiting some tens of milliseconds at most
    /// for the first, and says how many there were.
    fn read(&mut self, each: impl FnMut(Frame<'_>)) -> Result<usize, LiveError> {
        self.wait();
        self.take(BATCH, each)
    }

    /// Waits some tens of milliseconds at most for a frame.
    pub fn wait(&self) {
        let mut ring = [PollFd::new(self.handle.as_fd(), PollFlags::POLLIN)];
        // A signal ends the wait early; libpcap reports any real fault of the socket.
        let _ = poll(&mut ring, 2 * BLOCK_TIMEOUT_MS);
    }

    /// Hands `each` up to `most` frames, without waiting.
    pub fn take(
        &mut self,
        most: usize,
        mut each: impl FnMut(Frame<'_>),
    ) -> Result<usize, LiveError> {
        let read = self.handle.dispatch(Some(most), |packet| {
            self.frames += 1;
            each(Frame {
                number: self.frames,
                at: timestamp(packet.header),
                link: self.link,
                bytes: packet.data,
                wire_len: packet.header.len,
            });
        });
        read.map_err(|error| self.failed(error))
    }

    /// Hands `each` the frames that the kernel has taken so far but not yet passed on.
    fn drain(&mut self, mut each: impl FnMut(Frame<'_>)) -> Result<(), LiveError> {
        let stats = self.handle.stats().map_err(|error| self.failed(error))?;
        let taken = u64::from(stats.received.wrapping_sub(stats.dropped));
        // On loopback the kernel counts each packet twice, so the count may never be reached.
        let mut last_frame = Instant::now();
        while self.frames < taken && last_frame.elapsed() < DRAIN_PATIENCE {
            if self.read(&mut each)? > 0 {
                last_frame = Instant::now();
            }
        }
        Ok(())
    }

    /// Frames read and packets dropped so far.
    pub fn counts(&mut self) -> Result<LiveCounts, LiveError> {
        let stats = self.handle.stats().map_err(|error| self.failed(error))?;
        Ok(LiveCounts {
            frames: self.frames,
            dropped: stats.dropped.into(),
        })
    }

    fn failed(&self, error: pcap::Error) -> LiveError {
        LiveError::Failed {
            interface: self.interface.clone(),
            reason: reason(error),
        }
    }
}

/// At nanosecond precision, `tv_usec` holds nanoseconds.
#[allow(
    clippy::useless_conversion,
    reason = "the fields have 32 bits on some boards"
)]
fn timestamp(header: &pcap::PacketHeader) -> Timestamp {
    let (seconds, nanos) = (i64::from(header.ts.tv_sec), i64::from(header.ts.tv_usec));
    Timestamp::from_nanos(seconds.saturating_mul(1_000_000_000)) + nanos
}

/// libpcap gives a `DLT_` number, which for raw IP is not the number that files use.
fn link_type(dlt: pcap::Linktype) -> LinkType {
    const DLT_RAW: i32 = 12;
    match dlt.0 {
        DLT_RAW => LinkType::RAW,
        other => LinkType(other as u16),
    }
}

/// What the loaded libpcap calls itself, such as `1.10.3 (with TPACKET_V3)`.
pub fn libpcap_version() -> String {
    unsafe extern "C" {
        safe fn pcap_lib_version() -> *const std::ffi::c_char;
    }
    // SAFETY: libpcap returns a string constant.
    let text = unsafe { std::ffi::CStr::from_ptr(pcap_lib_version()) }.to_string_lossy();
    text.trim_start_matches("libpcap version ").to_owned()
}
