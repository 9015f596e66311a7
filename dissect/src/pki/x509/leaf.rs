//! What a client checks of a leaf without a trust store: its names, its dates, and who issued it.

use std::ops::RangeInclusive;

use rustls_pki_types::{CertificateDer, ServerName};
use webpki::EndEntityCert;
use x509_parser::extensions::{AuthorityInfoAccess, GeneralName, SubjectAlternativeName};
use x509_parser::oid_registry::OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS;
use x509_parser::prelude::{FromDer, Validity, X509Name};
use x509_parser::time::ASN1Time;

use super::fields::{AUTHORITY_INFO_ACCESS, Fields, SUBJECT_ALT_NAME};
use crate::base::time::{Nanos, Timestamp};
use crate::model::Certificate;

/// So many of a leaf's names are shown.
const SHOWN_NAMES: usize = 4;

/// From notBefore to notAfter (RFC 5280 §4.1.2.5).
pub(crate) fn validity(certificate: &Certificate) -> Option<RangeInclusive<Timestamp>> {
    let (_, validity) = Validity::from_der(Fields::of(&certificate.der)?.validity.whole).ok()?;
    let moment = |time: ASN1Time| Timestamp::from_nanos((Nanos::seconds(1) * time.timestamp()).0);
    Some(moment(validity.not_before)..=moment(validity.not_after))
}

/// A moment as a certificate's dates are printed.
pub(crate) fn date(time: Timestamp) -> String {
    let date = ASN1Time::from_timestamp(time.nanos() / Nanos::seconds(1).0);
    date.map_or_else(
        |_| time.to_string(),
        |date| date.to_string().replace("+00:00", "UTC").replace("  ", " "),
    )
}

/// The first few names of a leaf that does not cover `name` (RFC 9525 §6). None if the leaf covers
/// it, if either cannot be read, or if clients differ on the answer.
pub(crate) fn names_instead_of(leaf: &Certificate, name: &str) -> Option<Vec<String>> {
    let name = name.strip_suffix('.').unwrap_or(name);
    let der = CertificateDer::from(&leaf.der[..]);
    let verdict = EndEntityCert::try_from(&der)
        .ok()?
        .verify_is_valid_for_subject_name(&ServerName::try_from(name).ok()?);
    if !matches!(verdict, Err(webpki::Error::CertNotValidForName(_))) {
        return None;
    }
    let names = host_names(&Fields::of(&leaf.der)?)?;
    // OpenSSL also takes a common name, and a wildcard that is only a part of its label.
    let may_cover = |own: &String| match own.split_once('*') {
        None => own.eq_ignore_ascii_case(name),
        Some((start, end)) => {
            let name = name.to_ascii_lowercase();
            let rest = name.strip_prefix(&start.to_ascii_lowercase());
            let middle = rest.and_then(|rest| rest.strip_suffix(&end.to_ascii_lowercase()));
            middle.is_some_and(|middle| !middle.contains('.'))
        }
    };
    (!names.iter().any(may_cover)).then(|| names.into_iter().take(SHOWN_NAMES).collect())
}

/// The alternative DNS names or, without any, the common names.
fn host_names(fields: &Fields<'_>) -> Option<Vec<String>> {
    let mut names = Vec::new();
    if let Some(extension) = fields.extension(SUBJECT_ALT_NAME) {
        for name in SubjectAlternativeName::from_der(extension)
            .ok()?
            .1
            .general_names
        {
            if let GeneralName::DNSName(name) = name {
                names.push(name.to_owned());
            }
        }
    }
    if names.is_empty() {
        let (_, subject) = X509Name::from_der(fields.subject.whole).ok()?;
        let common = subject
            .iter_common_name()
            .filter_map(|name| name.as_str().ok());
        names.extend(common.map(str::to_owned));
    }
    Some(names)
}

/// The name of the leaf's issuer, if the leaf comes first and no certificate has that name.
pub(crate) fn absent_issuer(chain: &[Certificate]) -> Option<&str> {
    let issuer = chain.first()?.issuer.as_deref()?;
    let may_be_issuer = |other: &Certificate| {
        other
            .subject
            .as_ref()
            .is_none_or(|name| name.eq_ignore_ascii_case(issuer))
    };
    let is_out_of_order = chain[1..]
        .iter()
        .any(|other| other.issuer == chain[0].subject);
    (!chain.iter().any(may_be_issuer) && !is_out_of_order).then_some(issuer)
}

/// Whether a certificate says where to fetch its issuer (RFC 5280 §4.2.2.1).
pub(crate) fn has_ca_issuers(certificate: &Certificate) -> bool {
    let extension =
        Fields::of(&certificate.der).and_then(|fields| fields.extension(AUTHORITY_INFO_ACCESS));
    let access = extension.and_then(|value| AuthorityInfoAccess::from_der(value).ok());
    access.is_some_and(|(_, access)| {
        access
            .iter()
            .any(|place| place.access_method == OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS)
    })
}
