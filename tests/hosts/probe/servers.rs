//! Servers that operators run, with `openssl s_client` as the second opinion on their groups.

use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU8, Ordering};
use std::{env, fs};

use serde_json::{Value, json};

use super::{PATIENT, probe};
use crate::openssl::OpenSsl;
use crate::support::{Ran, assert_says, available, repository, signal, wait_until};

/// The post-quantum groups that OpenSSL has had since 3.5, in ascending order.
const GROUPS: [(u16, &str); 6] = [
    (0x0200, "MLKEM512"),
    (0x0201, "MLKEM768"),
    (0x0202, "MLKEM1024"),
    (0x11eb, "SecP256r1MLKEM768"),
    (0x11ec, "X25519MLKEM768"),
    (0x11ed, "SecP384r1MLKEM1024"),
];

/// A folder with a chain for shop.test, and a loopback address that no other test uses. The
/// servers cannot say which port the kernel gave them, so their ports are fixed.
struct Host {
    openssl: OpenSsl,
    ip: Ipv4Addr,
    server: Option<Child>,
    /// The signal that ends the server at once.
    stop_signal: &'static str,
}

impl Host {
    fn new() -> Option<Self> {
        static COUNT: AtomicU8 = AtomicU8::new(2);
        let openssl = OpenSsl::find()?;
        let request = "req -config /dev/null -x509 -noenc -days 2 -newkey rsa:2048";
        openssl.run(&format!(
            "{request} -subj /CN=ca -keyout ca.key -out ca.pem"
        ));
        openssl.run(&format!(
            "{request} -subj /CN=shop.test -keyout chain.pem.key -out leaf.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=DNS:shop.test"
        ));
        let desk = &openssl.desk;
        desk.write("chain.pem", desk.text("leaf.pem") + &desk.text("ca.pem"));
        let [.., high, low] = std::process::id().to_be_bytes();
        Some(Self {
            openssl,
            ip: Ipv4Addr::new(127, high, low, COUNT.fetch_add(1, Ordering::Relaxed)),
            server: None,
            stop_signal: "KILL",
        })
    }

    fn configure(&self, name: &str, text: &str) {
        (self.openssl.desk).write(name, text.replace("IP", &self.ip.to_string()));
    }

    fn tool(&self, program: impl Into<PathBuf>, arguments: &str) -> Command {
        let desk = &self.openssl.desk;
        let mut command = desk.tool(
            program.into(),
            &arguments.replace("IP", &self.ip.to_string()),
        );
        for folder in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "TMPDIR"] {
            command.env(folder, desk.path(""));
        }
        command
    }

    /// Starts the server, and waits until its log has `ready` and its port is open.
    fn start(&mut self, mut command: Command, port: u16, ready: &str) {
        let log = fs::File::create(self.openssl.desk.path("log")).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let server = self.server.insert(command.spawn().unwrap());
        wait_until("the server listens", || {
            let log = self.openssl.desk.text("log");
            assert!(server.try_wait().unwrap().is_none(), "{log}");
            log.contains(ready) && TcpStream::connect((self.ip, port)).is_ok()
        });
    }

    /// The endpoints of these targets, in which `IP` stands for the host's address.
    fn probe(&self, arguments: &str) -> Vec<Value> {
        let arguments = arguments.replace("IP", &self.ip.to_string());
        let arguments = format!("{arguments} {PATIENT} --server-name shop.test");
        let result = probe(&self.openssl.desk, &arguments, 0);
        let fleet = result["endpoints"].as_array().cloned();
        fleet.unwrap_or_else(|| vec![result])
    }

    /// Checks the groups against `s_client`, and the chain against `chain`.
    #[track_caller]
    fn assert_agrees(&self, endpoint: &Value, flags: &str) {
        let address = endpoint["address"].as_str().unwrap();
        let clients = GROUPS.map(|(code, name)| {
            let arguments =
                format!("s_client -connect {address} -servername shop.test -groups {name} {flags}");
            (
                code,
                self.tool(&self.openssl.program, &arguments)
                    .spawn()
                    .unwrap(),
            )
        });
        let accepted = clients.into_iter().filter_map(|(code, client)| {
            let ran = Ran::from(client.wait_with_output().unwrap());
            (ran.status == Some(0) && ran.out.contains("New, TLSv1.3")).then_some(code)
        });
        let theirs = Vec::from_iter(accepted);
        assert_eq!(
            endpoint["post_quantum_groups"],
            json!(theirs),
            "{endpoint:#}"
        );

        let transport = endpoint["transport"].as_str().unwrap();
        let chain = |flags: &str| {
            self.openssl
                .desk
                .row(&format!("chain chain.pem --transport {transport} {flags}"))
        };
        assert_eq!(endpoint["chain_bytes"], chain("")["chain_bytes"]);
        for algorithm in ["mldsa44", "mldsa65"] {
            let predicted = &chain(&format!("--sig {algorithm}"))["extra_round_trips"];
            assert_eq!(
                &endpoint[format!("predicted_{algorithm}_extra_round_trips")],
                predicted
            );
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server
            && let Ok(None) = server.try_wait()
        {
            signal(server, self.stop_signal);
            let _ = server.wait();
        }
    }
}

fn installed(path: &str) -> Option<PathBuf> {
    let program = repository("target/tools").join(path);
    available(
        program.exists(),
        &format!("{path}; `make test` installs it"),
    )
    .then_some(program)
}

#[test]
fn nginx_is_told_what_to_change_on_each_port() {
    let Some((nginx, mut host)) = installed("servers/bin/nginx").zip(Host::new()) else {
        return;
    };
    let sites = [
        ("", None),
        (
            "ssl_ecdh_curve X25519MLKEM768:SecP384r1MLKEM1024:MLKEM768:X25519;",
            None,
        ),
        (
            "ssl_ecdh_curve X25519:prime256v1;",
            Some("no-post-quantum-group"),
        ),
        (
            "ssl_ecdh_curve X25519:X25519MLKEM768; ssl_prefer_server_ciphers on;",
            Some("prefers-classical"),
        ),
        (
            "ssl_ecdh_curve SecP256r1MLKEM768:X25519;",
            Some("other-group"),
        ),
        ("ssl_protocols TLSv1.2;", Some("no-tls-1.3")),
    ];
    let (mut servers, mut targets) = (String::new(), String::new());
    for (port, (directives, _)) in (8441..).zip(sites) {
        servers += &format!("server {{ listen IP:{port} ssl; {directives} }}\n");
        targets += &format!("IP:{port} ");
    }
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders
        .map(|kind| format!("{kind}_temp_path temp;"))
        .concat();
    host.configure(
        "nginx.conf",
        &format!(
            "user root; daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ access_log off; {folders}
             ssl_certificate chain.pem; ssl_certificate_key chain.pem.key;
             {servers}
             server {{ listen IP:8450 ssl; }}
             server {{ listen IP:8450 ssl; server_name shop.test; ssl_reject_handshake on; }} }}"
        ),
    );
    host.start(host.tool(nginx, "-p . -c nginx.conf -e stderr"), 8450, "");
    let endpoints = host.probe(&format!("{targets} IP:8450"));
    for (endpoint, (_, reason)) in endpoints.iter().zip(sites) {
        assert_eq!(endpoint["reason"].as_str(), reason, "{endpoint:#}");
        assert_eq!(endpoint["ready"], true);
        host.assert_agrees(endpoint, "");
    }
    assert_eq!(endpoints[sites.len()]["reason"], "name-refused");
}

#[test]
fn haproxy_takes_both_proxy_headers() {
    let folders = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&folders).chain(["/usr/sbin".into()]);
    let haproxy = folders
        .map(|folder| folder.join("haproxy"))
        .find(|path| path.exists());
    available(haproxy.is_some(), "HAProxy");
    let Some((haproxy, mut host)) = haproxy.zip(Host::new()) else {
        return;
    };
    host.configure(
        "haproxy.cfg",
        "global\n maxconn 100\n\
         frontend site\n mode http\n timeout client 60s\n http-request return\n\
         bind IP:8443 ssl crt chain.pem\n bind IP:8444 ssl crt chain.pem accept-proxy\n",
    );
    host.start(host.tool(haproxy, "-db -f haproxy.cfg"), 8444, "");
    let endpoints = host.probe("IP:8443 IP:8444");
    assert_eq!(endpoints[0]["ready"], true, "{:#}", endpoints[0]);
    host.assert_agrees(&endpoints[0], "");
    assert_eq!(endpoints[1]["verdict"], "no-handshake");
    assert_says(endpoints[1]["remedy"].as_str().unwrap(), "--proxy-protocol");
    for version in ["v1", "v2"] {
        let behind = host.probe(&format!("IP:8444 --proxy-protocol {version}"));
        for field in ["verdict", "post_quantum_groups", "chain_bytes"] {
            assert_eq!(behind[0][field], endpoints[0][field], "{version}");
        }
    }
}

#[test]
fn caddy_is_ready_over_tcp_and_over_quic() {
    let Some((caddy, mut host)) = installed("probed/bin/caddy").zip(Host::new()) else {
        return;
    };
    host.configure(
        "Caddyfile",
        "{\n admin off\n auto_https off\n ocsp_stapling off\n}\n\
         https://shop.test:8443 {\n bind IP\n tls chain.pem chain.pem.key\n respond ok\n}\n",
    );
    host.start(
        host.tool(caddy, "run"),
        8443,
        "serving initial configuration",
    );
    for (transport, flags) in [("tcp", ""), ("quic", "-quic -alpn h3")] {
        let endpoint = &host.probe(&format!("IP:8443 --transport {transport}"))[0];
        assert_eq!(endpoint["verdict"], "ready", "{endpoint:#}");
        host.assert_agrees(endpoint, flags);
        let is_measured = (transport == "quic").then_some(false);
        assert_eq!(endpoint["amplification_stall"].as_bool(), is_measured);
        assert_eq!(endpoint["quic_retry"].as_bool(), is_measured);
    }
}

#[test]
fn a_mail_server_is_probed_after_starttls() {
    let Some((mailpit, mut host)) = installed("probed/bin/mailpit").zip(Host::new()) else {
        return;
    };
    let arguments = "--smtp IP:2587 --listen IP:8025 --smtp-tls-cert chain.pem --smtp-tls-key chain.pem.key \
                     --smtp-disable-rdns --disable-version-check";
    host.start(host.tool(mailpit, arguments), 2587, "");
    let endpoints = host.probe("smtp://IP:2587 IP:2587");
    assert_eq!(endpoints[0]["verdict"], "ready", "{:#}", endpoints[0]);
    host.assert_agrees(&endpoints[0], "-starttls smtp");
    assert_eq!(endpoints[1]["verdict"], "not-tls");
}

#[test]
fn postgresql_is_told_that_its_default_has_no_post_quantum_group() {
    let Some((folder, mut host)) = installed("probed/bin").zip(Host::new()) else {
        return;
    };
    // PostgreSQL refuses to run as root. In a user namespace, root goes by another number.
    let is_root = host.openssl.desk.path("").metadata().unwrap().uid() == 0;
    let tool = |name: &str, arguments: &str| {
        if !is_root {
            return host.tool(folder.join(name), arguments);
        }
        let mut command = host.tool("unshare", "--map-user 65534 --map-group 65534");
        command.arg(folder.join(name)).args(arguments.split(' '));
        command
    };
    let made = tool("initdb", "--no-sync --no-locale -D data")
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    host.configure(
        "data/postgresql.conf",
        "listen_addresses = 'IP'\n port = 15432\n unix_socket_directories = ''\n fsync = off\n\
         ssl = on\n ssl_cert_file = '../chain.pem'\n ssl_key_file = '../chain.pem.key'\n",
    );
    let server = tool("postgres", "-D data");
    // After KILL, its shared memory would stay behind.
    host.stop_signal = "QUIT";
    host.start(server, 15432, "ready to accept connections");
    let endpoint = &host.probe("postgres://IP:15432/shop")[0];
    assert_eq!(endpoint["reason"], "no-post-quantum-group", "{endpoint:#}");
    host.assert_agrees(endpoint, "-starttls postgres");
}
