//! Asks a server to start TLS, in the words of its own protocol.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::str::FromStr;

use crate::choice::{choices, choose};

/// All the replies before TLS together. Real ones take a few hundred bytes.
const MOST_REPLY_BYTES: u64 = 64 << 10;
/// How much of a refusal is kept.
const MOST_QUOTED_CHARACTERS: usize = 100;

choices! {
    /// A protocol that begins in plain text, and starts TLS on request.
    Starttls {
        Smtp,
        Imap,
        #[display("pop3")]
        Pop3,
        Ftp,
        Ldap,
        Xmpp,
        /// XMPP between two servers.
        XmppServer,
        Postgres,
        Mysql,
    }
}

/// Why TLS cannot start.
#[derive(Debug)]
pub(in crate::endpoint::probe) enum Refusal {
    /// What the server said.
    Reply(String),
    Io(io::Error),
}

impl Starttls {
    /// Returns when the ClientHello is due. `host` is the server's name.
    pub(in crate::endpoint::probe) fn negotiate(
        self,
        stream: impl Read + Write,
        host: &str,
    ) -> Result<(), Refusal> {
        let mut peer = Peer(BufReader::new(stream.take(MOST_REPLY_BYTES)));
        match self {
            Self::Smtp => peer.smtp(),
            Self::Imap => peer.imap(),
            Self::Pop3 => peer.pop3(),
            Self::Ftp => peer.ftp(),
            Self::Ldap => peer.ldap(),
            Self::Xmpp => peer.xmpp("jabber:client", host),
            Self::XmppServer => peer.xmpp("jabber:server", host),
            Self::Postgres => peer.postgres(),
            Self::Mysql => peer.mysql(),
        }
    }
}

impl FromStr for Starttls {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "postgresql" => Ok(Self::Postgres),
            "mariadb" => Ok(Self::Mysql),
            _ => choose(text, "protocol", Self::ALL),
        }
    }
}

struct Peer<S>(BufReader<io::Take<S>>);

impl<S: Read + Write> Peer<S> {
    /// RFC 3207 §4.
    fn smtp(&mut self) -> Result<(), Refusal> {
        self.expect_code("220")?;
        self.send(b"EHLO tlsprof.invalid\r\n")?;
        self.expect_code("250")?;
        self.send(b"STARTTLS\r\n")?;
        self.expect_code("220")
    }

    /// RFC 9051 §6.2.1.
    fn imap(&mut self) -> Result<(), Refusal> {
        expect(&self.line()?, "* OK")?;
        self.send(b"a STARTTLS\r\n")?;
        loop {
            let line = self.line()?;
            if !line.starts_with("* ") || line.starts_with("* BYE") {
                return expect(&line, "a OK");
            }
        }
    }

    /// RFC 2595 §4.
    fn pop3(&mut self) -> Result<(), Refusal> {
        expect(&self.line()?, "+OK")?;
        self.send(b"STLS\r\n")?;
        expect(&self.line()?, "+OK")
    }

    /// RFC 4217 §4.
    fn ftp(&mut self) -> Result<(), Refusal> {
        self.expect_code("220")?;
        self.send(b"AUTH TLS\r\n")?;
        self.expect_code("234")
    }

    /// RFC 4511 §4.14.
    fn ldap(&mut self) -> Result<(), Refusal> {
        const SEQUENCE: u8 = 0x30;
        const EXTENDED_RESPONSE: u8 = 0x78;
        const ENUMERATED: u8 = 0x0a;
        // Message 1 is an ExtendedRequest with the name of StartTLS.
        self.send(b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037")?;
        let not_ldap = || Refusal::Reply("the reply is not LDAP".into());
        if self
            .0
            .fill_buf()?
            .first()
            .is_some_and(|&tag| tag != SEQUENCE)
        {
            return Err(not_ldap());
        }
        let (_, message) = ber_element(&mut self.0)?;
        let mut fields = &message[..];
        let _message_id = ber_element(&mut fields)?;
        let (EXTENDED_RESPONSE, response) = ber_element(&mut fields)? else {
            return Err(not_ldap());
        };
        match ber_element(&mut &response[..])? {
            (ENUMERATED, code) if code == [0] => Ok(()),
            (ENUMERATED, code) if code.len() == 1 => {
                Err(Refusal::Reply(format!("LDAP result code {}", code[0])))
            }
            _ => Err(not_ldap()),
        }
    }

    /// RFC 6120 §5.4.2. `host` is a host name or an address, so it needs no escaping.
    fn xmpp(&mut self, namespace: &str, host: &str) -> Result<(), Refusal> {
        let opening = format!(
            "<?xml version='1.0'?><stream:stream xmlns='{namespace}' \
             xmlns:stream='http://etherx.jabber.org/streams' to='{host}' version='1.0'>"
        );
        self.send(opening.as_bytes())?;
        self.skip_to_end_of("features")?;
        self.send(b"<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>")?;
        self.skip_to_end_of("proceed")
    }

    /// SSLRequest, in PostgreSQL's "Frontend/Backend Protocol".
    fn postgres(&mut self) -> Result<(), Refusal> {
        const SSL_REQUEST_CODE: u32 = 80_877_103;
        self.send(&[8, SSL_REQUEST_CODE].map(u32::to_be_bytes).concat())?;
        match &bytes(&mut self.0, 1)?[..] {
            b"S" => Ok(()),
            b"N" => Err(Refusal::Reply("PostgreSQL has ssl turned off".into())),
            _ => Err(Refusal::Reply("the reply is neither S nor N".into())),
        }
    }

    /// HandshakeV10 and SSLRequest, in MySQL's "Client/Server Protocol".
    fn mysql(&mut self) -> Result<(), Refusal> {
        const CLIENT_LONG_PASSWORD: u32 = 0x1;
        const CLIENT_PROTOCOL_41: u32 = 0x200;
        const CLIENT_SSL: u32 = 0x800;
        const CLIENT_SECURE_CONNECTION: u32 = 0x8000;
        const MAX_PACKET_BYTES: u32 = 1 << 24;
        const UTF8MB4: u8 = 45;
        let not_mysql = || Refusal::Reply("the greeting is not MySQL's".into());
        let [low, high, 0, 0] = bytes(&mut self.0, 4)?[..] else {
            return Err(not_mysql());
        };
        let greeting = bytes(&mut self.0, u16::from_le_bytes([low, high]).into())?;
        let after_version = match &greeting[..] {
            [10, rest @ ..] => rest.splitn(2, |&byte| byte == 0).nth(1),
            [0xff, _, _, message @ ..] => return Err(quote(&String::from_utf8_lossy(message))),
            _ => None,
        };
        // The thread's id, eight bytes of the challenge and a filler come before the capabilities.
        let Some(&[low, high]) = after_version.and_then(|rest| rest.get(13..15)) else {
            return Err(not_mysql());
        };
        if u32::from(u16::from_le_bytes([low, high])) & CLIENT_SSL == 0 {
            return Err(Refusal::Reply("MySQL does not offer TLS".into()));
        }
        let capabilities =
            CLIENT_LONG_PASSWORD | CLIENT_PROTOCOL_41 | CLIENT_SSL | CLIENT_SECURE_CONNECTION;
        let numbers = [capabilities, MAX_PACKET_BYTES]
            .map(u32::to_le_bytes)
            .concat();
        let length_and_sequence = [32, 0, 0, 1];
        self.send(&[&length_and_sequence, &numbers[..], &[UTF8MB4], &[0; 23]].concat())
    }

    /// Reads a reply of SMTP or FTP. `CODE-` begins a reply of several lines, and `CODE ` ends it.
    fn expect_code(&mut self, code: &str) -> Result<(), Refusal> {
        let mut line = self.line()?;
        expect(&line, code)?;
        while line
            .strip_prefix(code)
            .is_none_or(|rest| rest.starts_with('-'))
        {
            line = self.line()?;
        }
        Ok(())
    }

    /// Reads XML tags until the element `wanted` has ended, whatever its namespace prefix.
    fn skip_to_end_of(&mut self, wanted: &str) -> Result<(), Refusal> {
        let mut is_error = false;
        loop {
            let text = self.until(b'>')?;
            let Some((_, tag)) = text.rsplit_once('<') else {
                return Err(quote(&text));
            };
            let words = tag.trim_start_matches('/');
            let mut words = words.split(|c: char| c.is_whitespace() || "/>".contains(c));
            let name = words.next().and_then(|name| name.rsplit(':').next());
            match name.unwrap_or_default() {
                // The first child of a stream error names its condition.
                condition if is_error => return Err(quote(condition)),
                "error" => is_error = true,
                "failure" => return Err(quote("failure")),
                name if name == wanted && (tag.starts_with('/') || tag.ends_with("/>")) => {
                    return Ok(());
                }
                _ => {}
            }
        }
    }

    fn line(&mut self) -> Result<String, Refusal> {
        self.until(b'\n')
    }

    fn until(&mut self, end: u8) -> Result<String, Refusal> {
        let mut bytes = Vec::new();
        self.0.read_until(end, &mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        match bytes.last() {
            None => Err(Refusal::Io(io::ErrorKind::UnexpectedEof.into())),
            Some(&last) if last == end => Ok(text.into_owned()),
            Some(_) => Err(quote(&text)),
        }
    }

    fn send(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        Ok(self.0.get_mut().get_mut().write_all(bytes)?)
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn expect(line: &str, start: &str) -> Result<(), Refusal> {
    match line.get(..start.len()) {
        Some(found) if found.eq_ignore_ascii_case(start) => Ok(()),
        _ => Err(quote(line)),
    }
}

fn quote(reply: &str) -> Refusal {
    Refusal::Reply(reply.trim().chars().take(MOST_QUOTED_CHARACTERS).collect())
}

fn bytes(from: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match from.take(count).read_to_end(&mut bytes)? as u64 == count {
        true => Ok(bytes),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// A tag and its content. Active Directory writes even short lengths in the long form.
fn ber_element(from: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    const LONG_FORM: u8 = 0x80;
    let header = bytes(from, 2)?;
    let length = match header[1].checked_sub(LONG_FORM) {
        None => header[1].into(),
        Some(count) => (bytes(from, count.into())?.iter())
            .fold(0, |length, &digit| length << 8 | u64::from(digit)),
    };
    Ok((header[0], bytes(from, length)?))
}

#[cfg(test)]
mod tests {
    use super::Starttls::*;
    use super::*;

    /// Gives its replies a byte at a time, and keeps those that nobody read.
    struct Script<'a>(&'a [u8]);

    impl Read for Script<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }

    impl Write for Script<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[rustfmt::skip]
    const CONSENTS: [(Starttls, &[u8]); 8] = [
        (Smtp, b"220-one\r\n220 two\r\n250-host\r\n250-STARTTLS\r\n250\r\n220 go\r\n"),
        (Ftp, b"220-Welcome\r\n to this\r\n230 site\r\n220 ready\r\n234 go\r\n"),
        (Imap, b"* OK ready\r\n* CAPABILITY IMAP4rev1\r\na ok go\r\n"),
        (Pop3, b"+OK\n+OK\n"),
        (Ldap, b"\x30\x84\0\0\0\x10\x02\x01\x01\x78\x84\0\0\0\x07\x0a\x01\0\x04\0\x04\0"),
        (Xmpp, b"<?xml version='1.0'?><s:stream id='1'>\n<s:features><starttls><required/></starttls></s:features><proceed\nxmlns='x'></proceed>"),
        (Postgres, b"S"),
        (Mysql, b"\x12\0\0\0\x0a8\0\x01\0\0\0abcdefgh\0\0\x08"),
    ];

    #[test]
    fn consent_is_read_to_its_last_byte_and_a_part_of_it_is_no_consent() {
        for (protocol, replies) in CONSENTS {
            let stream = [replies, b"TLS"].concat();
            let mut script = Script(&stream);
            protocol.negotiate(&mut script, "host").unwrap();
            assert_eq!(script.0, b"TLS", "{protocol}");
            for length in 0..replies.len() {
                let result = protocol.negotiate(Script(&replies[..length]), "host");
                assert!(result.is_err(), "{protocol}, {length} bytes");
            }
        }
    }

    #[test]
    fn a_refusal_is_quoted_and_an_endless_reply_is_cut() {
        let endless = [b'x'; 100_000];
        #[rustfmt::skip]
        let refusals: [(Starttls, &[u8], &str); 10] = [
            (Smtp, b"220 hi\r\n250 ok\r\n454 TLS not available\r\n", "454 TLS not available"),
            (Smtp, &endless, &"x".repeat(100)),
            (Imap, b"* OK\r\na BAD no TLS\r\n", "a BAD no TLS"),
            (Pop3, b"220 smtp\r\n", "220 smtp"),
            (Ldap, b"\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\x02\x04\0\x04\0", "LDAP result code 2"),
            (Ldap, b"HTTP/1.1 400\r\n", "the reply is not LDAP"),
            (Xmpp, b"<stream:stream><stream:error><host-unknown xmlns='x'/>", "host-unknown"),
            (Postgres, b"N", "PostgreSQL has ssl turned off"),
            (Mysql, b"\x12\0\0\0\x0a8\0\x01\0\0\0abcdefgh\0\xff\xf7", "MySQL does not offer TLS"),
            (Mysql, b"\x0a\0\0\0\xff\x69\x04blocked", "blocked"),
        ];
        for (protocol, replies, quoted) in refusals {
            let result = protocol.negotiate(Script(replies), "host");
            assert!(
                matches!(&result, Err(Refusal::Reply(reply)) if reply == quoted),
                "{protocol}: {result:?}"
            );
        }
    }
}
