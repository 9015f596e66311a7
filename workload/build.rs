//! Builds `preload/` into the shared library that `profile` carries. Cargo cannot yet make one
//! package's library an input of another.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=preload/src");
    println!("cargo::rerun-if-changed=preload/versions.map");
    let setting = |name: &str| env::var(name).unwrap_or_default();
    let library = PathBuf::from(setting("OUT_DIR")).join("preload.so");
    let is_known = ["x86_64", "aarch64"].contains(&setting("CARGO_CFG_TARGET_ARCH").as_str());
    if !is_known || setting("CARGO_CFG_TARGET_ENV") != "gnu" {
        return fs::write(library, []).expect("cannot write to OUT_DIR");
    }
    // rustc cannot give versions to a library's symbols, so rustc only compiles, and cc links.
    let archive = library.with_extension("a");
    run(Command::new(setting("RUSTC"))
        .args(["preload/src/lib.rs", "--crate-name=tlsprof_preload"])
        .args(["--crate-type=staticlib", "--edition=2024"])
        .args(["-Copt-level=3", "-Clto", "-Ccodegen-units=1"])
        .arg(format!("--target={}", setting("TARGET")))
        .arg("-o")
        .arg(&archive));
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    run(Command::new(linker)
        .args(["-shared", "-s", "-Wl,--gc-sections,--as-needed"])
        .arg("-Wl,-z,defs,-z,now,-z,relro,-z,noexecstack")
        .arg("-Wl,--version-script=preload/versions.map")
        // One object in the archive has all the wrappers, so asking for one brings the rest.
        .arg("-Wl,--undefined=accept4")
        .arg(archive)
        .args(["-lgcc_s", "-lpthread", "-ldl", "-o"])
        .arg(library));
}

fn run(command: &mut Command) {
    let status = command.status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "cannot build preload/: {command:?} failed"
    );
}
