//! Each protocol's exchange before TLS. `openssl s_client -starttls` vouches for each script.

use std::io::{self, Read, Write};

use super::mock::{mock, relay};
use super::{PATIENT, probe};
use crate::openssl::OpenSsl;
use crate::support::{Desk, assert_says};

/// The greeting, and then how each request ends, with its reply. The last reply starts TLS.
type Script = (&'static [u8], &'static [(&'static [u8], &'static [u8])]);

const XMPP: &[(&[u8], &[u8])] = &[
    (
        b"version='1.0'>",
        b"<stream:stream id='1'><stream:features><starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/></stream:features>",
    ),
    (
        b"<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>",
        b"<proceed xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>",
    ),
];

/// SMTP and PostgreSQL are tested on real servers.
#[rustfmt::skip]
const SCRIPTS: [(&str, Script); 7] = [
    ("imap", (b"* OK ready\r\n", &[(b"CAPABILITY\r\n", b"* CAPABILITY STARTTLS\r\n. OK\r\n"), (b" STARTTLS\r\n", b"a OK go\r\n")])),
    ("pop3", (b"+OK ready\r\n", &[(b"STLS\r\n", b"+OK go\r\n")])),
    ("ftp", (b"220-Welcome\r\n220 ready\r\n", &[(b"AUTH TLS\r\n", b"234 go\r\n")])),
    ("ldap", (b"", &[(b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037", b"\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\0\x04\0\x04\0")])),
    ("xmpp", (b"", XMPP)),
    ("xmpp-server", (b"", XMPP)),
    ("mysql", (b"\x22\0\0\0\x0a8\0\x01\0\0\0abcdefgh\0\xff\xff\x2d\x02\0\xff\xdf\x15\0\0\0\0\0\0\0\0\0\0", &[(&[0; 23], b"")])),
];

fn scripted((greeting, replies): Script, tls: &str) -> String {
    let tls = tls.to_owned();
    mock(move |mut client| {
        client.write_all(greeting)?;
        let (mut request, mut byte) = (Vec::new(), [0]);
        loop {
            client.read_exact(&mut byte)?;
            request.extend(byte);
            if let Some(at) = replies.iter().position(|(end, _)| request.ends_with(end)) {
                client.write_all(replies[at].1)?;
                if at + 1 == replies.len() {
                    return relay(client, &tls, &[]);
                }
            }
        }
    })
}

#[test]
fn each_protocol_starts_tls_as_openssl_does() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    let server = openssl.desk.serve("--sig p256");
    let mut targets = String::new();
    for (protocol, script) in SCRIPTS {
        let address = scripted(script, &server.address);
        let theirs = openssl.run(&format!(
            "s_client -brief -connect {address} -starttls {protocol}"
        ));
        assert_says(&theirs, "X25519MLKEM768");
        targets += &format!("{protocol}://{address} ");
    }
    let result = probe(
        &openssl.desk,
        &format!("{targets} {PATIENT} --require post-quantum"),
        0,
    );
    for (index, (protocol, _)) in SCRIPTS.into_iter().enumerate() {
        assert_eq!(result["endpoints"][index]["starttls"], protocol);
    }
}

#[test]
fn a_refusal_a_silence_and_a_greeting_each_have_their_remedy() {
    let desk = Desk::new();
    let refuses = mock(|mut client| {
        client.write_all(b"220 hi\r\n250 ok\r\n454 no \x1b[31mTLS\r\n")?;
        io::copy(&mut client, &mut io::sink()).map(drop)
    });
    let ran = desk.run(&format!("probe {refuses} --starttls smtp {PATIENT}"));
    ran.says(2, "Enable TLS in the server's configuration");
    assert_says(&ran.out, "454 no \\x1b[31mTLS");
    desk.exits(
        &format!("probe {refuses} {PATIENT}"),
        2,
        "name the protocol with --starttls",
    );

    let silent = mock(|mut client| io::copy(&mut client, &mut io::sink()).map(drop));
    let result = probe(&desk, &format!("imap://{silent} --timeout 300ms"), 2);
    assert_eq!(result["reason"], "starttls-failed");
    assert_says(result["remedy"].as_str().unwrap(), "--starttls none");
}
