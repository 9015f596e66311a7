//! The operations that the endpoints time.

use tlsprof_dissect::HostCause;
use tlsprof_dissect::spans::Kind;

macro_rules! operations {
    ($($(#[$doc:meta])* $op:ident = $cause:ident $name:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Op {
            /// Asleep until the network has something.
            Wait,
            $($(#[$doc])* $op,)+
        }

        impl Op {
            pub(super) fn label(self) -> (Kind, &'static str) {
                match self {
                    Self::Wait => (Kind::Wait, "network"),
                    $(Self::$op => (Kind::Busy(HostCause::$cause), $name),)+
                }
            }
        }
    };
}

operations! {
    Keypair = Oqs "keypair",
    Encaps = Oqs "encaps",
    Decaps = Oqs "decaps",
    Sign = Oqs "sign",
    Verify = Oqs "verify",
    EcdhKeypair = Classical "ecdh_keypair",
    EcdhAgree = Classical "ecdh_agree",
    ClassicalSign = Classical "classical_sign",
    ClassicalVerify = Classical "classical_verify",
    Hash = Symmetric "hash",
    Hkdf = Symmetric "hkdf",
    Prf = Symmetric "prf",
    AeadKey = Symmetric "aead_key",
    Encrypt = Symmetric "encrypt",
    Decrypt = Symmetric "decrypt",
    Random = Symmetric "random",
    /// SLH-DSA is not in this liboqs, and is nothing but hashing.
    SlhDsaSign = Symmetric "slh_dsa_sign",
    SlhDsaVerify = Symmetric "slh_dsa_verify",
    BuildPath = Certificates "build_path",
    ParseLeaf = Certificates "parse_leaf",
    Decompress = Certificates "decompress",
    Tls = Tls "rustls",
    Quic = Tls "quinn",
    Connect = Syscalls "connect",
    /// A read that does not block.
    Read = Syscalls "read",
    BlockingRead = Syscalls "read",
    Socket = Syscalls "socket",
    Write = Syscalls "write",
    Poll = Syscalls "poll",
    ThreadStart = Syscalls "thread_start",
    Runnable = RunQueue "runnable",
    Queued = WorkerQueue "queued",
    Log = Logging "log",
    Delay = Application "delay",
    /// A marker of zero length, which says that the client did not get the whole response.
    ResponseCut = Application "response_cut",
    /// The endpoints' own code, between the other operations.
    Application = Application "connection",
    /// Neither on a CPU nor waiting for one: a page fault, a lock, or the hypervisor.
    OffCpu = Other "off_cpu",
}

impl Op {
    /// Whether packets are sent or received in this operation, so that its exact time matters.
    pub(super) fn touches_network(self) -> bool {
        matches!(
            self,
            Self::Connect | Self::Read | Self::BlockingRead | Self::Write | Self::Poll
        )
    }

    /// Whether the operation is expected to put the thread to sleep.
    pub(super) fn may_sleep(self) -> bool {
        let on_the_network = matches!(self, Self::Connect | Self::BlockingRead | Self::Poll);
        on_the_network || self.asleep() == self
    }

    /// The operation that a sleep inside this operation is charged to.
    pub(super) fn asleep(self) -> Self {
        match self {
            Self::Log | Self::Delay | Self::Queued => self,
            _ if self.touches_network() => Self::Wait,
            _ => Self::OffCpu,
        }
    }
}
