//! The built-in times, in microseconds. `docs/whatif.md` says how they were measured.

use super::Source::{Liboqs, Openssl, Primitives};
use super::{Operation, Source};

/// The time of an algorithm that is no hybrid, by its name in lower case and without separators.
pub(super) fn time(name: &str, operation: Operation) -> Option<(f64, Source)> {
    match operation {
        Operation::Keypair => find(KEY_EXCHANGES, name, 0),
        Operation::Encaps => find(KEY_EXCHANGES, name, 1),
        Operation::Decaps => find(KEY_EXCHANGES, name, 2),
        Operation::Sign => find(SIGNATURES, name, 0),
        Operation::Verify => find(SIGNATURES, name, 1),
    }
}

type Row<const N: usize> = (&'static str, [u32; N], Source);

fn find<const N: usize>(rows: &[Row<N>], name: &str, column: usize) -> Option<(f64, Source)> {
    let (_, micros, source) = rows.iter().find(|row| row.0 == name)?;
    Some((micros[column].into(), *source))
}

/// To make a key, to encapsulate and to decapsulate.
const KEY_EXCHANGES: &[Row<3>] = &[
    ("x25519", [9, 37, 28], Primitives),
    ("p256", [10, 62, 51], Primitives),
    ("p384", [58, 220, 161], Primitives),
    ("p521", [91, 354, 264], Primitives),
    ("mlkem512", [10, 10, 13], Primitives),
    ("mlkem768", [16, 16, 20], Primitives),
    ("mlkem1024", [22, 23, 27], Primitives),
    ("hqc128", [1850, 3720, 5640], Primitives),
    ("hqc192", [5630, 11_300, 17_000], Primitives),
    ("hqc256", [10_300, 20_600, 31_100], Primitives),
    ("hqc1", [1270, 2560, 3920], Liboqs),
    ("hqc3", [3910, 7690, 11_700], Liboqs),
    ("hqc5", [9460, 19_100, 28_800], Liboqs),
    ("bikel1", [236, 44, 804], Liboqs),
    ("bikel3", [660, 97, 2000], Liboqs),
    ("bikel5", [1700, 200, 4820], Liboqs),
    ("frodo640aes", [304, 414, 395], Liboqs),
    ("frodo640shake", [1040, 1150, 1130], Liboqs),
    ("frodo976aes", [581, 809, 755], Liboqs),
    ("frodo976shake", [2260, 2450, 2390], Liboqs),
    ("frodo1344aes", [1010, 1370, 1300], Liboqs),
    ("frodo1344shake", [4010, 4350, 4260], Liboqs),
    ("x448", [255, 510, 255], Openssl),
    ("secp192r1", [227, 453, 227], Openssl),
    ("secp224r1", [323, 646, 323], Openssl),
    ("bp256", [366, 732, 366], Openssl),
    ("bp384", [865, 1730, 865], Openssl),
    ("bp512", [1240, 2480, 1240], Openssl),
    ("ffdhe2048", [319, 638, 319], Openssl),
    ("ffdhe3072", [806, 1610, 806], Openssl),
    ("ffdhe4096", [1660, 3330, 1660], Openssl),
    ("ffdhe6144", [3690, 7380, 3690], Openssl),
    ("ffdhe8192", [7580, 15_200, 7580], Openssl),
];

/// To sign and to verify.
const SIGNATURES: &[Row<2>] = &[
    ("p256", [18, 57], Primitives),
    ("p384", [96, 224], Primitives),
    ("p521", [188, 390], Primitives),
    ("rsa2048", [654, 21], Primitives),
    ("rsa3072", [2000, 42], Primitives),
    ("rsa4096", [4620, 72], Primitives),
    ("mldsa44", [63, 31], Primitives),
    ("mldsa65", [106, 52], Primitives),
    ("mldsa87", [137, 83], Primitives),
    ("falcon512", [235, 43], Primitives),
    ("falcon1024", [475, 84], Primitives),
    ("slhdsasha2128s", [184_000, 178], Primitives),
    ("slhdsasha2128f", [8820, 513], Primitives),
    ("slhdsasha2192s", [402_000, 354], Primitives),
    ("slhdsasha2192f", [17_200, 911], Primitives),
    ("slhdsasha2256s", [396_000, 512], Primitives),
    ("slhdsasha2256f", [37_000, 982], Primitives),
    ("slhdsashake128s", [999_000, 953], Primitives),
    ("slhdsashake128f", [48_100, 2800], Primitives),
    ("slhdsashake192s", [1_790_000, 1430], Primitives),
    ("slhdsashake192f", [78_300, 4160], Primitives),
    ("slhdsashake256s", [1_520_000, 1880], Primitives),
    ("slhdsashake256f", [157_000, 4150], Primitives),
    ("rsa1024", [96, 6], Openssl),
    ("bp256", [401, 375], Openssl),
    ("bp384", [911, 773], Openssl),
    ("ed25519", [35, 115], Openssl),
    ("ed448", [240, 268], Openssl),
];
