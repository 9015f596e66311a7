//! Causes and predictions on captures of real stacks whose truth is known.

mod blind_gates;
mod everyday;
mod loss;
mod misread;
mod padding;
mod peer;
mod planted;
mod quic;
mod quinn;
#[path = "../support/mod.rs"]
mod support;
mod trouble;
mod whatif;

/// The inputs of each view of a scenario that was captured at both ends.
fn views(name: &str, extension: &str) -> [(&'static str, String); 4] {
    let (client, server) = (
        format!("{name}.client.{extension}"),
        format!("{name}.server.{extension}"),
    );
    [
        (
            "both",
            format!("{client} --peer {server} --keylog {name}.keys"),
        ),
        ("client", format!("{client} --keylog {name}.keys")),
        ("server", format!("{server} --keylog {name}.keys")),
        ("no keys", client),
    ]
}
