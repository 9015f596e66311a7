use std::fs::{self, File};
use std::io::Write;

use tlsprof_dissect::{ClientRandom, SecretBytes, SecretLabel};

use super::*;

const RANDOM: ClientRandom = ClientRandom([0xab; 32]);
const SECRET: [u8; 48] = [0xc9; 48];

fn line() -> String {
    format!(
        "SERVER_HANDSHAKE_TRAFFIC_SECRET {} {}",
        "ab".repeat(32),
        "c9".repeat(48)
    )
}

fn found(secrets: &Secrets) -> Option<SecretBytes> {
    secrets.secret(SecretLabel::ServerHandshake, &RANDOM)
}

fn read(bytes: &[u8]) -> Result<(Secrets, Vec<String>), Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let (mut log, mut secrets) = (KeyLog::open(&file)?, Secrets::default());
    log.read_into(&mut secrets)?;
    Ok((secrets, log.warnings()))
}

#[test]
fn every_saved_form_gives_the_secret_without_a_warning() {
    let line = line();
    let utf16 = |text: String, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(line.as_bytes()).unwrap();
    let texts = [
        line.clone(),
        format!("{line}\r\n{line}\r\n"),
        format!("# one\r{line}\r"),
        format!("\u{feff}{line}\n"),
        format!("\u{feff}# café\n\n  {line} # the server's\n\n"),
        line.to_uppercase(),
        line.to_lowercase(),
        line.replace(' ', "\t"),
        line.replace(' ', "\u{a0}"),
        format!("QUIC_{line}\n"),
        format!("Oct 11 10:42:37 lb haproxy[7]: \"{line}\"\n"),
        format!("{}{line}\n", &line[..50]),
        format!("RSA Session-ID:00 Master-Key:11\n{line}\n"),
    ];
    let binary = [
        utf16(format!("\u{feff}{line}\r\n"), u16::to_le_bytes),
        utf16(format!("\u{feff}{line}\r\n"), u16::to_be_bytes),
    ];
    for form in texts.map(String::into_bytes).into_iter().chain(binary) {
        let (secrets, warnings) = read(&form).unwrap();
        let mut embedded = Secrets::default();
        parse_key_log(&form, &mut embedded);
        let shown = String::from_utf8_lossy(&form);
        assert_eq!(
            (found(&secrets).as_deref(), warnings),
            (Some(&SECRET[..]), vec![]),
            "{shown}"
        );
        assert_eq!(found(&embedded).as_deref(), Some(&SECRET[..]), "{shown}");
    }
    assert!(found(&read(&gzip.finish().unwrap()).unwrap().0).is_some());
}

#[test]
fn a_line_cut_anywhere_is_completed_by_a_later_read() {
    let text = line() + "\n";
    for cut in 0..text.len() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&text.as_bytes()[..cut]).unwrap();
        let (mut log, mut secrets) = (KeyLog::open(&file).unwrap(), Secrets::default());
        log.read_into(&mut secrets).unwrap();
        file.write_all(&text.as_bytes()[cut..]).unwrap();
        log.read_into(&mut secrets).unwrap();
        assert_eq!(
            (found(&secrets).as_deref(), log.warnings()),
            (Some(&SECRET[..]), vec![]),
            "{cut}"
        );
    }
}

#[test]
fn a_cut_repeat_does_not_replace_the_secret() {
    let line = line();
    for cut in 1..line.len() {
        let (secrets, _) = read(format!("{line}\n{}", &line[..cut]).as_bytes()).unwrap();
        assert_eq!(found(&secrets).as_deref(), Some(&SECRET[..]), "{cut}");
    }
}

#[test]
fn a_log_that_was_emptied_is_read_from_its_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "#\n".repeat(500)).unwrap();
    let (mut log, mut secrets) = (KeyLog::open(&file).unwrap(), Secrets::default());
    log.read_into(&mut secrets).unwrap();
    writeln!(File::create(&file).unwrap(), "{}", line()).unwrap();
    log.read_into(&mut secrets).unwrap();
    assert_eq!(found(&secrets).as_deref(), Some(&SECRET[..]));
}

#[test]
fn a_long_log_loses_no_line_and_survives_an_endless_one() {
    let mut text = "x".repeat(5 * MAX_LINE_BYTES) + "\n";
    for number in 0..5000 {
        text += &format!("CLIENT_RANDOM {number:064x} {}\n", "0".repeat(96));
    }
    let (secrets, warnings) = read(text.as_bytes()).unwrap();
    assert_eq!((secrets.len(), warnings.len()), (5000, 1));
}

#[test]
fn warnings_name_the_fault_and_quote_no_secret() {
    let line = line();
    let cases = [
        (
            format!("{line}\n{}\n", line.replace("c9", "cz")),
            "the first at line 2",
        ),
        (format!("{line}\n{}", &line[..120]), "cut short"),
        (
            format!("{line}\n{}\n", line.replace('c', "c\0")),
            "the first at line 2",
        ),
        (String::new(), "holds no secrets"),
        (
            "-----BEGIN PRIVATE KEY-----\nc9c9\n".to_owned(),
            "private key",
        ),
    ];
    for (text, expected) in cases {
        let [warning] = read(text.as_bytes()).unwrap().1.try_into().unwrap();
        assert!(warning.contains(expected), "{warning}");
        assert!(
            !warning.contains("c9c9") && !warning.contains("czcz"),
            "{warning}"
        );
    }
}

#[test]
fn a_capture_is_refused() {
    let error = read(b"\xd4\xc3\xb2\xa1\x02\0\x04\0").unwrap_err();
    assert!(error.to_string().contains("is a capture, not a key log"));
}

#[test]
fn a_followed_log_may_appear_late_and_be_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys");
    let (mut log, mut secrets) = (KeyLog::follow(&path).unwrap(), Secrets::default());
    log.read_into(&mut secrets).unwrap();
    assert!(log.warnings()[0].contains("never created"));
    fs::write(&path, line().replace("ab", "01")).unwrap();
    log.read_into(&mut secrets).unwrap();
    fs::rename(&path, folder.path().join("keys.1")).unwrap();
    fs::write(&path, line() + "\n").unwrap();
    (0..2).for_each(|_| log.read_into(&mut secrets).unwrap());
    assert_eq!(
        (secrets.len(), found(&secrets).as_deref()),
        (2, Some(&SECRET[..]))
    );
}

#[test]
fn an_excerpt_holds_only_the_wanted_connections() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        format!("{}\r\n{}\r\n", line().replace("ab", "01"), line()),
    )
    .unwrap();
    let excerpt = KeyLog::open(&file)
        .unwrap()
        .excerpt([RANDOM].into())
        .unwrap();
    assert_eq!(String::from_utf8(excerpt).unwrap(), line() + "\n");
}
