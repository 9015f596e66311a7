//! The size that a certificate would have under another algorithm.

use x509_parser::asn1_rs::Oid;

use crate::Certificate;
use crate::algorithms::{Family, Signature};
use crate::x509::der::encoded_len;
use crate::x509::fields::Fields;

/// The DER size of `certificate` with a key and a signature of `algorithm`, and all else kept.
pub(crate) fn resigned_bytes(certificate: &Certificate, algorithm: &Signature) -> u32 {
    let Some(fields) = Fields::of(&certificate.der) else {
        let old =
            certificate.public_key_bytes.unwrap_or(0) + certificate.signature_bytes.unwrap_or(0);
        let kept = certificate.der_bytes.saturating_sub(old);
        return kept + algorithm.key_bytes + algorithm.signature_bytes;
    };
    let bit_string = |bytes| encoded_len(1 + bytes);
    let (key_identifier, signature_identifier) = identifier_bytes(algorithm);
    let replaced = fields.signed_algorithm.whole.len() + fields.key_info.whole.len();
    let kept = (fields.signed.content.len() - replaced) as u32;
    let key_info = encoded_len(key_identifier + bit_string(algorithm.key_bytes));
    let signed = encoded_len(kept + signature_identifier + key_info);
    encoded_len(signed + signature_identifier + bit_string(algorithm.signature_bytes))
}

/// The sizes of the AlgorithmIdentifiers of a key and of a signature.
fn identifier_bytes(algorithm: &Signature) -> (u32, u32) {
    const RSA_WITH_NULL: u32 = 15;
    const EC_PUBLIC_KEY_OID: u32 = 9;
    const ECDSA_WITH_SHA2: u32 = 12;
    let oid = algorithm
        .oids
        .first()
        .and_then(|oid| oid.parse::<Oid<'_>>().ok());
    let oid = encoded_len(oid.map_or(0, |oid| oid.as_bytes().len() as u32));
    match algorithm.family {
        Family::Rsa => (RSA_WITH_NULL, RSA_WITH_NULL),
        Family::Ecdsa => (encoded_len(EC_PUBLIC_KEY_OID + oid), ECDSA_WITH_SHA2),
        Family::SingleOid => (encoded_len(oid), encoded_len(oid)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algorithms::signature_named;
    use crate::chain::CertificateFile;

    /// These leaves come from one template, and differ in their algorithm alone.
    #[test]
    fn gives_the_size_that_openssl_made() {
        let leaf = |pem: &[u8]| CertificateFile::parse(pem).unwrap().certificates.remove(0);
        let leaves = [
            leaf(include_bytes!(
                "../../../fixtures/planted/clean_ecdsa.chain.pem"
            )),
            leaf(include_bytes!(
                "../../../fixtures/planted/clean_mldsa44.chain.pem"
            )),
            leaf(include_bytes!(
                "../../../fixtures/planted/cwnd_mldsa87.chain.pem"
            )),
        ];
        for (from, to) in leaves
            .iter()
            .flat_map(|from| leaves.iter().map(move |to| (from, to)))
        {
            let algorithm = signature_named(to.key_algorithm.as_ref().unwrap()).unwrap();
            let typical = to.der_bytes - to.signature_bytes.unwrap() + algorithm.signature_bytes;
            let expected = typical + from.name_bytes.unwrap() - to.name_bytes.unwrap();
            assert_eq!(
                resigned_bytes(from, algorithm),
                expected,
                "{}",
                algorithm.name
            );
        }
    }
}
