//! The flags that name algorithms, which `chain` and `whatif` share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tlsprof_dissect::Key;
use tlsprof_dissect::algorithms::{Group, Signature, group_named, signature_named};
use tlsprof_dissect::chain::{MerkleForm, Reissue};
use tlsprof_dissect::units::parse_bytes;

#[derive(Debug, clap::Args)]
#[command(
    next_help_heading = "New certificates (NAME may also be key+signature bytes, such as 1420+454)"
)]
pub(super) struct ReissueArgs {
    /// The algorithm of the leaf and, without --issuer-sig, its issuers, such as mldsa65
    #[arg(long, value_name = "NAME", value_parser = signature)]
    sig: Option<&'static Signature>,

    /// Each issuer's algorithm, from the leaf's issuer up. The last applies to all further issuers, and `keep` leaves one as it is
    #[arg(long, value_name = "NAME/NAME", value_delimiter = '/', value_parser = issuer)]
    issuer_sig: Vec<Issuer>,

    /// The algorithm of the logs that sign SCTs [default: as now]
    #[arg(long, value_name = "NAME", value_parser = signature)]
    sct_sig: Option<&'static Signature>,

    /// How many SCTs the leaf embeds [default: as now]
    #[arg(long, value_name = "N", conflicts_with = "mtc", value_parser = clap::value_parser!(u32).range(0..=10))]
    scts: Option<u32>,

    /// The algorithm that signs a stapled OCSP response [default: as now]
    #[arg(long, value_name = "NAME", value_parser = signature)]
    ocsp_sig: Option<&'static Signature>,

    /// One Merkle Tree Certificate in place of the chain and its SCTs
    #[arg(long, value_name = "FORM", ignore_case = true, value_parser = one_of::<MerkleForm>(|_| true))]
    mtc: Option<MerkleForm>,
}

/// None keeps the issuer's key.
#[derive(Clone, Debug)]
struct Issuer(Option<&'static Signature>);

impl ReissueArgs {
    pub(super) fn reissue(&self) -> Reissue {
        Reissue {
            leaf: self.sig,
            issuers: self.issuer_sig.iter().map(|issuer| issuer.0).collect(),
            scts: self.sct_sig,
            sct_count: self.scts,
            staple: self.ocsp_sig,
            merkle: self.mtc,
        }
    }
}

/// A parser for the name of one of an enum's variants.
pub(super) fn one_of<K: Key + Send + Sync>(
    is_offered: fn(K) -> bool,
) -> impl TypedValueParser<Value = K> {
    let offered = K::ALL.iter().filter(|&&key| is_offered(key));
    let names = PossibleValuesParser::new(offered.map(|key| key.name()));
    names.try_map(|name| K::named(&name.to_lowercase()).ok_or("not one of the choices"))
}

pub(super) fn key_exchange(name: &str) -> Result<&'static Group, &'static str> {
    group_named(name)
        .ok_or("no such key exchange; try X25519MLKEM768, mlkem1024, p384_mlkem768 or x25519")
}

fn issuer(text: &str) -> Result<Issuer, String> {
    match text.eq_ignore_ascii_case("keep") {
        true => Ok(Issuer(None)),
        false => signature(text).map(|known| Issuer(Some(known))),
    }
}

fn signature(text: &str) -> Result<&'static Signature, String> {
    const UNKNOWN: &str = "no such signature algorithm; try mldsa44, p384_mldsa65, falcon512, p256 \
        or rsa2048, or the bytes of a key and a signature, as 1420+454";
    let Some((key, signature)) = text.split_once('+') else {
        return signature_named(text).ok_or_else(|| UNKNOWN.to_owned());
    };
    let bytes = |text| parse_bytes(text).map_err(|error| error.to_string());
    let (key, signature) = (bytes(key)?, bytes(signature)?);
    // An argument lasts as long as the program.
    let sized = Signature::sized(format!("{key}+{signature}").leak(), key, signature)
        .ok_or("a key may have 1 byte to 1 MiB, and a signature 1 to 65,535 bytes")?;
    Ok(Box::leak(Box::new(sized)))
}
