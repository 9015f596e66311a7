//! The loader preloads nothing into a program that gains privileges, and the result says that.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::site::is_root;
use crate::support::{Desk, Ran, assert_says, available, works_in_namespaces};

#[test]
fn a_program_that_gains_privileges_is_named_with_the_reason() {
    if !available(is_root(), "root, to give a file privileges") {
        return;
    }
    let desk = Desk::alone();
    let said = |command: &str| {
        let arguments = format!("profile --out p --force -- {command}");
        let Ran { err, .. } = Ran::of(desk.tool(desk.program(), &arguments).output().unwrap(), 0);
        err
    };
    let cases = [
        ("chmod u+s", "is set-user-ID"),
        ("chmod 4711", "is set-user-ID"),
        ("chmod g+s", "is set-group-ID"),
        ("setcap cap_net_bind_service=ep", "has file capabilities"),
        ("setcap cap_net_bind_service=p", "has file capabilities"),
    ];
    desk.write("script", "#!./server\n");
    fs::set_permissions(desk.path("script"), Permissions::from_mode(0o755)).unwrap();
    for (grant, reason) in cases {
        let script = format!(
            "PATH=$PATH:/usr/sbin:/sbin; rm -f server; cp /bin/true server && {grant} server"
        );
        let mut shell = Command::new("sh");
        let status = shell.args(["-c", &script]).current_dir(desk.path(""));
        assert!(status.status().unwrap().success());
        // The loader itself agrees: it ignores its variables.
        let loader = desk.shell("LD_SHOW_AUXV=1 ./server").output().unwrap();
        assert_eq!(Ran::of(loader, 0).out, "", "{grant}");
        for command in ["./server", "env ./server", "./script"] {
            let said = said(command);
            assert_says(&said, &format!("server {reason}"));
            assert!(!said.contains("never used"), "{said}");
        }
    }
}

#[test]
fn file_capabilities_are_no_obstacle_to_root() {
    if !works_in_namespaces("true") {
        return;
    }
    let desk = Desk::new();
    let script = r#"PATH=$PATH:/usr/sbin:/sbin; cp "$(command -v openssl)" server &&
        unshare -Ur setcap cap_net_bind_service=ep server &&
        unshare -Ur "$0" profile --out p -- ./server ciphers"#;
    let ran = Ran::of(desk.shell(script).output().unwrap(), 0);
    assert!(!ran.err.contains("warning"), "{}", ran.err);
}
