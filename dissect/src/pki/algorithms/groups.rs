//! Key exchange groups, and the sizes of their shares.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::{name_or_hex, resolve, same_name};

/// A key exchange group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    pub code: u16,
    pub name: &'static str,
    pub client: Share,
    pub server: Share,
}

/// The bytes of one side's key share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub classical: u32,
    pub post_quantum: u32,
}

impl Share {
    /// Both halves.
    pub fn bytes(self) -> u32 {
        self.classical + self.post_quantum
    }
}

/// The group with this code point. The length of either side's share settles which, where a code
/// has had several meanings; without one, today's meaning wins.
pub fn group(code: u16, share_bytes: Option<usize>) -> Option<&'static Group> {
    let mut meanings = GROUPS.iter().filter(move |group| group.code == code);
    let Some(bytes) = share_bytes else {
        return meanings.next();
    };
    let fitting = meanings.clone().find(|group| group.has_share_of(bytes));
    // A private code with a share of another size is someone else's experiment.
    fitting.or_else(|| meanings.next().filter(|_| !PRIVATE_USE.contains(&code)))
}

/// The name of [`group`]'s answer.
pub fn group_name(code: u16, share_bytes: Option<usize>) -> Cow<'static, str> {
    name_or_hex(group(code, share_bytes).map(|group| group.name), code)
}

/// The group of this name, with its newest code point.
pub fn group_named(name: &str) -> Option<&'static Group> {
    let name = resolve(name, ALIASES);
    GROUPS.iter().find(|group| same_name(group.name, name))
}

impl Group {
    const fn new(code: u16, name: &'static str, classical: u32, kem: Kem) -> Self {
        Self {
            code,
            name,
            client: Share {
                classical,
                post_quantum: kem.0,
            },
            server: Share {
                classical,
                post_quantum: kem.1,
            },
        }
    }

    /// Whether it is a post-quantum KEM, alone or in a hybrid.
    pub fn is_post_quantum(&self) -> bool {
        self.client.post_quantum > 0
    }

    fn has_share_of(&self, bytes: usize) -> bool {
        [self.client, self.server]
            .iter()
            .any(|share| share.bytes() as usize == bytes)
    }
}

/// RFC 8446 §4.2.7.
const PRIVATE_USE: RangeInclusive<u16> = 0xfe00..=0xfeff;

const ALIASES: &[(&str, &str)] = &[
    ("p256", "secp256r1"),
    ("prime256v1", "secp256r1"),
    ("p384", "secp384r1"),
    ("p521", "secp521r1"),
];

const X25519: u32 = 32;
const X448: u32 = 56;
const P256: u32 = 65;
const P384: u32 = 97;
const P521: u32 = 133;
const BP512: u32 = 129;

/// The bytes of a KEM's public key and of its ciphertext.
pub(super) struct Kem(pub(super) u32, u32);

const NO_KEM: Kem = Kem(0, 0);
pub(super) const MLKEM512: Kem = Kem(800, 768);
pub(super) const MLKEM768: Kem = Kem(1184, 1088);
pub(super) const MLKEM1024: Kem = Kem(1568, 1568);
const HQC1: Kem = Kem(2241, 4433);
const HQC3: Kem = Kem(4514, 8978);
const HQC5: Kem = Kem(7237, 14421);
const HQC128: Kem = Kem(2249, 4433);
const HQC192: Kem = Kem(4522, 8978);
const HQC256: Kem = Kem(7245, 14421);
const HQC128_ROUND3: Kem = Kem(2249, 4481);
const HQC192_ROUND3: Kem = Kem(4522, 9026);
const HQC256_ROUND3: Kem = Kem(7245, 14469);
const FRODO640: Kem = Kem(9616, 9720);
const FRODO976: Kem = Kem(15632, 15744);
const FRODO1344: Kem = Kem(21520, 21632);
// The ISO proposal adds a salt to the ciphertext, and calls the unsalted ones eFrodoKEM.
const FRODO640_SALTED: Kem = Kem(9616, 9752);
const FRODO976_SALTED: Kem = Kem(15632, 15792);
const FRODO1344_SALTED: Kem = Kem(21520, 21696);
const BIKEL1: Kem = Kem(1541, 1573);
const BIKEL3: Kem = Kem(3083, 3115);
const BIKEL5: Kem = Kem(5122, 5154);

/// Where a code or a name repeats, the first row is the current one.
pub(crate) static GROUPS: &[Group] = &[
    // Registered with IANA, the commonest first.
    Group::new(0x11ec, "X25519MLKEM768", X25519, MLKEM768),
    Group::new(0x001d, "x25519", X25519, NO_KEM),
    Group::new(0x0017, "secp256r1", P256, NO_KEM),
    Group::new(0x0018, "secp384r1", P384, NO_KEM),
    Group::new(0x0019, "secp521r1", P521, NO_KEM),
    Group::new(0x001e, "x448", X448, NO_KEM),
    Group::new(0x11eb, "SecP256r1MLKEM768", P256, MLKEM768),
    Group::new(0x11ed, "SecP384r1MLKEM1024", P384, MLKEM1024),
    Group::new(0x11ee, "curveSM2MLKEM768", P256, MLKEM768),
    Group::new(0x11e9, "SecP256r1MLKEM512", P256, MLKEM512),
    Group::new(0x11ea, "MLKEM512X25519", X25519, MLKEM512),
    Group::new(0x0200, "MLKEM512", 0, MLKEM512),
    Group::new(0x0201, "MLKEM768", 0, MLKEM768),
    Group::new(0x0202, "MLKEM1024", 0, MLKEM1024),
    Group::new(0x6399, "X25519Kyber768Draft00", X25519, MLKEM768),
    Group::new(0x639a, "SecP256r1Kyber768Draft00", P256, MLKEM768),
    Group::new(0x0013, "secp192r1", 49, NO_KEM),
    Group::new(0x0015, "secp224r1", 57, NO_KEM),
    Group::new(0x0016, "secp256k1", 65, NO_KEM),
    Group::new(0x001a, "brainpoolP256r1", 65, NO_KEM),
    Group::new(0x001b, "brainpoolP384r1", 97, NO_KEM),
    Group::new(0x001c, "brainpoolP512r1", 129, NO_KEM),
    Group::new(0x001f, "brainpoolP256r1tls13", 65, NO_KEM),
    Group::new(0x0020, "brainpoolP384r1tls13", 97, NO_KEM),
    Group::new(0x0021, "brainpoolP512r1tls13", 129, NO_KEM),
    Group::new(0x0029, "curveSM2", 65, NO_KEM),
    Group::new(0x0100, "ffdhe2048", 256, NO_KEM),
    Group::new(0x0101, "ffdhe3072", 384, NO_KEM),
    Group::new(0x0102, "ffdhe4096", 512, NO_KEM),
    Group::new(0x0103, "ffdhe6144", 768, NO_KEM),
    Group::new(0x0104, "ffdhe8192", 1024, NO_KEM),
    // oqs-provider's current ids.
    Group::new(0x2f4b, "p256_mlkem512", P256, MLKEM512),
    Group::new(0x2fb6, "x25519_mlkem512", X25519, MLKEM512),
    Group::new(0x2f4c, "p384_mlkem768", P384, MLKEM768),
    Group::new(0x2fb7, "x448_mlkem768", X448, MLKEM768),
    Group::new(0x2f4d, "p521_mlkem1024", P521, MLKEM1024),
    Group::new(0xfe33, "hqc1", 0, HQC1),
    Group::new(0xfe34, "p256_hqc1", P256, HQC1),
    Group::new(0xfe35, "x25519_hqc1", X25519, HQC1),
    Group::new(0xfe36, "hqc3", 0, HQC3),
    Group::new(0xfe37, "p384_hqc3", P384, HQC3),
    Group::new(0xfe38, "x448_hqc3", X448, HQC3),
    Group::new(0xfe39, "hqc5", 0, HQC5),
    Group::new(0xfe3a, "p521_hqc5", P521, HQC5),
    Group::new(0xfe00, "efrodo640aes", 0, FRODO640),
    Group::new(0xfe01, "p256_efrodo640aes", P256, FRODO640),
    Group::new(0xfe02, "x25519_efrodo640aes", X25519, FRODO640),
    Group::new(0xfe03, "efrodo640shake", 0, FRODO640),
    Group::new(0xfe04, "p256_efrodo640shake", P256, FRODO640),
    Group::new(0xfe05, "x25519_efrodo640shake", X25519, FRODO640),
    Group::new(0xfe06, "efrodo976aes", 0, FRODO976),
    Group::new(0xfe07, "p384_efrodo976aes", P384, FRODO976),
    Group::new(0xfe08, "x448_efrodo976aes", X448, FRODO976),
    Group::new(0xfe09, "efrodo976shake", 0, FRODO976),
    Group::new(0xfe0a, "p384_efrodo976shake", P384, FRODO976),
    Group::new(0xfe0b, "x448_efrodo976shake", X448, FRODO976),
    Group::new(0xfe0c, "efrodo1344aes", 0, FRODO1344),
    Group::new(0xfe0d, "p521_efrodo1344aes", P521, FRODO1344),
    Group::new(0xfe0e, "efrodo1344shake", 0, FRODO1344),
    Group::new(0xfe0f, "p521_efrodo1344shake", P521, FRODO1344),
    Group::new(0xfe23, "frodo640aes", 0, FRODO640_SALTED),
    Group::new(0xfe24, "p256_frodo640aes", P256, FRODO640_SALTED),
    Group::new(0xfe25, "x25519_frodo640aes", X25519, FRODO640_SALTED),
    Group::new(0xfe26, "frodo640shake", 0, FRODO640_SALTED),
    Group::new(0xfe27, "p256_frodo640shake", P256, FRODO640_SALTED),
    Group::new(0xfe28, "x25519_frodo640shake", X25519, FRODO640_SALTED),
    Group::new(0xfe29, "frodo976aes", 0, FRODO976_SALTED),
    Group::new(0xfe2a, "p384_frodo976aes", P384, FRODO976_SALTED),
    Group::new(0xfe2b, "x448_frodo976aes", X448, FRODO976_SALTED),
    Group::new(0xfe2c, "frodo976shake", 0, FRODO976_SALTED),
    Group::new(0xfe2d, "p384_frodo976shake", P384, FRODO976_SALTED),
    Group::new(0xfe2e, "x448_frodo976shake", X448, FRODO976_SALTED),
    Group::new(0xfe2f, "frodo1344aes", 0, FRODO1344_SALTED),
    Group::new(0xfe30, "p521_frodo1344aes", P521, FRODO1344_SALTED),
    Group::new(0xfe31, "frodo1344shake", 0, FRODO1344_SALTED),
    Group::new(0xfe32, "p521_frodo1344shake", P521, FRODO1344_SALTED),
    Group::new(0xfe20, "bp256_mlkem512", P256, MLKEM512),
    Group::new(0xfe21, "bp384_mlkem768", P384, MLKEM768),
    Group::new(0xfe22, "bp512_mlkem1024", BP512, MLKEM1024),
    Group::new(0xfe10, "bikel1", 0, BIKEL1),
    Group::new(0xfe11, "p256_bikel1", P256, BIKEL1),
    Group::new(0xfe12, "x25519_bikel1", X25519, BIKEL1),
    Group::new(0xfe13, "bikel3", 0, BIKEL3),
    Group::new(0xfe14, "p384_bikel3", P384, BIKEL3),
    Group::new(0xfe15, "x448_bikel3", X448, BIKEL3),
    Group::new(0xfe16, "bikel5", 0, BIKEL5),
    Group::new(0xfe17, "p521_bikel5", P521, BIKEL5),
    // oqs-provider 0.9 to 0.11: HQC as submitted to NIST's fourth round.
    Group::new(0xfe18, "hqc128", 0, HQC128),
    Group::new(0xfe19, "p256_hqc128", P256, HQC128),
    Group::new(0xfe1a, "x25519_hqc128", X25519, HQC128),
    Group::new(0xfe1b, "hqc192", 0, HQC192),
    Group::new(0xfe1c, "p384_hqc192", P384, HQC192),
    Group::new(0xfe1d, "x448_hqc192", X448, HQC192),
    Group::new(0xfe1e, "hqc256", 0, HQC256),
    Group::new(0xfe1f, "p521_hqc256", P521, HQC256),
    // oqs-provider 0.6 to 0.8.
    Group::new(0x0247, "mlkem512", 0, MLKEM512),
    Group::new(0x0248, "mlkem768", 0, MLKEM768),
    Group::new(0x0249, "mlkem1024", 0, MLKEM1024),
    Group::new(0x024a, "mlkem512", 0, MLKEM512),
    Group::new(0x0768, "mlkem768", 0, MLKEM768),
    Group::new(0x1024, "mlkem1024", 0, MLKEM1024),
    Group::new(0x2f47, "p256_mlkem512", P256, MLKEM512),
    Group::new(0x2f48, "p384_mlkem768", P384, MLKEM768),
    Group::new(0x2f49, "p521_mlkem1024", P521, MLKEM1024),
    Group::new(0x2f4a, "p384_mlkem1024", P384, MLKEM1024),
    Group::new(0x2f4e, "p384_mlkem1024", P384, MLKEM1024),
    Group::new(0x2fb2, "x25519_mlkem512", X25519, MLKEM512),
    Group::new(0x2fb3, "x448_mlkem768", X448, MLKEM768),
    Group::new(0x2fb4, "x25519_mlkem768", X25519, MLKEM768),
    Group::new(0x2fb8, "x25519_mlkem768", X25519, MLKEM768),
    Group::new(0x2fb5, "p256_mlkem768", P256, MLKEM768),
    Group::new(0x0244, "hqc128", 0, HQC128),
    Group::new(0x2f44, "p256_hqc128", P256, HQC128),
    Group::new(0x2fb0, "x25519_hqc128", X25519, HQC128),
    Group::new(0x0245, "hqc192", 0, HQC192),
    Group::new(0x2f45, "p384_hqc192", P384, HQC192),
    Group::new(0x2fb1, "x448_hqc192", X448, HQC192),
    Group::new(0x0246, "hqc256", 0, HQC256),
    Group::new(0x2f46, "p521_hqc256", P521, HQC256),
    // oqs-provider 0.8 and before. Kyber has the sizes of ML-KEM, and FrodoKEM had its ids.
    Group::new(0x023a, "kyber512", 0, MLKEM512),
    Group::new(0x023c, "kyber768", 0, MLKEM768),
    Group::new(0x023d, "kyber1024", 0, MLKEM1024),
    Group::new(0x2f3a, "p256_kyber512", P256, MLKEM512),
    Group::new(0x2f3c, "p384_kyber768", P384, MLKEM768),
    Group::new(0x2f3d, "p521_kyber1024", P521, MLKEM1024),
    Group::new(0x2f39, "x25519_kyber512", X25519, MLKEM512),
    Group::new(0x2f90, "x448_kyber768", X448, MLKEM768),
    Group::new(0x0200, "frodo640aes", 0, FRODO640),
    Group::new(0x0201, "frodo640shake", 0, FRODO640),
    Group::new(0x0202, "frodo976aes", 0, FRODO976),
    Group::new(0x2f00, "p256_frodo640aes", P256, FRODO640),
    Group::new(0x2f80, "x25519_frodo640aes", X25519, FRODO640),
    Group::new(0xfe01, "frodo640shake", 0, FRODO640),
    Group::new(0x2f01, "p256_frodo640shake", P256, FRODO640),
    Group::new(0x2f81, "x25519_frodo640shake", X25519, FRODO640),
    Group::new(0xfe02, "frodo976aes", 0, FRODO976),
    Group::new(0x2f02, "p384_frodo976aes", P384, FRODO976),
    Group::new(0x2f82, "x448_frodo976aes", X448, FRODO976),
    Group::new(0x0203, "frodo976shake", 0, FRODO976),
    Group::new(0x2f03, "p384_frodo976shake", P384, FRODO976),
    Group::new(0x2f83, "x448_frodo976shake", X448, FRODO976),
    Group::new(0x0204, "frodo1344aes", 0, FRODO1344),
    Group::new(0x2f04, "p521_frodo1344aes", P521, FRODO1344),
    Group::new(0x0205, "frodo1344shake", 0, FRODO1344),
    Group::new(0x2f05, "p521_frodo1344shake", P521, FRODO1344),
    Group::new(0x0241, "bikel1", 0, BIKEL1),
    Group::new(0x2f41, "p256_bikel1", P256, BIKEL1),
    Group::new(0x2fae, "x25519_bikel1", X25519, BIKEL1),
    Group::new(0x0242, "bikel3", 0, BIKEL3),
    Group::new(0x2f42, "p384_bikel3", P384, BIKEL3),
    Group::new(0x2faf, "x448_bikel3", X448, BIKEL3),
    Group::new(0x0243, "bikel5", 0, BIKEL5),
    Group::new(0x2f43, "p521_bikel5", P521, BIKEL5),
    Group::new(0x022c, "hqc128", 0, HQC128_ROUND3),
    Group::new(0x2f2c, "p256_hqc128", P256, HQC128_ROUND3),
    Group::new(0x2fac, "x25519_hqc128", X25519, HQC128_ROUND3),
    Group::new(0x022d, "hqc192", 0, HQC192_ROUND3),
    Group::new(0x2f2d, "p384_hqc192", P384, HQC192_ROUND3),
    Group::new(0x2fad, "x448_hqc192", X448, HQC192_ROUND3),
    Group::new(0x022e, "hqc256", 0, HQC256_ROUND3),
    Group::new(0x2f2e, "p521_hqc256", P521, HQC256_ROUND3),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_have_the_published_sizes() {
        for (name, code, client, server) in [
            ("x25519-mlkem768", 0x11ec, 1216, 1120),
            ("SecP256r1MLKEM768", 0x11eb, 1249, 1153),
            ("secp384r1_mlkem1024", 0x11ed, 1665, 1665),
            ("P256_MLKEM512", 0x2f4b, 865, 833),
            ("p521_mlkem1024", 0x2f4d, 1701, 1701),
            ("ML-KEM-768", 0x0201, 1184, 1088),
            ("SecP256r1MLKEM512", 0x11e9, 865, 833),
            ("MLKEM512X25519", 0x11ea, 832, 800),
            ("bp512_mlkem1024", 65058, 1697, 1697),
            ("x25519_bikel1", 65042, 1573, 1605),
            ("efrodo640aes", 65024, 9616, 9720),
            ("p384_frodo976shake", 65069, 15729, 15889),
            ("P-256", 23, 65, 65),
        ] {
            let group = group_named(name).unwrap();
            let sizes = (group.client.bytes(), group.server.bytes());
            assert_eq!((group.code, sizes), (code, (client, server)), "{name}");
        }
    }

    #[test]
    fn the_length_of_a_share_settles_a_collision() {
        assert_eq!(group_name(0x0200, None), "MLKEM512");
        assert_eq!(group_name(0x0200, Some(768)), "MLKEM512");
        assert_eq!(group_name(0x0200, Some(9616)), "frodo640aes");
        assert_eq!(group_name(23, Some(33)), "secp256r1");
        assert_eq!(group_name(0xfe33, Some(1216)), "0xfe33");
    }
}
