//! A process that holds several OpenSSLs reaches the one that each caller was linked to.

use crate::site::Site;
use crate::support::{available, repository, rows};

/// Runs the plug-ins alone and under `profile`, and returns the library of each line of spans.
fn libraries_seen(site: &Site, command: &str) -> Vec<String> {
    let alone = site.run(command);
    let profiled = site.run(&format!(
        r#""$0" profile --out p --force -o summary -- {command}"#
    ));
    assert!(profiled.starts_with(&alone), "{command}: {profiled}");
    let lines = rows(site.desk.text("p/spans.jsonl"));
    let major = |line: &serde_json::Value| line["library"].as_str().unwrap()[..9].to_owned();
    lines.iter().step_by(2).map(major).collect()
}

#[test]
fn openssl_3_and_4_in_one_process_both_work_and_are_both_measured() {
    let Some(site) = Site::new() else { return };
    let has_4 = repository("target/tools/openssl4/lib/libssl.so.4").exists();
    if !available(has_4, "OpenSSL 4; `make test` installs it") {
        return;
    }
    site.run(
        "build $tools -shared -fPIC handshake.c -o 3.so
        build $openssl4 -shared -fPIC handshake.c -o 4.so
        cc plugins.c -DSCOPE=RTLD_LOCAL -ldl -o private
        cc plugins.c -DSCOPE=RTLD_GLOBAL -ldl -o global
        build $tools plugins.c -DSCOPE=RTLD_LOCAL -ldl -Wl,--no-as-needed -o linked-to-3
        build $openssl4 plugins.c -DSCOPE=RTLD_LOCAL -ldl -Wl,--no-as-needed -o linked-to-4",
    );
    for host in ["linked-to-3", "linked-to-4", "private", "global"] {
        for [first, second] in [[3, 4], [4, 3]] {
            let command = format!("./{host} ./{first}.so ./{second}.so");
            let expected = [first, second].map(|major| format!("OpenSSL {major}"));
            assert_eq!(libraries_seen(&site, &command), expected, "{command}");
        }
    }
}

#[test]
fn a_library_that_is_preloaded_later_still_gets_its_calls() {
    let Some(site) = Site::new() else { return };
    let said = site.run(
        r#"build $tools afterwards.c -o afterwards
        cc -shared -fPIC tracer.c -ldl -o tracer.so
        "$0" profile --out p -- sh -c 'LD_PRELOAD=$LD_PRELOAD:./tracer.so ./afterwards nothing'"#,
    );
    assert_eq!(said.matches("traced SSL_new").count(), 2);
    assert_eq!(site.counts("client"), [1, 0]);
}

/// As a web server's modules are built.
#[test]
fn a_plug_in_that_names_no_version_uses_the_program_s_openssl() {
    let Some(site) = Site::new() else { return };
    site.run(
        "cc -O2 -shared -fPIC handshake.c -I$tools/include -o module.so
        build $tools plugins.c -DSCOPE=RTLD_LOCAL -ldl -Wl,--no-as-needed -o server",
    );
    assert_eq!(libraries_seen(&site, "./server ./module.so"), ["OpenSSL 3"]);
}

/// As when a Python package brings its own copy, under another name.
#[test]
fn two_copies_of_openssl_3_stay_apart() {
    let Some(site) = Site::new() else { return };
    site.run(
        r#"build $tools -shared -fPIC handshake.c -o bundled.so
        rename() { sed 's/libssl\.so\.3/libssx.so.3/g; s/libcrypto\.so\.3/libcryptx.so.3/g' $1 >$2; }
        rename $tools/lib/libssl.so.3 libssx.so.3
        rename $tools/lib/libcrypto.so.3 libcryptx.so.3
        rename bundled.so copy.so
        cc -O2 -shared -fPIC handshake.c -I$tools/include -l:libssl.so.3 -l:libcrypto.so.3 -o system.so
        cc plugins.c -DSCOPE=RTLD_LOCAL -ldl -o private"#,
    );
    for order in ["./copy.so ./system.so", "./system.so ./copy.so"] {
        let command = format!("env LD_LIBRARY_PATH=. ./private {order}");
        assert_eq!(libraries_seen(&site, &command), ["OpenSSL 3"; 2]);
    }
}
