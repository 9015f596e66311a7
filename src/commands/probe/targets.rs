//! Targets as people write them: a host, `host:port`, `[v6]:port` or a URL, alone or in a list.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use tlsprof_capture::{Input, text};
use tlsprof_dissect::Transport;
use tlsprof_workload::endpoint::probe::Starttls::{self, *};
use tlsprof_workload::endpoint::probe::{ProxyHeader, check_name};

use crate::commands::algorithms::one_of;
use crate::commands::standalone::split_host_and_port;

/// Some 100,000 targets.
const LARGEST_LIST_BYTES: u64 = 4 << 20;
const DEFAULT_PORT: u16 = 443;

/// Each scheme with its usual port, and with the protocol that comes before TLS.
const SCHEMES: [(&str, u16, Option<Starttls>); 22] = [
    ("https", 443, None),
    ("wss", 443, None),
    ("tls", 443, None),
    ("smtp", 25, Some(Smtp)),
    ("submission", 587, Some(Smtp)),
    ("smtps", 465, None),
    ("submissions", 465, None),
    ("imap", 143, Some(Imap)),
    ("imaps", 993, None),
    ("pop3", 110, Some(Pop3)),
    ("pop3s", 995, None),
    ("ftp", 21, Some(Ftp)),
    ("ftps", 990, None),
    ("ldap", 389, Some(Ldap)),
    ("ldaps", 636, None),
    ("xmpp", 5222, Some(Xmpp)),
    ("xmpp-server", 5269, Some(XmppServer)),
    ("xmpps", 5223, None),
    ("postgres", 5432, Some(Postgres)),
    ("postgresql", 5432, Some(Postgres)),
    ("mysql", 3306, Some(Mysql)),
    ("mariadb", 3306, Some(Mysql)),
];

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "How to connect")]
pub(super) struct ConnectArgs {
    /// The server name to send (SNI) [default: each target's host]
    #[arg(long, value_name = "NAME")]
    pub(super) server_name: Option<String>,

    /// TLS over TCP, or HTTP/3 over QUIC [default: tcp]
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = one_of::<Transport>(|t| matches!(t, Transport::Tcp | Transport::Quic)))]
    pub(super) transport: Option<Transport>,

    /// The protocol before TLS: smtp, imap, pop3, ftp, ldap, xmpp, xmpp-server, postgres, mysql or
    /// none [default: by the URL's scheme, or else by the port]
    #[arg(long, value_name = "PROTOCOL", value_parser = parse_starttls)]
    starttls: Option<Chosen>,

    /// Begin each connection with a PROXY header: v1 or v2
    #[arg(long, value_name = "VERSION")]
    pub(super) proxy_protocol: Option<ProxyHeader>,

    /// Probe only the IPv4 addresses of each name
    #[arg(long, short = '4', conflicts_with = "ipv6")]
    pub(super) ipv4: bool,

    /// Probe only the IPv6 addresses of each name
    #[arg(long, short = '6')]
    pub(super) ipv6: bool,
}

/// A value of `--starttls`.
#[derive(Clone, Copy, Debug)]
struct Chosen(Option<Starttls>);

/// A target as it was written.
pub(super) struct Entry {
    /// Without the password and the query of a URL, which may be secret.
    pub(super) shown: String,
    pub(super) service: anyhow::Result<Service>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Service {
    pub(super) host: String,
    pub(super) port: u16,
    /// The server name to send.
    pub(super) name: String,
    pub(super) starttls: Option<Starttls>,
}

impl ConnectArgs {
    pub(super) fn transport(&self) -> Transport {
        self.transport.unwrap_or(Transport::Tcp)
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        let has_starttls = self.starttls.is_some_and(|chosen| chosen.0.is_some());
        ensure!(
            self.transport() == Transport::Tcp || !has_starttls && self.proxy_protocol.is_none(),
            "--starttls and --proxy-protocol need TCP; leave them out, or leave out QUIC"
        );
        let name = self.server_name.as_deref();
        name.map_or(Ok(()), check_name).context("--server-name")
    }

    pub(super) fn entry(&self, text: &str) -> Entry {
        let shown = without_secrets(text.trim());
        let service = self.service(&shown);
        Entry { shown, service }
    }

    /// Reads a list with a target on each line. `#` begins a comment.
    pub(super) fn read_list(&self, path: &Path) -> anyhow::Result<Vec<Entry>> {
        let input = Input::open(path)?;
        let (name, mut bytes) = (input.name(), Vec::new());
        let mut reader = input.into_bytes()?.take(LARGEST_LIST_BYTES + 1);
        (reader.read_to_end(&mut bytes)).with_context(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() as u64 <= LARGEST_LIST_BYTES,
            "{name} is larger than 4 MiB; split the list of targets"
        );
        let list = text::decode(&bytes);
        ensure!(
            !list.contains("PRIVATE KEY-----"),
            "{name} holds a private key; name a list of targets"
        );
        let mut entries = Vec::new();
        for (index, line) in list.lines().enumerate() {
            // A spreadsheet quotes cells. A URL may have a `#` of its own, but none after a space.
            let words = line
                .split_whitespace()
                .take_while(|word| !word.starts_with('#'));
            let target = Vec::from_iter(words).join(" ");
            let target = target.trim_matches(['"', ',', ';']);
            if !target.is_empty() {
                let mut entry = self.entry(target);
                entry.service =
                    (entry.service).with_context(|| format!("{name}, line {}", index + 1));
                entries.push(entry);
            }
        }
        // The file may be any other, such as a key log, so nothing of it is quoted.
        ensure!(
            entries.iter().any(|entry| entry.service.is_ok()),
            "{name} holds no target; write HOST, HOST:PORT, [IPV6]:PORT or a URL on each line"
        );
        Ok(entries)
    }

    fn service(&self, text: &str) -> anyhow::Result<Service> {
        let (scheme, rest) = match text.split_once("://") {
            Some((name, rest)) => (Some(scheme_named(name)?), rest),
            None => (None, text),
        };
        let authority = match scheme {
            Some(_) => rest.split('/').next().and_then(|a| a.rsplit('@').next()),
            None => Some(rest.strip_suffix('/').unwrap_or(rest)),
        };
        let chosen = self.starttls.and_then(|chosen| chosen.0);
        let of_chosen = SCHEMES
            .iter()
            .find(|(.., own)| chosen.is_some() && *own == chosen);
        let usual_port = scheme
            .or(of_chosen)
            .map_or(DEFAULT_PORT, |&(_, port, _)| port);
        let (host, port) = split_host_and_port(authority.unwrap_or_default(), usual_port)?;
        ensure!(port > 0, "no server can listen on port 0");
        ensure!(
            host.is_ascii(),
            "write the name {host:?} in ASCII, as DNS has it (xn--)"
        );
        // An IPv6 address may have a zone.
        let own_name = host.split('%').next().unwrap_or(host);
        check_name(own_name)?;
        let usual = scheme.or_else(|| SCHEMES.iter().find(|(_, usual, _)| *usual == port));
        Ok(Service {
            host: host.to_owned(),
            port,
            name: self.server_name.as_deref().unwrap_or(own_name).to_owned(),
            starttls: match self.starttls {
                Some(Chosen(protocol)) => protocol,
                None if self.transport() == Transport::Quic => None,
                None => usual.and_then(|&(.., protocol)| protocol),
            },
        })
    }
}

fn scheme_named(name: &str) -> anyhow::Result<&'static (&'static str, u16, Option<Starttls>)> {
    match SCHEMES
        .iter()
        .find(|(own, ..)| own.eq_ignore_ascii_case(name))
    {
        Some(scheme) => Ok(scheme),
        None if name.eq_ignore_ascii_case("http") => bail!("http:// has no TLS; write https://"),
        None => bail!("the scheme {name:?} is unknown; write HOST:PORT, and --starttls if needed"),
    }
}

fn without_secrets(text: &str) -> String {
    let start = text.find("://").map_or(0, |at| at + "://".len());
    let (scheme, rest) = text.split_at(start);
    // A password may hold any character, but a colon before a port and a path is no password's.
    let has_password = |user: &str| {
        let (name, after) = user.split_once(':').unwrap_or(("/", ""));
        let is_port = after
            .split_once(['/', '?'])
            .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        !name.contains(['/', '?', '[']) && !is_port
    };
    let rest = match rest.rsplit_once('@') {
        Some((user, rest)) if has_password(user) => rest,
        _ => rest,
    };
    scheme.to_owned() + rest.split(['?', '#']).next().unwrap_or(rest)
}

fn parse_starttls(text: &str) -> Result<Chosen, String> {
    match text.eq_ignore_ascii_case("none") {
        true => Ok(Chosen(None)),
        false => text
            .parse()
            .map(Some)
            .map(Chosen)
            .map_err(|why| why + ", none"),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        connect: ConnectArgs,
    }

    fn entry(flags: &str, text: &str) -> Entry {
        let words = ["probe"].into_iter().chain(flags.split_whitespace());
        Flags::parse_from(words).connect.entry(text)
    }

    #[test]
    fn the_flag_chooses_the_protocol_and_then_the_scheme_and_then_the_port() {
        #[rustfmt::skip]
        let cases = [
            ("", "a.test", "a.test", 443, None),
            ("", "a.test:587", "a.test", 587, Some(Smtp)),
            ("", "a.test:993/", "a.test", 993, None),
            ("", "::1", "::1", 443, None),
            ("", "[::1]:5432", "::1", 5432, Some(Postgres)),
            ("", "HTTPS://[::1]/a:b@c", "::1", 443, None),
            ("", "https://a.test:25/@user?q#f", "a.test", 25, None),
            ("", "imap://me@a.test:1143", "a.test", 1143, Some(Imap)),
            ("", "ldap://a.test/dc=a", "a.test", 389, Some(Ldap)),
            ("--starttls none", "smtp://a.test", "a.test", 25, None),
            ("--starttls ftp", "a.test:25", "a.test", 25, Some(Ftp)),
            ("--starttls smtp", "a.test", "a.test", 25, Some(Smtp)),
            ("--transport quic", "a.test:25", "a.test", 25, None),
        ];
        for (flags, text, host, port, starttls) in cases {
            let found = entry(flags, text).service.unwrap();
            let found = (&*found.host, found.port, found.starttls);
            assert_eq!(found, (host, port, starttls), "{flags} {text}");
        }
        for text in [
            "",
            "a b",
            "a:b",
            "a.test:0",
            "a.test:70000",
            "http://a",
            "x://a",
            "1.2.3",
        ] {
            assert!(entry("", text).service.is_err(), "{text}");
        }
    }

    #[test]
    fn no_password_is_kept() {
        for text in [
            "postgres://me:secret@db.test/shop",
            "postgres://me:se/cr@et#?@db.test/shop",
            "postgres://db.test/shop?password=secret",
        ] {
            let entry = entry("", text);
            assert_eq!(entry.shown, "postgres://db.test/shop");
            assert_eq!(entry.service.unwrap().host, "db.test");
        }
    }
}
