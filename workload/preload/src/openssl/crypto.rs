//! libssl's calls into libcrypto. Where that is linked without `-Bsymbolic`, as in Debian, its
//! calls to itself come here too, which shows a hybrid's halves and a chain's signatures.

use std::ffi::CStr;

use super::{Call, Symbol};
use crate::record::{Op, Record};
use crate::thread;

/// A post-quantum operation, and its classical counterpart.
type Either = [Op; 2];

const CLASSICAL_KEYS: [&CStr; 10] = [
    c"X25519", c"EC", c"RSA", c"RSA-PSS", c"ED25519", c"ED448", c"X448", c"DH", c"DSA", c"SM2",
];
/// Parts of the names of OpenSSL's, oqs-provider's and the composite hybrids.
const CLASSICAL_HALVES: [&[u8]; 9] = [
    b"25519", b"448", b"p256", b"p384", b"p521", b"p512", b"rsa", b"ecdsa", b"sm2",
];

/// A call inside another operation, such as the hashing in ML-DSA, counts as part of that
/// operation.
pub(super) fn in_library(call: Call, op: Op) -> usize {
    match thread::current() {
        Op::Tls => thread::timed(op, || call.pass_on()),
        Op::Callback if op == Op::BuildPath => thread::timed(op, || call.pass_on()),
        _ => call.pass_on(),
    }
}

pub(super) fn make_key(call: Call) -> usize {
    let context = call.arguments[0];
    if !is_in_handshake() || context == 0 {
        return call.pass_on();
    }
    // SAFETY: the context is the call's own, and each name ends with a NUL.
    let is = |name: &&CStr| unsafe {
        call.ask(Symbol::EVP_PKEY_CTX_is_a, [context, name.as_ptr() as usize]) as i32 == 1
    };
    match CLASSICAL_KEYS.iter().any(is) {
        true => classical(call, Op::EcdhKeypair),
        false => thread::timed(Op::Keypair, || call.pass_on()),
    }
}

/// For calls whose arguments begin with a digest's context and a buffer.
pub(super) fn with_digest(call: Call, ops: Either) -> usize {
    if !is_work(call) {
        return call.pass_on();
    }
    // SAFETY: the context is the call's own.
    let context = unsafe { call.ask(Symbol::EVP_MD_CTX_get_pkey_ctx, [call.arguments[0]]) };
    with_key(call, key_of(call, context), ops)
}

/// For calls whose arguments begin with a key's context and a buffer.
pub(super) fn with_context(call: Call, ops: Either) -> usize {
    let context = if is_work(call) { call.arguments[0] } else { 0 };
    with_key(call, key_of(call, context), ops)
}

pub(super) fn with_key(call: Call, key: usize, [post_quantum, otherwise]: Either) -> usize {
    if key == 0 || !is_in_handshake() {
        return call.pass_on();
    }
    // SAFETY: the key is one of the call's, and its name lives as long as its provider.
    let name = unsafe { call.ask_text(Symbol::EVP_PKEY_get0_type_name, key) };
    let is_named = |known: &&CStr| known.to_bytes().eq_ignore_ascii_case(name);
    if name.is_empty() || CLASSICAL_KEYS.iter().any(is_named) {
        return classical(call, otherwise);
    }
    let halves_seen = || thread::with(|thread| thread.classical_calls);
    let before = halves_seen();
    let result = thread::timed(post_quantum, || call.pass_on());
    if post_quantum != Op::ParseShare {
        let has = |half: &&[u8]| {
            name.windows(half.len())
                .any(|part| part.eq_ignore_ascii_case(half))
        };
        let is_hybrid = CLASSICAL_HALVES.iter().any(has) && halves_seen() == before;
        // SAFETY: as above; a key that has no provider gives null, which is not passed on.
        let name = unsafe {
            match call.ask(Symbol::EVP_PKEY_get0_provider, [key]) {
                0 => b"".as_slice(),
                provider => call.ask_text(Symbol::OSSL_PROVIDER_get0_name, provider),
            }
        };
        thread::with(|thread| thread.write(Record::Provider { name, is_hybrid }));
    }
    result
}

fn classical(call: Call, op: Op) -> usize {
    thread::with(|thread| thread.classical_calls = thread.classical_calls.wrapping_add(1));
    thread::timed(op, || call.pass_on())
}

fn key_of(call: Call, context: usize) -> usize {
    if context == 0 {
        0
    } else {
        // SAFETY: the context is the call's own.
        unsafe { call.ask(Symbol::EVP_PKEY_CTX_get0_pkey, [context]) }
    }
}

/// With a null buffer, a call only asks for a size.
fn is_work(call: Call) -> bool {
    is_in_handshake() && call.arguments[0] != 0 && call.arguments[1] != 0
}

fn is_in_handshake() -> bool {
    !matches!(
        thread::current(),
        Op::Application | Op::Callback | Op::LoadRoots
    )
}
