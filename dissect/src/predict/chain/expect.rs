//! The chain that was sent against the chain that should have been.

use crate::base::units::format_count;
use crate::model::{Certificate, Code, Finding};

/// None when `sent` is one of `expected` byte for byte, or when nothing is expected.
pub(super) fn check(
    sent: &[Certificate],
    expected: &[(String, Vec<Certificate>)],
) -> Option<Finding> {
    let shared = |chain: &[Certificate]| sent.iter().filter(|c| chain.contains(c)).count();
    let closest = expected
        .iter()
        .rev()
        .max_by_key(|(_, chain)| (chain == sent, shared(chain)));
    let (name, chain) = closest.filter(|(_, chain)| chain != sent)?;
    let message = format!(
        "The chain is not the one in {name}: {}.",
        difference(sent, chain)
    );
    Some(Finding::of_chain(Code::ChainUnexpected, message))
}

fn difference(sent: &[Certificate], expected: &[Certificate]) -> String {
    let same = sent
        .iter()
        .zip(expected)
        .take_while(|(a, b)| a == b)
        .count();
    let place = same + 1;
    match (sent.get(same), expected.get(same)) {
        (Some(found), Some(wanted))
            if sent[same..].contains(wanted) && expected.contains(found) =>
        {
            format!("the order differs from certificate {place} on")
        }
        (Some(found), Some(wanted)) => {
            format!(
                "certificate {place} is {}, and should be {}",
                identify(found),
                identify(wanted)
            )
        }
        (Some(extra), None) => format!(
            "certificate {place}, {}, is not in the file",
            identify(extra)
        ),
        (None, Some(missing)) => {
            format!("certificate {place}, {}, was not sent", identify(missing))
        }
        (None, None) => unreachable!("the chains differ"),
    }
}

/// A renewed certificate keeps its subject and often its size, so the fingerprint is there too.
fn identify(certificate: &Certificate) -> String {
    let subject = certificate.subject.as_deref().unwrap_or("unreadable");
    let bytes = format_count(certificate.der_bytes.into());
    format!(
        "\"{subject}\" ({bytes} bytes, SHA-256 {:.16}…)",
        fingerprint(certificate)
    )
}

pub(super) fn fingerprint(certificate: &Certificate) -> String {
    hex::encode(ring::digest::digest(
        &ring::digest::SHA256,
        &certificate.der,
    ))
}
