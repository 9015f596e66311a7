//! A program's calls into libssl.

use std::sync::atomic::Ordering::Relaxed;

use super::{Call, Symbol};
use crate::record::{Ending, Op, Record};
use crate::{callbacks, thread};

/// `OPENSSL_VERSION_STRING`
const VERSION_NUMBER: usize = 6;
/// `SSL_CTRL_SET_TLSEXT_SERVERNAME_CB` and `SSL_CTRL_SET_TLSEXT_STATUS_REQ_CB`
const NAME_AND_STAPLE_CALLBACKS: [i32; 2] = [53, 63];
const SSL_CTRL_GET_TLSEXT_STATUS_REQ_CB: i32 = 128;
const TLS_ST_OK: i32 = 1;
/// What `SSL_state_string` gives after a fatal alert, sent or received.
const FAILED_STATE: &[u8] = b"SSLERR";
const BIO_TYPE_SSL: usize = 0x207;
const BIO_C_DO_STATE_MACHINE: i32 = 101;
const BIO_C_GET_SSL: usize = 110;

/// Every context logs its keys, since a server may switch to any of them by name.
pub(super) fn make_context(call: Call) -> usize {
    let context = call.pass_on();
    if let Some(channel) = crate::channel().filter(|_| context != 0) {
        thread::USES_TLS.store(true, Relaxed);
        channel.uses_openssl.store(1, Relaxed);
        // SAFETY: the context is new, and the wrapper takes a key log callback's arguments.
        unsafe {
            let own = callbacks::original(call.ask(Symbol::SSL_CTX_get_keylog_callback, [context]));
            let wrapper = callbacks::sharing_secrets(own);
            call.ask(Symbol::SSL_CTX_set_keylog_callback, [context, wrapper]);
        }
    }
    context
}

pub(super) fn set_key_log(mut call: Call) -> usize {
    call.arguments[1] = callbacks::sharing_secrets(call.arguments[1]);
    call.pass_on()
}

pub(super) fn get_key_log(call: Call) -> usize {
    callbacks::original(call.pass_on())
}

/// Where OpenSSL has a getter for the callback, that needs a wrapper too.
pub(super) fn set_callback(mut call: Call, place: usize) -> usize {
    call.arguments[place] = callbacks::timed(call.arguments[place]);
    call.pass_on()
}

pub(super) fn set_numbered_callback(call: Call) -> usize {
    match NAME_AND_STAPLE_CALLBACKS.contains(&(call.arguments[1] as i32)) {
        true => set_callback(call, 2),
        false => call.pass_on(),
    }
}

pub(super) fn get_numbered_callback(call: Call) -> usize {
    let result = call.pass_on();
    let [context, command, _, place, ..] = call.arguments;
    if command as i32 == SSL_CTRL_GET_TLSEXT_STATUS_REQ_CB && context != 0 && result != 0 {
        let place = place as *mut usize;
        // SAFETY: OpenSSL has just stored a function's address there.
        unsafe { *place = callbacks::original(*place) };
    }
    result
}

pub(super) fn load_roots(call: Call) -> usize {
    match thread::current() {
        Op::Application | Op::Callback => thread::timed(Op::LoadRoots, || call.pass_on()),
        _ => call.pass_on(),
    }
}

pub(super) fn make_connection(call: Call) -> usize {
    if thread::current() != Op::Application {
        return call.pass_on();
    }
    // Which connection the work was for is known only afterwards.
    thread::with(|thread| {
        thread.enter(Op::Tls);
        thread.note(Record::Enter {
            ssl: 0,
            is_new: true,
        });
    });
    let ssl = call.pass_on();
    thread::with(|thread| {
        thread.leave(Op::Application);
        thread.write(Record::Enter {
            ssl: ssl as u64,
            is_new: true,
        });
        thread.note(Record::Leave);
        thread.send();
    });
    ssl
}

pub(super) fn free_connection(call: Call) -> usize {
    let ssl = call.arguments[0];
    if thread::current() != Op::Application || ssl == 0 {
        return call.pass_on();
    }
    if !is_finished(call, ssl) {
        end(call, ssl, false);
    }
    thread::with(|thread| thread.end_slice(Op::Application));
    let result = call.pass_on();
    thread::with(|thread| {
        thread.end_slice(Op::Others);
        thread.note(Record::Freed { at: thread.now() });
        thread.send();
    });
    result
}

/// Any call that may take a handshake further.
pub(super) fn advance(call: Call) -> usize {
    advance_connection(call, call.arguments[0])
}

/// libssl's internal calls are hidden, so a chain of BIOs that includes TLS is intercepted at its
/// top.
pub(super) fn through_filter(call: Call) -> usize {
    let (chain, mut ssl) = (call.arguments[0], 0_usize);
    if thread::current() == Op::Application && chain != 0 && thread::USES_TLS.load(Relaxed) {
        // SAFETY: the chain is the call's own, and a filter of that type stores one pointer.
        unsafe {
            if let filter @ 1.. = call.ask(Symbol::BIO_find_type, [chain, BIO_TYPE_SSL]) {
                let result = (&raw mut ssl).expose_provenance();
                call.ask(Symbol::BIO_ctrl, [filter, BIO_C_GET_SSL, 0, result]);
            }
        }
    }
    advance_connection(call, ssl)
}

pub(super) fn control_filter(call: Call) -> usize {
    match call.arguments[1] as i32 {
        BIO_C_DO_STATE_MACHINE => through_filter(call),
        _ => call.pass_on(),
    }
}

fn advance_connection(call: Call, ssl: usize) -> usize {
    if thread::current() != Op::Application || ssl == 0 {
        return call.pass_on();
    } else if is_finished(call, ssl) {
        let result = call.pass_on();
        thread::with(|thread| thread.end_slice(Op::Others));
        return result;
    }
    // SAFETY: `ssl` is the call's connection.
    let is_new = unsafe { call.ask(Symbol::SSL_in_before, [ssl]) as i32 != 0 };
    thread::with(|thread| {
        thread.enter(Op::Tls);
        thread.note(Record::Enter {
            ssl: ssl as u64,
            is_new,
        });
        thread.awaits_data = true;
    });
    let result = call.pass_on();
    thread::with(|thread| {
        thread.leave(Op::Application);
        thread.note(Record::Leave);
    });
    if is_finished(call, ssl) {
        end(call, ssl, true);
    } else if has_failed(call, ssl) {
        end(call, ssl, false);
    }
    thread::with(thread::Thread::send);
    result
}

/// `SSL_is_init_finished` would also say no after a fatal error, or with a key update pending. This
/// state is left only in the middle of a later handshake message, and tlsprof, which knows whose
/// handshakes have ended, sets those calls aside.
fn is_finished(call: Call, ssl: usize) -> bool {
    // SAFETY: `ssl` is the call's connection, which the program holds through the call.
    unsafe { call.ask(Symbol::SSL_get_state, [ssl]) as i32 == TLS_ST_OK }
}

/// The program may never free such a connection, or may free it in a call that this library does
/// not see.
fn has_failed(call: Call, ssl: usize) -> bool {
    // SAFETY: as above; the string is a constant.
    unsafe { call.ask_text(Symbol::SSL_state_string, ssl) == FAILED_STATE }
}

fn end(call: Call, ssl: usize, is_complete: bool) {
    let mut random = [0; 32];
    // SAFETY: as above; the buffer is as long as stated, and the version is a constant.
    let ending = unsafe {
        let arguments = [ssl, random.as_mut_ptr() as usize, random.len()];
        call.ask(Symbol::SSL_get_client_random, arguments);
        Ending {
            ssl: ssl as u64,
            is_server: call.ask(Symbol::SSL_is_server, [ssl]) as i32 != 0,
            is_complete,
            random,
            version: call.ask_text(Symbol::OpenSSL_version, VERSION_NUMBER),
        }
    };
    thread::with(|thread| thread.write(Record::End(ending)));
}
