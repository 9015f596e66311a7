//! The lines of a key log: `LABEL CLIENT_RANDOM SECRET`.

use std::collections::HashSet;

use tlsprof_dissect::{ClientRandom, SecretLabel, Secrets};

const RANDOM_DIGITS: usize = 64;

const LABELS: [(&[u8], SecretLabel); 6] = [
    (
        b"CLIENT_HANDSHAKE_TRAFFIC_SECRET",
        SecretLabel::ClientHandshake,
    ),
    (
        b"SERVER_HANDSHAKE_TRAFFIC_SECRET",
        SecretLabel::ServerHandshake,
    ),
    (b"CLIENT_EARLY_TRAFFIC_SECRET", SecretLabel::ClientEarly),
    (b"SERVER_TRAFFIC_SECRET_0", SecretLabel::ServerTraffic),
    (b"CLIENT_TRAFFIC_SECRET_0", SecretLabel::ClientTraffic),
    (b"CLIENT_RANDOM", SecretLabel::Master),
];

#[derive(Default)]
pub(super) struct Lines {
    count: u64,
    /// A connection's lines come together, so its random is decoded once.
    previous: Option<([u8; RANDOM_DIGITS], ClientRandom)>,
    /// When set, these connections' lines go to `excerpt`, and nothing goes to the secrets.
    pub(super) wanted: Option<HashSet<ClientRandom>>,
    pub(super) excerpt: Vec<u8>,
    pub(super) malformed: u64,
    pub(super) first_malformed: Option<u64>,
    pub(super) saw_secret: bool,
    pub(super) saw_private_key: bool,
}

impl Lines {
    /// Parses every line that has its ending, and returns how many bytes those took.
    pub(super) fn parse(&mut self, text: &[u8], secrets: &mut Secrets) -> usize {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text) {
            if !self.line(&text[start..end], secrets) {
                self.malformed += 1;
                self.first_malformed.get_or_insert(self.count + 1);
            }
            self.count += u64::from(text[end] == b'\n');
            start = end + 1;
        }
        start
    }

    /// Parses one line, and returns whether it is well formed.
    pub(super) fn line(&mut self, line: &[u8], secrets: &mut Secrets) -> bool {
        tidy_fields(line).is_some_and(|fields| self.record(fields, secrets).is_some())
            || self.untidy_line(line, secrets)
    }

    /// Allows any spacing, quotes, a comment, and text before the label: a
    /// logger's prefix, or the start of a line whose writer was killed.
    #[cold]
    fn untidy_line(&mut self, line: &[u8], secrets: &mut Secrets) -> bool {
        let line = line.split(|&byte| byte == b'#').next().unwrap_or_default();
        let is_gap = |byte: &u8| !byte.is_ascii_graphic() || b"\"',".contains(byte);
        let words: Vec<_> = line.split(is_gap).filter(|word| !word.is_empty()).collect();
        let mut found = false;
        for triple in words.windows(3) {
            found |= self
                .record([triple[0], triple[1], triple[2]], secrets)
                .is_some();
        }
        self.saw_private_key |= line.trim_ascii_end().ends_with(b"PRIVATE KEY-----");
        // `RSA` lines are an older form for TLS 1.2, and name no client random.
        found || words.first().is_none_or(|first| *first == b"RSA")
    }

    fn record(&mut self, fields: [&[u8]; 3], secrets: &mut Secrets) -> Option<()> {
        let [label, random, secret] = fields;
        let digits: &[u8; RANDOM_DIGITS] = random.try_into().ok()?;
        let (random, is_known) = match &self.previous {
            Some((previous, random)) if previous == digits => (*random, true),
            _ => {
                let mut random = ClientRandom::default();
                decode_hex(digits, &mut random.0)?;
                (random, false)
            }
        };
        let label = classify(label);
        let mut bytes = [0; 64];
        // The output of SHA-256, SHA-384 or SHA-512.
        let is_digest = matches!(secret.len(), 64 | 96 | 128);
        let bytes = match label {
            SecretLabel::Other | SecretLabel::Master if is_digest => &[][..],
            // `ECH_CONFIG` has any length.
            SecretLabel::Other if secret.len() > 64 && secret.iter().all(u8::is_ascii_hexdigit) => {
                &[]
            }
            _ if is_digest => {
                let bytes = &mut bytes[..secret.len() / 2];
                decode_hex(secret, bytes)?;
                bytes
            }
            _ => return None,
        };
        if let Some(wanted) = &self.wanted {
            if wanted.contains(&random) {
                self.excerpt.extend(fields.join(&b' '));
                self.excerpt.push(b'\n');
            }
        } else if !(is_known && label == SecretLabel::Other) {
            secrets.insert(label, random, bytes);
        }
        self.previous = Some((*digits, random));
        self.saw_secret = true;
        Some(())
    }
}

/// Splits a line as TLS libraries write it.
fn tidy_fields(line: &[u8]) -> Option<[&[u8]; 3]> {
    let (label, rest) = line.split_at(memchr::memchr(b' ', line)?);
    let (random, secret) = rest[1..].split_at_checked(RANDOM_DIGITS)?;
    label.first().filter(|first| first.is_ascii_alphabetic())?;
    Some([label, random, secret.strip_prefix(b" ")?])
}

fn classify(label: &[u8]) -> SecretLabel {
    let ends_with = |name: &[u8]| {
        let start = label.len().checked_sub(name.len());
        start.is_some_and(|start| label[start..].eq_ignore_ascii_case(name))
    };
    let exact = LABELS.iter().find(|(name, _)| *name == label);
    let known = exact.or_else(|| LABELS.iter().find(|(name, _)| ends_with(name)));
    known.map_or(SecretLabel::Other, |(_, label)| *label)
}

/// Decodes a multiple of 32 digits. Fixed blocks without branches vectorize, unlike `hex`.
fn decode_hex(digits: &[u8], bytes: &mut [u8]) -> Option<()> {
    let mut faults = [0; 32];
    for (digits, bytes) in digits
        .as_chunks::<32>()
        .0
        .iter()
        .zip(bytes.as_chunks_mut::<16>().0)
    {
        let mut values = [0; 32];
        for index in 0..32 {
            let decimal = digits[index].wrapping_sub(b'0');
            let letter = (digits[index] | 0x20).wrapping_sub(b'a');
            faults[index] |= u8::from((decimal > 9) & (letter > 5));
            values[index] = decimal.min(letter.wrapping_add(10));
        }
        for (byte, pair) in bytes.iter_mut().zip(values.as_chunks::<2>().0) {
            let pair = u16::from_le_bytes(*pair);
            *byte = (pair << 4 | pair >> 8) as u8;
        }
    }
    (faults == [0; 32]).then_some(())
}

#[cfg(test)]
mod tests {
    use super::decode_hex;

    #[test]
    fn hex_agrees_with_the_standard_library_on_every_byte() {
        for byte in 0..=255 {
            let mut bytes = [0; 16];
            let decoded = decode_hex(&[b'7', byte].repeat(16), &mut bytes).map(|()| bytes);
            let expected = char::from(byte).to_digit(16);
            assert_eq!(decoded, expected.map(|digit| [0x70 | digit as u8; 16]));
        }
    }
}
