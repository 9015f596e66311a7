//! The certificates in a text (RFC 7468). Other text may surround them, but no remains of one.

use super::{FileError, begins_certificate, decode, from_der};
use crate::model::Certificate;
use crate::pki::x509::der::Element;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";
const CERTIFICATE_LABELS: [&str; 5] = [
    "CERTIFICATE",
    "X509 CERTIFICATE",
    "TRUSTED CERTIFICATE",
    "PKCS7",
    "CMS",
];
/// These may begin as a certificate does, or hold one that is no part of the chain.
const OTHER_LABEL_ENDINGS: [&str; 4] = ["REQUEST", "CRL", "KEY", "PARAMETERS"];
/// `-----BEGIN CERTIFICATE`, in Base64.
const ENCODED_BEGIN: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FUR";

/// Each certificate, with the offset in `text` of the block that holds it.
pub(super) fn certificates(text: &str) -> Result<Vec<(usize, Certificate)>, FileError> {
    let line = |offset: usize| 1 + text[..offset].matches('\n').count();
    let mut starts: Vec<_> = text.match_indices(BEGIN).map(|(at, _)| at).collect();
    starts.push(text.len());
    let (mut found, mut unread) = (Vec::new(), 0);
    let check_up_to = |from: usize, to: usize| match remains(&text[from..to]) {
        Some(offset) => Err(FileError::Unmarked(line(from + offset))),
        None => Ok(()),
    };
    for bounds in starts.windows(2) {
        let (start, block) = (bounds[0], &text[bounds[0]..bounds[1]]);
        let Some((label, rest)) = block[BEGIN.len()..].split_once(DASHES) else {
            continue;
        };
        let body = rest.split_once(END);
        let after = if CERTIFICATE_LABELS.contains(&label) {
            let (body, after) = body.ok_or_else(|| FileError::CutShort(line(start)))?;
            check_up_to(unread, start)?;
            let certificates =
                in_block(label, body).ok_or_else(|| FileError::Damaged(line(start)))?;
            found.extend(certificates.into_iter().map(|one| (start, one)));
            after
        } else if let Some((_, after)) = body.filter(|(_, after)| is_other_block(label, after)) {
            check_up_to(unread, start)?;
            after
        } else {
            continue;
        };
        unread = bounds[1] - after.len();
    }
    check_up_to(unread, text.len())?;
    if ends_in_begin_line(text) {
        return Err(FileError::CutShort(line(text.trim_ascii_end().len())));
    }
    Ok(found)
}

fn in_block(label: &str, body: &str) -> Option<Vec<Certificate>> {
    let der = decode(body)?;
    let der = match label {
        // OpenSSL's trust settings follow the certificate, and are not sent.
        "TRUSTED CERTIFICATE" => Element::first(&der)?.whole,
        _ => &der,
    };
    from_der(der)?.ok()
}

fn is_other_block(label: &str, after_end: &str) -> bool {
    OTHER_LABEL_ENDINGS.iter().any(|end| label.ends_with(end)) && after_end.starts_with(label)
}

/// Where text outside any block shows that a certificate was there: its Base64 or its END line.
fn remains(text: &str) -> Option<usize> {
    let base64 = text.match_indices("MI").map(|(at, _)| at).find(|&at| {
        let start = text.get(at..at + 16).and_then(decode);
        start.is_some_and(|start| begins_certificate(&start))
    });
    let end_line = text.match_indices(END).map(|(at, _)| at).find(|&at| {
        let label = text[at + END.len()..].split('-').next();
        label.is_some_and(|label| CERTIFICATE_LABELS.contains(&label))
    });
    base64.or(end_line).or_else(|| text.find(ENCODED_BEGIN))
}

/// Whether the file was cut before a block's first line was whole.
fn ends_in_begin_line(text: &str) -> bool {
    let mut lines = text.trim_ascii_end().lines().map(str::trim_ascii);
    let last = lines.next_back().unwrap_or_default();
    // Dashes alone are a rule if their line is whole, or is like those that `openssl s_client` draws.
    let is_rule =
        last.len() <= DASHES.len() && (!text.ends_with('-') || lines.any(|line| line == last));
    !is_rule && "-----BEGIN CERTIFICATE-----".starts_with(last)
}
