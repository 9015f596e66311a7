//! tshark as a second opinion.

use std::process::Command;

use super::{Desk, Ran, available};

impl Desk {
    /// A row for each frame that passes `filter`, and in it each field's values, joined by commas.
    pub(crate) fn tshark(&self, capture: &str, filter: &str, fields: &[&str]) -> Vec<Vec<String>> {
        let mut command = Command::new("tshark");
        command
            .current_dir(self.path(""))
            .args(["-n", "-r", capture, "-Y", filter]);
        command.args(["-o", "tcp.reassemble_out_of_order:TRUE", "-T", "fields"]);
        let keys = self.path(capture).with_file_name("keys.log");
        if keys.exists() {
            command
                .arg("-o")
                .arg(format!("tls.keylog_file:{}", keys.display()));
        }
        command.args(fields.iter().flat_map(|field| ["-e", field]));
        let printed = Ran::of(command.output().unwrap(), 0);
        let cells = |line: &str| line.split('\t').map(str::to_owned).collect();
        printed.out.lines().map(cells).collect()
    }
}

pub(crate) fn has_tshark() -> bool {
    available(Command::new("tshark").arg("-v").output().is_ok(), "tshark")
}
