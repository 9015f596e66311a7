//! DTLS 1.3's record protection, with its masked sequence numbers (RFC 9147 §4.2 and §5.9).

use ring::aead::quic::HeaderProtectionKey;

use super::record::{Form, Record};
use crate::tls::{Opener, Secret, Suite};

/// The keys of one side in one epoch.
pub(super) struct Keys {
    opener: Opener,
    mask: HeaderProtectionKey,
}

pub(super) struct Opened {
    pub(super) number: u64,
    pub(super) kind: u8,
    pub(super) content: Vec<u8>,
}

impl Keys {
    pub(super) fn new(suite: Suite, secret: &[u8]) -> Option<Self> {
        let secret = Secret::new(suite, secret).for_dtls();
        Some(Self {
            opener: Opener::new(suite, &secret, [b"key", b"iv"])?,
            mask: secret.mask_key(suite, b"sn")?,
        })
    }

    /// An epoch begins at 0, and a handshake is over before the truncated number has wrapped twice.
    pub(super) fn open(&self, record: &Record) -> Option<Opened> {
        let Form::Unified { number_at, width } = record.form else {
            return None;
        };
        let mask = self.mask.new_mask(record.body.get(..16)?).ok()?;
        let (mut header, mut truncated) = (record.header.to_vec(), 0);
        for (byte, mask) in header[number_at..number_at + width].iter_mut().zip(mask) {
            *byte ^= mask;
            truncated = truncated << 8 | u64::from(*byte);
        }
        [truncated, truncated + (1 << (8 * width))]
            .into_iter()
            .find_map(|number| {
                let mut content = record.body.to_vec();
                let length = self.opener.open(number, &header, &mut content)?;
                let end = content[..length].iter().rposition(|&byte| byte != 0)?;
                let kind = content[end];
                content.truncate(end);
                Some(Opened {
                    number,
                    kind,
                    content,
                })
            })
    }
}
