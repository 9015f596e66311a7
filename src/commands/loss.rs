//! The flags that say how a path loses packets, for `whatif` and `chain`.

use tlsprof_dissect::whatif::PathLoss;
use tlsprof_dissect::{Loss, PerSide};

#[derive(Debug, clap::Args)]
#[group(id = "any_loss")]
pub(super) struct LossArgs {
    /// The path loses packets in each direction, as netem spells it: at random, such as 3%, or in
    /// bursts, such as "gemodel 1% 30%"
    #[arg(long, value_name = "LOSS", value_parser = passable)]
    loss: Option<Loss>,

    /// A different loss for the packets that the client sends
    #[arg(long, value_name = "LOSS", value_parser = passable)]
    client_loss: Option<Loss>,

    /// A different loss for the packets that the server sends
    #[arg(long, value_name = "LOSS", value_parser = passable)]
    server_loss: Option<Loss>,
}

impl LossArgs {
    /// None unless one of the flags is given.
    pub(super) fn loss(&self) -> Option<PathLoss> {
        let (client, server) = (
            self.client_loss.or(self.loss),
            self.server_loss.or(self.loss),
        );
        client.or(server)?;
        Some(PathLoss::new(PerSide {
            client: client.unwrap_or_default(),
            server: server.unwrap_or_default(),
        }))
    }
}

fn passable(text: &str) -> Result<Loss, String> {
    let loss = Some(text.parse::<Loss>()?).filter(|loss| loss.rate() < 1.0 - 1e-9);
    loss.ok_or_else(|| {
        "the path would lose every packet, so no handshake would complete".to_owned()
    })
}
