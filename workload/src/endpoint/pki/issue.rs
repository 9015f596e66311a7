//! Issues X.509 certificates.

use std::error::Error;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest;
use rustls::SignatureScheme;
use slh_dsa::signature::Keypair;
use x509_cert::builder::profile::BuilderProfile;
use x509_cert::builder::{self, Builder, CertificateBuilder};
use x509_cert::der::asn1::{Any, BitString, Ia5String, OctetString};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280::{ID_KP_CLIENT_AUTH, ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Document, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{self, DynSignatureAlgorithmIdentifier, EncodePublicKey};
use x509_cert::time::Validity;
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo, TbsCertificate};

use crate::endpoint::SignatureAlgorithm;
use crate::endpoint::algorithm::Family;
use crate::endpoint::provider::{KeyPair, load_key};

/// Under the enterprise number that RFC 5612 sets aside for examples.
const PADDING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.32473.1");
const DAY: Duration = Duration::from_secs(86_400);

pub(super) type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The holder of a key.
pub(super) struct Subject {
    name: Name,
    pub(super) key: KeyPair,
}

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Authority,
    /// With its host names and addresses.
    Server(&'a [String]),
    Client,
}

impl Subject {
    pub(super) fn new(common_name: &str, algorithm: SignatureAlgorithm) -> Fallible<Self> {
        Ok(Self {
            name: format!("CN={common_name}").parse()?,
            key: KeyPair::generate(algorithm)?,
        })
    }

    /// The DER of a certificate for `subject`, grown by an extension of `padding` random bytes.
    pub(super) fn issue(
        &self,
        subject: &Self,
        role: Role<'_>,
        padding: usize,
    ) -> Fallible<Vec<u8>> {
        // The validity starts a day early, for a board whose clock is behind.
        let now = SystemTime::now();
        let validity = Validity::new((now - DAY).try_into()?, (now + 365 * DAY).try_into()?);
        let mut serial: [u8; 16] = rand::random();
        serial[0] = 0x40 | serial[0] >> 2;
        let mut builder = CertificateBuilder::new(
            Names(self.name.clone(), subject.name.clone()),
            SerialNumber::new(&serial)?,
            validity,
            SubjectPublicKeyInfo::from_der(&subject.key.public)?,
        )?;
        add_role(&mut builder, role)?;
        builder.add_extension(&SubjectKeyIdentifier(subject.key_id()?))?;
        builder.add_extension(&AuthorityKeyIdentifier {
            key_identifier: Some(self.key_id()?),
            ..Default::default()
        })?;
        if padding > 0 {
            // The padding is random, so that it compresses as badly as the keys and signatures that
            // it stands for.
            let filler = OctetString::new(rand::random_iter().take(padding).collect::<Vec<u8>>())?;
            builder.add_extension((PADDING, false, &filler))?;
        }
        let signature = self.sign(&builder.finalize(self)?)?;
        let certificate = builder.assemble(BitString::from_bytes(&signature)?, self)?;
        Ok(certificate.to_der()?)
    }

    fn sign(&self, message: &[u8]) -> Fallible<Vec<u8>> {
        let scheme = match self.key.algorithm.family {
            Family::Rsa { .. } => SignatureScheme::RSA_PKCS1_SHA256,
            _ => self.key.algorithm.code.into(),
        };
        let signer = load_key(&self.key.pkcs8)?.choose_scheme(&[scheme]);
        Ok(signer.ok_or("the key cannot sign")?.sign(message)?)
    }

    fn key_id(&self) -> Fallible<OctetString> {
        let hash = digest::digest(&digest::SHA256, &self.key.public);
        Ok(OctetString::new(&hash.as_ref()[..20])?)
    }
}

fn add_role(builder: &mut CertificateBuilder<Names>, role: Role<'_>) -> Fallible<()> {
    let (purpose, names) = match role {
        Role::Authority => (None, &[][..]),
        Role::Server(names) => (Some(ID_KP_SERVER_AUTH), names),
        Role::Client => (Some(ID_KP_CLIENT_AUTH), &[][..]),
    };
    builder.add_extension(&BasicConstraints {
        ca: purpose.is_none(),
        path_len_constraint: None,
    })?;
    let usage = purpose.map_or(KeyUsages::KeyCertSign, |_| KeyUsages::DigitalSignature);
    builder.add_extension(&KeyUsage(usage.into()))?;
    if let Some(purpose) = purpose {
        builder.add_extension((false, &ExtendedKeyUsage(vec![purpose])))?;
    }
    if !names.is_empty() {
        let names = names.iter().map(|name| match name.parse::<IpAddr>() {
            Ok(address) => Ok(address.into()),
            Err(_) => Ia5String::new(name).map(GeneralName::DnsName),
        });
        builder.add_extension(&SubjectAltName(names.collect::<Result<_, _>>()?))?;
    }
    Ok(())
}

/// The issuer's and the subject's.
struct Names(Name, Name);

impl BuilderProfile for Names {
    fn get_issuer(&self, _subject: &Name) -> Name {
        self.0.clone()
    }

    fn get_subject(&self) -> Name {
        self.1.clone()
    }

    fn build_extensions(
        &self,
        _key: spki::SubjectPublicKeyInfoRef<'_>,
        _issuer_key: spki::SubjectPublicKeyInfoRef<'_>,
        _certificate: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        Ok(Vec::new())
    }
}

#[derive(Clone)]
pub(super) struct PublicKey(Vec<u8>);

impl EncodePublicKey for PublicKey {
    fn to_public_key_der(&self) -> spki::Result<Document> {
        Ok(Document::from_der(&self.0)?)
    }
}

impl Keypair for Subject {
    type VerifyingKey = PublicKey;

    fn verifying_key(&self) -> PublicKey {
        PublicKey(self.key.public.clone())
    }
}

impl DynSignatureAlgorithmIdentifier for Subject {
    fn signature_algorithm_identifier(&self) -> spki::Result<AlgorithmIdentifier> {
        let algorithm = self.key.algorithm;
        Ok(AlgorithmIdentifier {
            oid: algorithm.oid(),
            parameters: matches!(algorithm.family, Family::Rsa { .. }).then(Any::null),
        })
    }
}
