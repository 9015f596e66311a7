//! Writing pcapng (draft-ietf-opsawg-pcapng): one section, nanosecond times.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use pcap_parser::{BOM_MAGIC, DSB_MAGIC, EPB_MAGIC, IDB_MAGIC, ISB_MAGIC, SHB_MAGIC, SecretsType};
use tlsprof_dissect::{Frame, LinkType, Timestamp};

use crate::details::{IF_NAME, PcapngOption};

const SHB_USERAPPL: u16 = 4;
const IF_TSRESOL: u16 = 9;
const ISB_OSDROP: u16 = 7;

/// Writes frames as pcapng. Give it a buffered writer.
#[derive(Debug)]
pub struct PcapngWriter<W> {
    out: W,
}

impl<W: Write> PcapngWriter<W> {
    /// Starts a file that holds frames of one interface.
    pub fn new(out: W, link: LinkType, interface: &str) -> io::Result<Self> {
        let mut writer = Self::section(out, &[])?;
        writer.interface(link, &[(IF_NAME, interface.into())])?;
        Ok(writer)
    }

    pub fn frame(&mut self, frame: &Frame<'_>) -> io::Result<()> {
        self.packet(0, frame, &[])
    }

    pub(crate) fn section(out: W, own: &[PcapngOption]) -> io::Result<Self> {
        let mut writer = Self { out };
        let (version, unknown_length) = ([1, 0, 0, 0], [0xFF; 8]);
        let application = concat!("tlsprof ", env!("CARGO_PKG_VERSION"));
        writer.block(
            SHB_MAGIC,
            &[
                &BOM_MAGIC.to_le_bytes(),
                &version,
                &unknown_length,
                &options(own.iter().chain([&(SHB_USERAPPL, application.into())])),
            ],
        )?;
        Ok(writer)
    }

    /// Interfaces are numbered from 0, in the order of these calls.
    pub(crate) fn interface(&mut self, link: LinkType, own: &[PcapngOption]) -> io::Result<()> {
        let (reserved, no_snap_length) = ([0; 2], [0; 4]);
        self.block(
            IDB_MAGIC,
            &[
                &link.0.to_le_bytes(),
                &reserved,
                &no_snap_length,
                &options(own.iter().chain([&(IF_TSRESOL, vec![9])])),
            ],
        )
    }

    pub(crate) fn packet(
        &mut self,
        interface: u32,
        frame: &Frame<'_>,
        own: &[PcapngOption],
    ) -> io::Result<()> {
        let bytes = frame.bytes.len();
        self.block(
            EPB_MAGIC,
            &[
                &interface_and_time(interface, frame.at),
                &length(bytes)?.to_le_bytes(),
                &frame.wire_len.to_le_bytes(),
                frame.bytes,
                &[0; 3][..bytes.next_multiple_of(4) - bytes],
                &options(own),
            ],
        )
    }

    /// Records how many packets the kernel had dropped by the time `at`.
    pub fn drops(&mut self, at: Timestamp, dropped: u64) -> io::Result<()> {
        let counters = options([&(ISB_OSDROP, dropped.to_le_bytes().into())]);
        self.block(ISB_MAGIC, &[&interface_and_time(0, at), &counters])
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn block(&mut self, kind: u32, parts: &[&[u8]]) -> io::Result<()> {
        let body: usize = parts.iter().map(|part| part.len()).sum();
        let padded = body.next_multiple_of(4);
        let total = length(padded + 12)?.to_le_bytes();
        self.out.write_all(&kind.to_le_bytes())?;
        self.out.write_all(&total)?;
        parts.iter().try_for_each(|part| self.out.write_all(part))?;
        self.out.write_all(&[0; 3][..padded - body])?;
        self.out.write_all(&total)
    }
}

/// Puts a key log into a finished file of [`PcapngWriter`]'s, which must be open for reading and
/// writing, and makes the file private.
///
/// Secrets are known last, but Wireshark applies them only to later frames. The frames therefore
/// move back, in place: that needs no right to the folder, and no room for a second copy.
pub fn embed_key_log(mut file: &File, key_log: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    if file.metadata()?.permissions().mode() & 0o077 != 0 {
        file.set_permissions(PermissionsExt::from_mode(0o600))?;
    }
    let mut block = Vec::new();
    let header = [SecretsType::TlsKeyLog.0, length(key_log.len())?].map(u32::to_le_bytes);
    PcapngWriter { out: &mut block }.block(DSB_MAGIC, &[header.as_flattened(), key_log])?;

    let mut section_bytes = [0; 4];
    file.seek(SeekFrom::Start(4))?;
    file.read_exact(&mut section_bytes)?;
    let place = u64::from(u32::from_le_bytes(section_bytes));

    // Growing first means that a full disk stops this before anything has moved.
    let mut end = file.seek(SeekFrom::End(0))?;
    file.write_all(&block)?;
    let mut buffer = vec![0; 1 << 20];
    while end > place {
        let piece = &mut buffer[..(end - place).min(1 << 20) as usize];
        end = file.seek(SeekFrom::Start(end - piece.len() as u64))?;
        file.read_exact(piece)?;
        file.seek(SeekFrom::Start(end + block.len() as u64))?;
        file.write_all(piece)?;
    }
    file.seek(SeekFrom::Start(place))?;
    file.write_all(&block)
}

fn interface_and_time(interface: u32, at: Timestamp) -> [u8; 12] {
    let nanos = at.nanos().to_le_bytes();
    let mut fields = [0; 12];
    fields[..4].copy_from_slice(&interface.to_le_bytes());
    fields[4..8].copy_from_slice(&nanos[4..]);
    fields[8..].copy_from_slice(&nanos[..4]);
    fields
}

fn options<'a>(options: impl IntoIterator<Item = &'a PcapngOption>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (code, value) in options {
        let value = &value[..value.len().min(u16::MAX.into())];
        bytes.extend(code.to_le_bytes());
        bytes.extend((value.len() as u16).to_le_bytes());
        bytes.extend(value);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    if !bytes.is_empty() {
        bytes.extend([0; 4]);
    }
    bytes
}

fn length(bytes: usize) -> io::Result<u32> {
    u32::try_from(bytes).map_err(|_| io::Error::other("a pcapng block holds at most 4 GiB"))
}

#[cfg(test)]
mod tests {
    use pcap_parser::traits::PcapNGPacketBlock;
    use pcap_parser::{Block, Linktype, parse_block_le};

    use super::*;

    #[test]
    fn another_parser_reads_back_what_was_written() {
        let at = Timestamp::from_nanos(1_760_179_357_001_329_007);
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = PcapngWriter::new(file.as_file(), LinkType::RAW, "veth0").unwrap();
        let frame = Frame {
            number: 1,
            at,
            link: LinkType::RAW,
            bytes: b"hello",
            wire_len: 9,
        };
        writer.frame(&frame).unwrap();
        writer.drops(at, 3).unwrap();
        embed_key_log(file.as_file(), b"CLIENT_RANDOM 00 11\n#").unwrap();
        let file = std::fs::read(file.path()).unwrap();

        let (mut rest, mut blocks) = (&file[..], Vec::new());
        while !rest.is_empty() {
            let (after, block) = parse_block_le(rest).unwrap();
            blocks.push(block);
            rest = after;
        }
        let [
            Block::SectionHeader(_),
            Block::DecryptionSecrets(secrets),
            Block::InterfaceDescription(interface),
            Block::EnhancedPacket(packet),
            Block::InterfaceStatistics(statistics),
        ] = &blocks[..]
        else {
            panic!("unexpected blocks: {blocks:?}");
        };
        assert_eq!(
            (interface.linktype, interface.if_tsresol),
            (Linktype::RAW, 9)
        );
        assert_eq!(secrets.secrets_type, SecretsType::TlsKeyLog);
        assert_eq!(secrets.secrets_len, 21);
        assert_eq!(
            packet.decode_ts(0, 1_000_000_000),
            (1_760_179_357, 1_329_007)
        );
        assert_eq!((packet.packet_data(), packet.origlen), (&b"hello"[..], 9));
        assert_eq!(statistics.options[0].as_u64_le(), Ok(3));
    }
}
