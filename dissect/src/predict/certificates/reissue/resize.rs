//! The size that one certificate would have with other parts.

use x509_parser::asn1_rs::Oid;

use super::Timestamps;
use crate::model::Certificate;
use crate::pki::algorithms::{Family, Signature};
use crate::pki::x509::der::encoded_len;
use crate::pki::x509::fields::{Fields, SCT_LIST};
use crate::pki::x509::merkle::{MERKLE_PROOF, MerkleProof};

/// The AlgorithmIdentifier of a proof, and an issuer that is a CA's id such as `32473.1`: one
/// attribute with an OID of eight bytes and a RELATIVE-OID of four.
const PROOF_IDENTIFIER_BYTES: u32 = 12;
const MERKLE_ISSUER_BYTES: u32 = 22;

/// What is None stays as it is.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub(super) key: Option<&'static Signature>,
    pub(super) seal: Option<Seal>,
    pub(super) scts: Option<Timestamps>,
}

/// What fills a certificate's signature field.
#[derive(Clone, Copy)]
pub(super) enum Seal {
    Signature(&'static Signature),
    Proof(MerkleProof),
}

/// `old` with these parts, and all else kept.
pub(super) fn resized(old: &Certificate, parts: Parts) -> Certificate {
    let mut new = old.clone();
    let fields = Fields::of(&old.der);
    if let Some(key) = parts.key {
        new.public_key_bytes = Some(key.key_bytes);
        new.post_quantum_key_bytes = Some(key.post_quantum_key_bytes);
        new.key_algorithm = Some(key.name.to_owned());
    }
    if let Some(seal) = parts.seal {
        let (name, bytes) = match seal {
            Seal::Signature(signer) => (signer.name, signer.signature_bytes),
            Seal::Proof(proof) => (MERKLE_PROOF, proof.bytes()),
        };
        (new.signature_algorithm, new.signature_bytes) = (Some(name.to_owned()), Some(bytes));
    }
    if let (Some(Seal::Proof(_)), Some(fields)) = (parts.seal, fields) {
        new.issuer = Some("(the CA's id)".to_owned());
        let issuer = length(fields.issuer.whole);
        new.name_bytes = old.name_bytes.map(|all| all - issuer + MERKLE_ISSUER_BYTES);
    }
    if let Some(scts) = parts.scts {
        new.sct_bytes = Some(match scts.bytes() {
            0 => 0,
            list => encoded_len(list),
        });
    }
    new.der_bytes = match fields {
        Some(fields) => encoded_bytes(&fields, old, &new, parts),
        None => old.der_bytes.saturating_sub(counted(old)) + counted(&new),
    };
    new
}

fn length(bytes: &[u8]) -> u32 {
    bytes.len() as u32
}

fn counted(c: &Certificate) -> u32 {
    let parts = [c.public_key_bytes, c.signature_bytes, c.sct_bytes];
    parts.into_iter().flatten().sum()
}

/// With every length field as long as DER makes it.
fn encoded_bytes(fields: &Fields<'_>, old: &Certificate, new: &Certificate, parts: Parts) -> u32 {
    if parts.key.is_none() && parts.seal.is_none() && parts.scts.is_none() {
        return old.der_bytes;
    }
    let bit_string = |bytes| encoded_len(1 + bytes);
    let identifier = match parts.seal {
        Some(Seal::Signature(signer)) => identifier_bytes(signer).1,
        Some(Seal::Proof(_)) => PROOF_IDENTIFIER_BYTES,
        None => length(fields.signed_algorithm.whole),
    };
    let mut signed = length(fields.signed.content);
    let mut replace = |old: u32, new: u32| signed = (signed + new).saturating_sub(old);
    replace(length(fields.signed_algorithm.whole), identifier);
    replace(old.name_bytes.unwrap_or(0), new.name_bytes.unwrap_or(0));
    if let Some(key) = parts.key {
        let key_info = encoded_len(identifier_bytes(key).0 + bit_string(key.key_bytes));
        replace(length(fields.key_info.whole), key_info);
    }
    if parts.scts.is_some() {
        let [before, after] = extensions_bytes(fields, new.sct_bytes.unwrap_or(0));
        replace(before, after);
    }
    encoded_len(encoded_len(signed) + identifier + bit_string(new.signature_bytes.unwrap_or(0)))
}

/// The whole of the extensions as they are, and with an SCT extension of this value.
fn extensions_bytes(fields: &Fields<'_>, sct_bytes: u32) -> [u32; 2] {
    let before = fields.extensions.map_or(0, |all| length(all.content));
    let old = fields.whole_extension(SCT_LIST);
    let new = match sct_bytes {
        0 => 0,
        value => encoded_len(encoded_len(length(SCT_LIST)) + encoded_len(value)),
    };
    let after = before - old.map_or(0, |old| length(old.whole)) + new;
    [before, after].map(|content| match content {
        0 => 0,
        _ => encoded_len(encoded_len(content)),
    })
}

/// The sizes of the AlgorithmIdentifiers of a key and of a signature.
fn identifier_bytes(algorithm: &Signature) -> (u32, u32) {
    const RSA_WITH_NULL: u32 = 15;
    const EC_PUBLIC_KEY_OID: u32 = 9;
    const ECDSA_WITH_SHA2: u32 = 12;
    /// For an algorithm that has no OID yet.
    const NIST_OID: u32 = 9;
    let oid = algorithm
        .oids
        .first()
        .and_then(|oid| oid.parse::<Oid<'_>>().ok());
    let oid = encoded_len(oid.map_or(NIST_OID, |oid| oid.as_bytes().len() as u32));
    match algorithm.family {
        Family::Rsa => (RSA_WITH_NULL, RSA_WITH_NULL),
        Family::Ecdsa => (encoded_len(EC_PUBLIC_KEY_OID + oid), ECDSA_WITH_SHA2),
        Family::SingleOid => (encoded_len(oid), encoded_len(oid)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::algorithms::signature_named;
    use crate::predict::certificates::file::CertificateFile;

    /// These leaves come from one template, and differ in their algorithm alone.
    #[test]
    fn gives_the_size_that_openssl_made() {
        let leaf = |pem: &str| {
            CertificateFile::parse(pem.as_bytes(), pem)
                .unwrap()
                .certificates
                .remove(0)
        };
        let leaves = [
            leaf(include_str!(
                "../../../../../fixtures/planted/clean_ecdsa.chain.pem"
            )),
            leaf(include_str!(
                "../../../../../fixtures/planted/clean_mldsa44.chain.pem"
            )),
            leaf(include_str!(
                "../../../../../fixtures/planted/cwnd_mldsa87.chain.pem"
            )),
        ];
        for (from, to) in leaves
            .iter()
            .flat_map(|from| leaves.iter().map(move |to| (from, to)))
        {
            let algorithm = signature_named(to.key_algorithm.as_ref().unwrap()).unwrap();
            let typical = to.der_bytes - to.signature_bytes.unwrap() + algorithm.signature_bytes;
            let expected = typical + from.name_bytes.unwrap() - to.name_bytes.unwrap();
            let parts = Parts {
                key: Some(algorithm),
                seal: Some(Seal::Signature(algorithm)),
                scts: None,
            };
            assert_eq!(
                resized(from, parts).der_bytes,
                expected,
                "{}",
                algorithm.name
            );
        }
    }
}
