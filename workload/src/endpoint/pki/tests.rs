use super::*;
use crate::endpoint::SignatureAlgorithm;

fn settings(sig: &str) -> Settings {
    Settings {
        sig: sig.parse().unwrap(),
        ..Settings::default()
    }
}

fn server(credentials: &mut Credentials) -> &mut Identity {
    credentials.identities.server.as_mut().unwrap()
}

fn refusal(settings: &Settings, credentials: &Credentials) -> String {
    credentials
        .trial_handshake(settings)
        .unwrap_err()
        .to_string()
}

#[test]
fn every_quick_algorithm_completes_a_handshake() {
    for algorithm in SignatureAlgorithm::ALL.iter().map(ToString::to_string) {
        let slow = algorithm.starts_with("slhdsa") && algorithm != "slhdsa_sha2_128f";
        if !slow && algorithm != "rsa4096" {
            Credentials::prepare(&settings(&algorithm)).unwrap();
        }
    }
}

#[test]
fn a_wrong_root_fails_although_it_has_the_right_name() {
    for settings in ["mldsa44", "p256_mldsa44", "p256"].map(settings) {
        let mut credentials = Credentials::prepare(&settings).unwrap();
        credentials.trusted_servers = Credentials::prepare(&settings).unwrap().trusted_servers;
        assert!(refusal(&settings, &credentials).contains("BadSignature"));
    }
}

#[test]
fn a_self_signed_certificate_is_sent_alone_and_not_verified() {
    let mut settings = settings("p256_mldsa44");
    settings.self_signed = true;
    assert_eq!(settings.check().unwrap_err().parameter, "self-signed");
    settings.chain_depth = 1;
    let mut credentials = Credentials::prepare(&settings).unwrap();
    assert_eq!(credentials.root_pem(), None);
    let [leaf] = &mut server(&mut credentials).chain[..] else {
        panic!("there is more than one certificate");
    };
    let parsed = <x509_cert::Certificate as x509_cert::der::Decode>::from_der(leaf).unwrap();
    let signed = parsed.tbs_certificate();
    assert_eq!(signed.issuer(), signed.subject());

    // The certificate's own signature may be wrong, but CertificateVerify may not.
    *leaf.last_mut().unwrap() ^= 1;
    credentials.trial_handshake(&settings).unwrap();
    let mut other = Credentials::prepare(&settings).unwrap();
    server(&mut credentials).key = server(&mut other).key.clone();
    assert!(refusal(&settings, &credentials).contains("BadSignature"));
}

#[test]
fn a_wrong_name_fails() {
    let settings = settings("mldsa44");
    let mut credentials = Credentials::prepare(&settings).unwrap();
    credentials.server_name = "example.com".to_owned();
    assert!(refusal(&settings, &credentials).contains("not valid for name"));
}

#[test]
fn a_client_under_another_root_fails() {
    let mut settings = settings("mldsa44");
    settings.mtls = true;
    let mut credentials = Credentials::prepare(&settings).unwrap();
    credentials.client_roots = Credentials::prepare(&settings).unwrap().client_roots;
    assert!(refusal(&settings, &credentials).contains("BadSignature"));
}

/// Each hybrid, with the sizes of its ML-DSA signature, and of its secret and public keys.
const HYBRIDS: [(&str, usize, usize); 3] = [
    ("p256_mldsa44", 2420, 2560 + 1312),
    ("p384_mldsa65", 3309, 4032 + 1952),
    ("p521_mldsa87", 4627, 4896 + 2592),
];

#[test]
fn either_wrong_half_of_a_certificates_signature_fails() {
    for (name, signature_bytes, _) in HYBRIDS {
        let settings = settings(name);
        let good = Credentials::prepare(&settings).unwrap();
        // The last byte of the ECDSA half, and the first of the ML-DSA half.
        for from_end in [signature_bytes + 1, signature_bytes] {
            let mut bad = good.clone();
            let leaf = &mut server(&mut bad).chain[0];
            *leaf.iter_mut().nth_back(from_end - 1).unwrap() ^= 1;
            assert!(refusal(&settings, &bad).contains("BadSignature"), "{name}");
        }
    }
}

#[test]
fn either_wrong_half_of_certificate_verify_fails() {
    for (name, _, secret_bytes) in HYBRIDS {
        let settings = settings(name);
        let mut ours = Credentials::prepare(&settings).unwrap();
        let mut theirs = Credentials::prepare(&settings).unwrap();
        let keys = [&mut ours, &mut theirs].map(|c| server(c).key.clone());
        let middle = keys[0].len() - secret_bytes;
        for (classical, post_quantum) in [(0, 0), (0, 1), (1, 0)] {
            let halves = [&keys[classical][..middle], &keys[post_quantum][middle..]];
            server(&mut ours).key = halves.concat();
            match classical + post_quantum {
                0 => ours.trial_handshake(&settings).unwrap(),
                _ => assert!(refusal(&settings, &ours).contains("BadSignature"), "{name}"),
            }
        }
    }
}

/// oqs-provider reads the first form alone. The second is in the folders of earlier runs.
#[test]
fn a_private_key_ends_with_its_public_key_and_loads_without_it_too() {
    use pkcs8::der::asn1::OctetStringRef;
    use pkcs8::der::{Decode, Encode};

    for (name, public_bytes) in [("p256_mldsa44", 1312), ("falcon512", 897)] {
        let settings = settings(name);
        let mut credentials = Credentials::prepare(&settings).unwrap();
        let Identity { chain, key } = server(&mut credentials).clone();
        let public = &key[key.len() - public_bytes..];
        assert!(chain[0].windows(public_bytes).any(|part| part == public));

        let mut info = pkcs8::PrivateKeyInfoRef::from_der(&key).unwrap();
        let both = <&OctetStringRef>::from_der(info.private_key.as_bytes()).unwrap();
        let secret = both.as_bytes().strip_suffix(public).unwrap();
        let wrapped = OctetStringRef::new(secret).unwrap().to_der().unwrap();
        info.private_key = OctetStringRef::new(&wrapped).unwrap();
        server(&mut credentials).key = info.to_der().unwrap();
        credentials.trial_handshake(&settings).unwrap();
    }
}

#[test]
fn each_level_has_its_own_algorithm() {
    use x509_cert::der::Decode;

    let mut settings = settings("p256");
    settings.chain_depth = 3;
    settings.issuer_sig = ["falcon512", "mldsa87"].map(|n| n.parse().unwrap()).into();
    let credentials = Credentials::prepare(&settings).unwrap();
    let signed_with = credentials.server_chain().iter().map(|der| {
        let certificate = x509_cert::Certificate::from_der(der).unwrap();
        certificate.signature_algorithm().oid
    });
    let expected = [0, 1, 1].map(|level| settings.issuer_sig[level].oid());
    assert_eq!(signed_with.collect::<Vec<_>>(), expected);
}

#[test]
fn chains_are_padded_to_the_byte_or_refused_with_their_size() {
    let padded = |sig, bytes| {
        let mut settings = settings(sig);
        settings.chain_bytes = Some(bytes);
        Credentials::prepare(&settings).map(|credentials| credentials.chain_bytes())
    };
    assert_eq!(padded("p256", 8000).unwrap(), 8000);
    assert_eq!(padded("mldsa44", 60_000).unwrap(), 60_000);
    assert!(matches!(
        padded("mldsa65", 8000),
        Err(Error::ChainTooLarge {
            bytes: 11_000..,
            ..
        })
    ));
    for size in [63_000, 100_000] {
        let refusal = padded("mldsa44", size).unwrap_err();
        assert!(
            matches!(refusal, Error::FlightTooLarge { bytes, .. } if bytes > size + 2420),
            "{refusal}"
        );
    }
}
