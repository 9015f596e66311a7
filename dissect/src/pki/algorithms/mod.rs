//! Names and sizes of TLS's code points.
//!
//! Looking up a known code point allocates nothing, and an unknown one is named in hex. Names
//! given by people ignore case, `-` and `_`.

pub(crate) mod alert;
mod groups;
mod kem_keys;
mod protocol;
mod signatures;

use std::borrow::Cow;

pub use groups::{Group, Share, group, group_name, group_named};
pub(crate) use kem_keys::kem_key_with_oid;
pub use protocol::{alert_name, cipher_suite_name, message_name, version_name};
pub(crate) use signatures::{Family, signature_with_oid};
pub use signatures::{Signature, signature_named, signature_scheme_name};
#[cfg(test)]
pub(crate) use {groups::GROUPS, signatures::SIGNATURES};

fn name_or_hex(name: Option<&'static str>, code: u16) -> Cow<'static, str> {
    name.map_or_else(|| format!("0x{code:04x}").into(), Cow::Borrowed)
}

fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        let kept = name.bytes().filter(|byte| !matches!(byte, b'-' | b'_'));
        kept.map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The name that `aliases` gives for `name`, or else `name` itself.
fn resolve<'a>(name: &'a str, aliases: &[(&str, &'a str)]) -> &'a str {
    let alias = aliases.iter().find(|(alias, _)| same_name(alias, name));
    alias.map_or(name, |(_, canonical)| canonical)
}
