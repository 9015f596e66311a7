//! The rules that every command's output follows.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use tlsprof_dissect::{Cause, HostCause};

use crate::known::*;
use crate::support::*;

#[test]
fn results_are_never_overwritten_unasked() {
    let desk = Desk::with_stall();
    fs::write(desk.path("out.txt"), "precious").unwrap();
    desk.exits("analyze stall.pcap --output out.txt", 2, "--force");
    desk.exits(
        "analyze missing.pcap --output out.txt --force",
        2,
        "missing.pcap",
    );
    assert_eq!(
        desk.text("out.txt"),
        "precious",
        "a failed run must not replace a result"
    );
    assert_eq!(desk.ok("analyze stall.pcap --output out.txt --force"), "");
    assert_eq!(desk.text("out.txt"), desk.ok("analyze stall.pcap"));
    desk.exits(
        "analyze missing.pcap --format json --output new.json",
        2,
        "missing.pcap",
    );
    assert_eq!(
        fs::read_dir(desk.path("")).unwrap().count(),
        3,
        "a failed run leaves no file"
    );
}

#[test]
fn a_new_report_replaces_the_old_charts_and_no_other_file() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    desk.ok("analyze known.jsonl --report page");
    fs::write(desk.path("page/charts/mine.svg"), "precious").unwrap();
    desk.exits("analyze stall.pcap --report page", 2, "--force");
    assert!(desk.path("page/charts/latency-cdf.png").exists());
    desk.ok("analyze stall.pcap --report page --force");
    assert!(!desk.path("page/charts/latency-cdf.png").exists());
    assert_eq!(desk.text("page/charts/mine.svg"), "precious");
}

#[test]
fn a_chart_keeps_each_sides_wait_for_a_cpu_apart() {
    let desk = Desk::with_stall();
    let path = [(Cause::Server, 10.0), (Cause::Client, 30.0)];
    let mut waiting = with_spans(handshake(0, "busy.example", &path));
    let client = waiting.hosts_us.as_mut().unwrap().client.as_mut().unwrap();
    client[HostCause::RunQueue] = 30_000.0;
    desk.store("known.jsonl", vec![waiting; 5]);
    desk.ok("analyze known.jsonl --report page");
    let data = desk.text("page/charts/latency-by-cause-hosts-shares.csv");
    let lines: Vec<_> = data.lines().collect();
    let share = |name: &str| {
        let end = lines[0].find(name).unwrap();
        let column = lines[0][..end].matches(',').count();
        lines[1].split(',').nth(column).unwrap()
    };
    assert_eq!(share("client waiting for a CPU (%)"), "75");
    assert_eq!(share("server waiting for a CPU (%)"), "22.5");
}

#[test]
fn a_chart_comes_as_svg_png_and_its_data() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    desk.ok("analyze known.jsonl --report page");
    assert!(
        desk.text("page/charts/latency-by-cause.svg")
            .contains("Latency (ms)")
    );
    assert!(
        fs::read(desk.path("page/charts/latency-by-cause.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    let data = desk.text("page/charts/latency-by-cause.csv");
    assert!(
        data.starts_with("label,post-quantum calls (ms),propagation (round trips) (ms),"),
        "{data}"
    );
    assert!(
        data.contains("\nSlowest 5%,1,40,0,100,0,0,0,9,0,0,150 ms\n"),
        "{data}"
    );
    let first = desk.text("page/report.html");
    desk.ok("analyze known.jsonl --report page --force");
    assert!(
        first == desk.text("page/report.html"),
        "one input gives one page"
    );
}

#[test]
fn a_report_holds_no_secret() {
    let desk = Desk::with_stall();
    let json = desk.ok("analyze stall.pcap --keylog stall.keys --report page --format json");
    let (keys, page) = (desk.text("stall.keys"), desk.text("page/report.html"));
    let secrets: Vec<_> = keys
        .lines()
        .filter(|l| !l.starts_with('#'))
        .filter_map(|l| l.split(' ').nth(2))
        .collect();
    assert!(!secrets.is_empty());
    assert!(
        secrets
            .iter()
            .all(|secret| !page.contains(secret) && !json.contains(secret))
    );
}

#[test]
fn a_closed_pipe_ends_quietly_but_cannot_pass_a_gate() {
    let desk = Desk::with_stall();
    // Far more than a pipe holds, so that the writer meets the closed end.
    desk.store(
        "many.jsonl",
        (0..1_000).map(|i| handshake(i, "a", &[(Cause::Window, 1.0)])),
    );
    for (gate, code) in [("", 0), ("--fail-on window-stall", 1)] {
        let mut command = desk.command(&format!("analyze many.jsonl --format jsonl {gate}"));
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), output.stderr.is_empty()),
            (Some(code), code == 0)
        );
    }
}

#[test]
fn a_pipe_gets_each_handshake_before_the_input_ends() {
    let desk = Desk::with_stall();
    for (format, words) in [("jsonl", "\"outcome\":\"complete\""), ("text", " ms ")] {
        let mut command = desk.command(&format!("analyze - --keylog stall.keys --format {format}"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        input
            .write_all(&fs::read(desk.path("stall.pcap")).unwrap())
            .unwrap();
        let (sender, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .try_for_each(|line| sender.send(line.unwrap()))
        });
        let first = lines.recv_timeout(std::time::Duration::from_secs(60));
        drop(input);
        assert!(child.wait().unwrap().success());
        assert!(
            first
                .expect("no row came while the input was open")
                .contains(words)
        );
    }
}

#[test]
fn a_file_name_cannot_steer_the_terminal() {
    let ran = Desk::with_stall().run("analyze no\u{1b}[2Jfile.pcap");
    assert!(ran.err.contains("no\\x1b[2Jfile.pcap"), "{}", ran.err);
}

/// The commands that `--help` lists.
fn commands(desk: &Desk) -> Vec<String> {
    let help = desk.ok("--help");
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    names
        .filter(|name| *name != "help")
        .map(String::from)
        .collect()
}

#[test]
fn every_help_fits_and_has_examples() {
    let desk = Desk::with_stall();
    let commands = commands(&desk);
    assert!(commands.len() >= 6, "{commands:?}");
    for command in commands.iter().map(String::as_str).chain([""]) {
        let help = desk.ok(&format!("{command} --help"));
        assert!(
            help.contains("Examples:"),
            "tlsprof {command} --help has no examples"
        );
        assert_fits_a_terminal(&help);
    }
}

#[test]
fn completions_and_manual_pages_cover_every_command() {
    let desk = Desk::with_stall();
    desk.ok("man --out pages");
    let scripts = ["bash", "zsh", "fish"].map(|shell| desk.ok(&format!("completions {shell}")));
    for command in commands(&desk) {
        assert!(scripts.iter().all(|script| script.contains(&command)));
        let page = desk.text(&format!("pages/tlsprof-{command}.1"));
        assert_eq!(page, desk.ok(&format!("man {command}")));
        assert!(page.contains(".SH EXAMPLES") && page.contains(&format!("tlsprof {command}")));
    }
}
