//! What a thread tells tlsprof. A batch is its process and thread id in one word, and then records.
//!
//! A record starts with one word that holds its kind, its length and a small value. Its data
//! follows.

/// Nanoseconds of `CLOCK_REALTIME`, which is the capture's clock too.
pub(crate) type Nanos = u64;

macro_rules! ops {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// What a thread is doing. Between two packets, work is laid out in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Op {
            $($(#[$doc])* $name,)+
        }

        impl Op {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),+];
        }
    };
}

ops! {
    /// Work for connections whose handshakes are over.
    Others,
    Application,
    LoadRoots,
    Tls,
    Callback,
    ParseShare,
    Keypair,
    Encaps,
    Decaps,
    Sign,
    Verify,
    EcdhParseShare,
    EcdhKeypair,
    EcdhAgree,
    ClassicalSign,
    ClassicalVerify,
    Hash,
    Hkdf,
    Cipher,
    Random,
    ParseCertificate,
    BuildPath,
    Read,
    Write,
    Accept,
    Connect,
    Poll,
    Runnable,
    /// Asleep until the network has something.
    Waiting,
    /// Asleep in the program's own code, on a lock or on anything else that has no wrapper.
    Blocked,
    /// Asleep for a time that the program chose.
    Sleep,
    /// Asleep inside a computation: a page fault or a lock.
    OffCpu,
}

/// A later time can only be corrupt. Sums of earlier times do not overflow.
const LATEST: Nanos = 1 << 62;
/// The most words in a text, which is more than any line of a key log takes.
const TEXT_WORDS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Record<'a> {
    Piece {
        op: Op,
        calls: u16,
        start: Nanos,
        end: Nanos,
    },
    /// The pieces until `Leave` are work for this connection. `is_new` is set before its handshake
    /// begins.
    Enter {
        ssl: u64,
        is_new: bool,
    },
    Leave,
    /// The call read its first data, which had waited in the kernel since about `since`.
    Received {
        fd: u32,
        since: Nanos,
    },
    Accepted {
        fd: u32,
        at: Nanos,
    },
    /// This provider served a post-quantum call. `is_hybrid` is set if the call included a
    /// classical half.
    Provider {
        name: &'a [u8],
        is_hybrid: bool,
    },
    /// A line of the key log.
    Secret(&'a [u8]),
    /// The program is done with a connection.
    Freed {
        at: Nanos,
    },
    /// The thread cannot read its run-queue wait, so a sleep may end in an unseen wait for a CPU.
    RunQueueUnknown,
    End(Ending<'a>),
}

/// How a handshake ended. `version` is OpenSSL's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ending<'a> {
    pub(crate) ssl: u64,
    pub(crate) is_server: bool,
    pub(crate) is_complete: bool,
    pub(crate) random: [u8; 32],
    pub(crate) version: &'a [u8],
}

impl<'a> Record<'a> {
    /// The most words that one record takes.
    pub(crate) const WORDS: usize = 6 + TEXT_WORDS;

    pub(crate) fn write(self, mut put: impl FnMut(u64)) {
        let mut emit = |kind: u8, small: u32, words: &[u64], texts: &[&[u8]]| {
            let limit = 8 * TEXT_WORDS;
            let texts = texts.iter().map(|text| &text[..text.len().min(limit)]);
            let bytes: usize = texts.clone().map(<[u8]>::len).sum();
            let count = words.len() + bytes.div_ceil(8);
            let lengths = (bytes as u64) << 16 | (count as u64) << 8;
            put(u64::from(small) << 32 | lengths | u64::from(kind));
            words.iter().for_each(|&word| put(word));
            for chunk in texts.flat_map(|text| text.chunks(8)) {
                let mut word = [0; 8];
                word[..chunk.len()].copy_from_slice(chunk);
                put(u64::from_le_bytes(word));
            }
        };
        match self {
            Self::Piece {
                op,
                calls,
                start,
                end,
            } => emit(0, u32::from(calls) << 8 | op as u32, &[start, end], &[]),
            Self::Enter { ssl, is_new } => emit(1, is_new.into(), &[ssl], &[]),
            Self::Leave => emit(2, 0, &[], &[]),
            Self::Received { fd, since } => emit(3, fd, &[since], &[]),
            Self::Accepted { fd, at } => emit(4, fd, &[at], &[]),
            Self::Provider { name, is_hybrid } => emit(5, is_hybrid.into(), &[], &[name]),
            Self::Secret(line) => emit(6, 0, &[], &[line]),
            Self::Freed { at } => emit(8, 0, &[at], &[]),
            Self::RunQueueUnknown => emit(9, 0, &[], &[]),
            Self::End(end) => {
                let flags = u32::from(end.is_complete) << 1 | u32::from(end.is_server);
                emit(7, flags, &[end.ssl], &[&end.random, end.version]);
            }
        }
    }

    /// Takes the first record off `words`, with its text in `buffer`. The words may be anything.
    pub(crate) fn read(words: &mut &[u64], buffer: &'a mut Vec<u8>) -> Option<Self> {
        let (&head, rest) = words.split_first()?;
        let (own, rest) = rest.split_at_checked(usize::from((head >> 8) as u8))?;
        let (bytes, small) = (usize::from((head >> 16) as u16), (head >> 32) as u32);
        let (numbers, text) = own.split_at(own.len().checked_sub(bytes.div_ceil(8))?);
        *words = rest;
        buffer.clear();
        buffer.extend(text.iter().flat_map(|word| word.to_le_bytes()).take(bytes));
        let text = &buffer[..];
        Some(match (head as u8, numbers) {
            (0, &[start, end]) if start <= end && end < LATEST => {
                let op = *Op::ALL.get(usize::from(small as u8))?;
                Self::Piece {
                    op,
                    calls: (small >> 8) as u16,
                    start,
                    end,
                }
            }
            (1, &[ssl]) => Self::Enter {
                ssl,
                is_new: small != 0,
            },
            (2, []) => Self::Leave,
            (3, &[since @ ..LATEST]) => Self::Received { fd: small, since },
            (4, &[at @ ..LATEST]) => Self::Accepted { fd: small, at },
            (5, []) => Self::Provider {
                name: text,
                is_hybrid: small != 0,
            },
            (6, []) => Self::Secret(text),
            (7, &[ssl]) => {
                let (&random, version) = text.split_first_chunk()?;
                Self::End(Ending {
                    ssl,
                    is_server: small & 1 != 0,
                    is_complete: small & 2 != 0,
                    random,
                    version,
                })
            }
            (8, &[at @ ..LATEST]) => Self::Freed { at },
            (9, []) => Self::RunQueueUnknown,
            _ => return None,
        })
    }
}
