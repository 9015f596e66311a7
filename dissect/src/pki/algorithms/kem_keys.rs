//! Keys for encapsulation that a certificate may hold.

use super::groups::{Kem, MLKEM512, MLKEM768, MLKEM1024};

/// NIST's ML-KEM, then the IETF's composite ML-KEM.
static KEM_KEYS: &[(&str, &str, Kem)] = &[
    ("2.16.840.1.101.3.4.4.1", "mlkem512", MLKEM512),
    ("2.16.840.1.101.3.4.4.2", "mlkem768", MLKEM768),
    ("2.16.840.1.101.3.4.4.3", "mlkem1024", MLKEM1024),
    ("1.3.6.1.5.5.7.6.55", "mlkem768_rsa2048", MLKEM768),
    ("1.3.6.1.5.5.7.6.56", "mlkem768_rsa3072", MLKEM768),
    ("1.3.6.1.5.5.7.6.57", "mlkem768_rsa4096", MLKEM768),
    ("1.3.6.1.5.5.7.6.58", "mlkem768_x25519", MLKEM768),
    ("1.3.6.1.5.5.7.6.59", "mlkem768_p256", MLKEM768),
    ("1.3.6.1.5.5.7.6.60", "mlkem768_p384", MLKEM768),
    ("1.3.6.1.5.5.7.6.61", "mlkem768_bp256", MLKEM768),
    ("1.3.6.1.5.5.7.6.62", "mlkem1024_rsa3072", MLKEM1024),
    ("1.3.6.1.5.5.7.6.63", "mlkem1024_p384", MLKEM1024),
    ("1.3.6.1.5.5.7.6.64", "mlkem1024_bp384", MLKEM1024),
    ("1.3.6.1.5.5.7.6.65", "mlkem1024_x448", MLKEM1024),
    ("1.3.6.1.5.5.7.6.66", "mlkem1024_p521", MLKEM1024),
];

/// The name of the key with this dotted OID, and the bytes of its post-quantum part.
pub(crate) fn kem_key_with_oid(oid: &str) -> Option<(&'static str, u32)> {
    let (_, name, kem) = KEM_KEYS.iter().find(|(known, ..)| *known == oid)?;
    Some((name, kem.0))
}
