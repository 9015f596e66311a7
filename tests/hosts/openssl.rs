//! Each endpoint against OpenSSL, whose ML-KEM, ML-DSA and X.509 share no code with ours.

use std::path::PathBuf;
use std::process::Stdio;

use crate::server::Listening;
use crate::support::{Desk, Ran, number, openssl, repository, rows, wait_until};

pub(crate) struct OpenSsl {
    pub(crate) program: PathBuf,
    pub(crate) desk: Desk,
}

impl OpenSsl {
    pub(crate) fn find() -> Option<Self> {
        Some(Self {
            program: openssl()?,
            desk: Desk::new(),
        })
    }

    /// All that it prints.
    pub(crate) fn run(&self, arguments: &str) -> String {
        let Ran { out, err, .. } = Ran::of(
            self.desk.tool(&self.program, arguments).output().unwrap(),
            0,
        );
        out + &err
    }

    /// Makes `ca.pem`, and under it `leaf.pem` and `leaf.key` for 127.0.0.1.
    pub(crate) fn issue(&self, algorithm: &str, options: &str) {
        std::fs::write(self.desk.path("empty.cnf"), "").unwrap();
        let request =
            format!("req -config empty.cnf -x509 -noenc -days 2 -newkey {algorithm} {options}");
        self.run(&format!(
            "{request} -subj /CN=ca -keyout ca.key -out ca.pem -addext basicConstraints=CA:TRUE"
        ));
        self.run(&format!(
            "{request} -subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1"
        ));
    }

    pub(crate) fn s_server(&self, flags: &str) -> Listening {
        let arguments =
            format!("s_server -accept 127.0.0.1:0 -www -cert leaf.pem -key leaf.key {flags}");
        let mut command = self.desk.tool(&self.program, &arguments);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let announcer = child.stdout.take().unwrap();
        Listening::announced(child, announcer)
    }

    fn s_client(&self, server: &Listening, flags: &str) -> String {
        let checks = "-verify_return_error -verify_ip 127.0.0.1 -x509_strict";
        self.run(&format!(
            "s_client -connect {} -brief {checks} {flags}",
            server.address
        ))
    }
}

const GROUPS: [&str; 6] = [
    "X25519MLKEM768",
    "SecP256r1MLKEM768",
    "SecP384r1MLKEM1024",
    "MLKEM512",
    "x25519",
    "secp521r1",
];

#[test]
fn our_client_completes_each_group_with_ml_dsa_65() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("ML-DSA-65", "");
    for group in GROUPS {
        let server = openssl.s_server(&format!("-groups {group}"));
        let flags = format!("--ca ca.pem --kx {group} --handshakes 2");
        assert_eq!(openssl.desk.load(&server, &flags), 2, "{group}");
    }
}

#[test]
fn our_server_completes_each_group_with_ml_dsa_65() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    let server = openssl.desk.serve("--sig mldsa65");
    for group in GROUPS {
        let report = openssl.s_client(&server, &format!("-CAfile server/root.pem -groups {group}"));
        for expected in ["Verification: OK", "Signature type: mldsa65", &group[1..]] {
            assert!(
                report.to_lowercase().contains(&expected.to_lowercase()),
                "{report}"
            );
        }
    }
}

#[test]
fn openssl_verifies_every_standard_family_and_a_mixed_chain() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    let chains = [
        "--sig mldsa44 --chain-bytes 16kB",
        "--sig mldsa87 --chain-depth 1",
        "--sig rsa2048",
        "--sig p256 --chain-depth 3 --issuer-sig p521/mldsa65/slhdsa_sha2_128f",
    ];
    for chain in chains {
        let report = openssl.s_client(&openssl.desk.serve(chain), "-CAfile server/root.pem");
        assert!(report.contains("Verification: OK"), "{report}");
    }
}

#[test]
fn the_users_own_key_is_read_in_each_of_its_encodings() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    let ml_dsa = ["seed-priv", "seed-only", "priv-only"].map(|form| {
        (
            "ML-DSA-65",
            format!("-provparam ml-dsa.output_formats={form}"),
        )
    });
    let others = ["rsa:2048", "ed25519", "SLH-DSA-SHA2-128f"].map(|name| (name, String::new()));
    for (algorithm, options) in ml_dsa.into_iter().chain(others) {
        openssl.issue(algorithm, &options);
        let server = openssl.desk.serve("--cert leaf.pem --key leaf.key");
        assert_eq!(openssl.desk.load(&server, "--ca ca.pem --handshakes 1"), 1);
    }
    let refusal = openssl.desk.fails("serve --cert leaf.pem --key ca.key");
    assert!(refusal.contains("key is the leaf's"), "{refusal}");
}

#[test]
fn load_falls_back_for_a_classical_server() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("rsa:2048", "");
    for flags in ["-tls1_2", "-groups secp384r1"] {
        let server = openssl.s_server(flags);
        assert_eq!(
            openssl
                .desk
                .load(&server, "--ca ca.pem --handshakes 3 --resume"),
            3
        );
        let insisting = format!(
            "load {} --ca ca.pem --kx mlkem768 --no-capture",
            server.address
        );
        assert!(openssl.desk.fails(&insisting).contains("alert"));
    }
}

#[test]
fn load_sends_the_key_shares_of_a_browser() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("ed25519", "");
    for (groups, hellos) in [("X25519MLKEM768", 1), ("x25519", 1), ("secp384r1", 2)] {
        let server = openssl.s_server(&format!(
            "-groups {groups} -msg -msgfile {groups}.log -naccept 1"
        ));
        assert_eq!(openssl.desk.load(&server, "--ca ca.pem --handshakes 1"), 1);
        let log = || openssl.desk.text(&format!("{groups}.log"));
        wait_until("s_server has written its log", || {
            log().contains("Finished")
        });
        assert_eq!(log().matches("ClientHello").count(), hellos, "{groups}");
    }
}

#[test]
fn load_does_not_hold_a_server_that_waits_for_the_client_to_close() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("rsa:2048", "");
    let mut python = openssl.desk.tool("python3", "");
    let mut child = python
        .arg(repository("tests/hosts/stays_open.py"))
        .spawn()
        .unwrap();
    let announcer = child.stdout.take().unwrap();
    let servers = [
        Listening::announced(child, announcer),
        openssl.s_server(""),
        openssl.s_server("-tls1_2"),
    ];
    for server in servers {
        let flags = "--ca ca.pem --no-capture --clients 2 --handshakes 10";
        let totals = openssl
            .desk
            .row(&format!("load {} {flags}", server.address));
        assert_eq!(totals["completed"], 10);
        // A client that waits for the server's close holds the other one up for a whole second.
        assert!(number(&totals["median_latency_us"]) < 700e3, "{totals}");
    }
}

#[test]
fn the_symmetric_work_of_tls_1_2_is_timed_apart() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("rsa:2048", "");
    let server = openssl.s_server("-tls1_2");
    openssl
        .desk
        .load(&server, "--ca ca.pem --handshakes 1 --out client");
    let line = rows(openssl.desk.text("client/spans.jsonl")).remove(0);
    let kind_of = |name: &str| {
        let mut spans = line["spans"].as_array().unwrap().iter();
        spans.find(|span| span[1] == name)?[0].as_str()
    };
    for name in ["hash", "prf", "encrypt", "decrypt"] {
        assert_eq!(kind_of(name), Some("symmetric"), "{name} in {line}");
    }
    assert_eq!(kind_of("ecdh_agree"), Some("classical"), "{line}");
}

#[test]
fn client_certificates_work_both_ways() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("ML-DSA-44", "");
    let theirs = openssl.s_server("-Verify 2 -verify_return_error -CAfile ca.pem");
    let flags = "--ca ca.pem --cert leaf.pem --key leaf.key --handshakes 2";
    assert_eq!(openssl.desk.load(&theirs, flags), 2);

    let ours = openssl.desk.serve("--mtls --ca ca.pem");
    std::fs::write(openssl.desk.path("request"), "GET / HTTP/1.0\r\n\r\n").unwrap();
    let arguments = format!(
        "s_client -connect {} -quiet -cert leaf.pem -key leaf.key",
        ours.address
    );
    let mut client = openssl.desk.tool(&openssl.program, &arguments);
    client.stdin(std::fs::File::open(openssl.desk.path("request")).unwrap());
    assert!(Ran::of(client.output().unwrap(), 0).out.contains("200 OK"));
}
