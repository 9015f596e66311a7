//! The functions of libssl and libcrypto that this library wraps, and the functions that it calls.

mod connections;
mod crypto;

use std::arch::naked_asm;
use std::ffi::CStr;

use crate::record::Op;
use crate::symbols::{Arguments, Scope, Version, call};
use connections::*;
use crypto::*;

/// One call on its way to OpenSSL.
#[derive(Clone, Copy)]
struct Call {
    scope: &'static Scope,
    symbol: Symbol,
    arguments: Arguments,
}

impl Call {
    fn pass_on(self) -> usize {
        // SAFETY: this is the function that the caller meant, with its arguments.
        unsafe { call(self.scope.address(self.symbol), self.arguments) }
    }

    /// Calls another function of the same OpenSSL.
    ///
    /// # Safety
    ///
    /// The arguments must be right for that function.
    unsafe fn ask<const N: usize>(self, symbol: Symbol, arguments: [usize; N]) -> usize {
        let all = std::array::from_fn(|place| arguments.get(place).copied().unwrap_or(0));
        // SAFETY: the caller's word.
        unsafe { call(self.scope.address(symbol), all) }
    }

    /// Like [`Self::ask`], for a function that returns a string of the library's, or null.
    ///
    /// # Safety
    ///
    /// The argument must be right for that function, and the string must outlive its use.
    unsafe fn ask_text<'a>(self, symbol: Symbol, argument: usize) -> &'a [u8] {
        // SAFETY: the caller's word.
        unsafe {
            match self.ask(symbol, [argument]) {
                0 => b"",
                text => CStr::from_ptr(text as _).to_bytes(),
            }
        }
    }
}

/// Exports `$name` with one symbol version. No function here takes more than five arguments, so
/// the sixth can bring the return address.
macro_rules! export {
    ($name:ident, $version:ident, $suffix:literal) => {
        #[allow(non_snake_case, reason = "it is the variant's name")]
        mod $version {
            use super::*;

            #[unsafe(export_name = concat!("tlsprof_", stringify!($name), stringify!($version)))]
            #[unsafe(naked)]
            extern "C" fn entry() {
                #[cfg(target_arch = "x86_64")]
                naked_asm!("mov r9, [rsp]", "jmp {}", concat!(".symver {}, ", stringify!($name), $suffix), sym with_caller, sym entry);
                #[cfg(target_arch = "aarch64")]
                naked_asm!("mov x5, x30", "b {}", concat!(".symver {}, ", stringify!($name), $suffix), sym with_caller, sym entry);
            }

            extern "C-unwind" fn with_caller(a: usize, b: usize, c: usize, d: usize, e: usize, caller: usize) -> usize {
                handle(Scope::of(caller, Version::$version, Symbol::$name), [a, b, c, d, e, 0])
            }
        }
    };
}

macro_rules! symbols {
    (used: $($used:ident)+; $($name:ident => $handler:expr,)+) => {
        #[allow(non_camel_case_types, reason = "they are C's names")]
        #[derive(Clone, Copy)]
        pub(crate) enum Symbol {
            $($used,)+
            $($name,)+
        }

        impl Symbol {
            pub(crate) const NAMES: &[&CStr] = &[
                $(c_name(concat!(stringify!($used), "\0")),)+
                $(c_name(concat!(stringify!($name), "\0")),)+
            ];
        }

        $(
            #[allow(non_snake_case, reason = "it is C's name")]
            mod $name {
                use super::*;

                export!($name, Unnamed, "@@TLSPROF");
                export!($name, Three, "@OPENSSL_3.0.0");
                export!($name, Four, "@OPENSSL_4.0.0");

                fn handle(scope: &'static Scope, arguments: Arguments) -> usize {
                    let call = Call { scope, symbol: Symbol::$name, arguments };
                    let handler: fn(Call) -> usize = $handler;
                    if scope.is_supported { handler(call) } else { call.pass_on() }
                }
            }
        )+
    };
}

const fn c_name(name: &str) -> &CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

symbols! {
    used: OpenSSL_version BIO_find_type SSL_in_before SSL_get_state SSL_state_string SSL_is_server SSL_get_client_random
        EVP_PKEY_CTX_is_a EVP_PKEY_CTX_get0_pkey EVP_MD_CTX_get_pkey_ctx EVP_PKEY_get0_type_name
        EVP_PKEY_get0_provider OSSL_PROVIDER_get0_name;

    SSL_CTX_new => make_context,
    SSL_CTX_new_ex => make_context,
    SSL_CTX_set_keylog_callback => set_key_log,
    SSL_CTX_get_keylog_callback => get_key_log,
    SSL_CTX_set_cert_cb => |call| set_callback(call, 1),
    SSL_set_cert_cb => |call| set_callback(call, 1),
    SSL_CTX_set_client_hello_cb => |call| set_callback(call, 1),
    SSL_CTX_set_alpn_select_cb => |call| set_callback(call, 1),
    SSL_CTX_set_cert_verify_callback => |call| set_callback(call, 1),
    SSL_CTX_callback_ctrl => set_numbered_callback,
    SSL_CTX_ctrl => get_numbered_callback,
    SSL_CTX_load_verify_file => load_roots,
    SSL_CTX_load_verify_locations => load_roots,
    SSL_CTX_set_default_verify_paths => load_roots,
    X509_STORE_load_file => load_roots,

    SSL_new => make_connection,
    SSL_free => free_connection,
    SSL_do_handshake => advance,
    SSL_accept => advance,
    SSL_connect => advance,
    SSL_read => advance,
    SSL_read_ex => advance,
    SSL_read_early_data => advance,
    SSL_peek => advance,
    SSL_peek_ex => advance,
    SSL_write => advance,
    SSL_write_ex => advance,
    SSL_write_early_data => advance,
    BIO_read => through_filter,
    BIO_read_ex => through_filter,
    BIO_gets => through_filter,
    BIO_write => through_filter,
    BIO_write_ex => through_filter,
    BIO_puts => through_filter,
    BIO_ctrl => control_filter,

    EVP_PKEY_keygen => make_key,
    EVP_PKEY_set1_encoded_public_key => |call| with_key(call, call.arguments[0], [Op::ParseShare, Op::EcdhParseShare]),
    EVP_PKEY_derive_set_peer => |call| with_key(call, call.arguments[1], [Op::ParseShare, Op::EcdhParseShare]),
    EVP_PKEY_derive => |call| with_context(call, [Op::Decaps, Op::EcdhAgree]),
    EVP_PKEY_encapsulate => |call| with_context(call, [Op::Encaps, Op::EcdhAgree]),
    EVP_PKEY_decapsulate => |call| with_context(call, [Op::Decaps, Op::EcdhAgree]),
    EVP_PKEY_decrypt => |call| with_context(call, [Op::Decaps, Op::ClassicalSign]),
    EVP_DigestSign => |call| with_digest(call, [Op::Sign, Op::ClassicalSign]),
    EVP_DigestVerify => |call| with_digest(call, [Op::Verify, Op::ClassicalVerify]),
    X509_verify_cert => |call| in_library(call, Op::BuildPath),
    d2i_X509 => |call| in_library(call, Op::ParseCertificate),
    EVP_KDF_derive => |call| in_library(call, Op::Hkdf),
    EVP_DigestUpdate => |call| in_library(call, Op::Hash),
    EVP_DigestFinal_ex => |call| in_library(call, Op::Hash),
    EVP_CipherUpdate => |call| in_library(call, Op::Cipher),
    EVP_CipherFinal_ex => |call| in_library(call, Op::Cipher),
    RAND_bytes_ex => |call| in_library(call, Op::Random),
}
