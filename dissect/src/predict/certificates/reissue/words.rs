//! What a reissue is called, and what it takes for granted.

use super::{MerkleForm, Reissue, Stapled, Timestamps};
use crate::base::units::format_count;
use crate::model::Certificate;
use crate::pki::algorithms::Signature;

impl Reissue {
    /// Its parts in words, each of which completes "With …".
    pub fn describe(&self) -> Vec<String> {
        let leaf = self.leaf.map(|leaf| match self.issuers[..] {
            [] => leaf.name.to_owned(),
            _ => format!("the leaf in {}", leaf.name),
        });
        let issuers = match self.issuers[..] {
            [] => None,
            [None] => Some("its issuers as they are".to_owned()),
            _ => Some(format!("issuers in {}", self.issuer_names().join("/"))),
        };
        let parts = [
            leaf,
            issuers,
            self.sct_count.map(scts),
            self.scts.map(|new| format!("logs in {}", new.name)),
            self.staple.map(|new| format!("OCSP in {}", new.name)),
            self.merkle
                .map(|form| format!("a {form} Merkle Tree Certificate")),
        ];
        parts.into_iter().flatten().collect()
    }

    fn issuer_names(&self) -> Vec<&'static str> {
        let name = |issuer: &Option<&Signature>| issuer.map_or("unchanged", |new| new.name);
        self.issuers.iter().map(name).collect()
    }

    /// A sentence for each role. With one chain's leaf and staple, they speak of that chain.
    pub(crate) fn assumptions(&self, sent: Option<(&Certificate, Stapled)>) -> Vec<String> {
        if self.is_empty() {
            return Vec::new();
        }
        let count = sent.map(|(leaf, stapled)| {
            let embedded = self.sct_count.unwrap_or(Timestamps::embedded(leaf).count);
            embedded + Timestamps::sized(stapled.sct_bytes).count
        });
        let mut sentences = match self.merkle {
            Some(form) => vec![self.on_leaf(), self.on_merkle(form)],
            None => vec![self.on_leaf(), self.on_issuers(), self.on_scts(count)],
        };
        sentences.push(self.on_staple(sent.map(|(_, stapled)| stapled.ocsp_bytes > 0)));
        sentences
    }

    fn on_leaf(&self) -> String {
        match self.leaf {
            Some(new) => format!(
                "The leaf uses {}: a key of {} bytes, and {} to sign the handshake. Names and other extensions stay.",
                new.name,
                format_count(new.key_bytes.into()),
                format_count(new.signature_bytes.into()),
            ),
            None => "The leaf keeps its key; --sig changes it.".to_owned(),
        }
    }

    fn on_issuers(&self) -> String {
        match (self.issuers.len(), self.key_at(1)) {
            (0 | 1, None) => "The issuers keep their keys and signatures.".to_owned(),
            (0 | 1, Some(new)) => format!(
                "Every issuer uses {}, and so does the root that signs the last certificate.",
                new.name
            ),
            _ => format!(
                "From the leaf's issuer to the root, the keys are {}; the last fills the rest.",
                self.issuer_names().join(", then ")
            ),
        }
    }

    fn on_scts(&self, count: Option<u32>) -> String {
        match (count, self.scts) {
            (Some(0), _) => {
                "There are no SCTs. A public CA embeds two or three: see --scts and --sct-sig."
                    .to_owned()
            }
            (Some(count), Some(new)) => format!("Logs sign {} with {}.", scts(count), new.name),
            (Some(count), None) => {
                format!(
                    "Signatures stay classical in {}; --sct-sig changes them.",
                    scts(count)
                )
            }
            (None, Some(new)) => format!("Logs sign any SCTs with {}.", new.name),
            (None, None) => "Any SCTs stay classical; --sct-sig changes them.".to_owned(),
        }
    }

    fn on_staple(&self, is_sent: Option<bool>) -> String {
        match (is_sent, self.staple) {
            (Some(false), _) => "No OCSP response is stapled; --staple-bytes adds one.".to_owned(),
            (_, Some(new)) => format!(
                "A stapled OCSP response has one signature, its issuer's, which becomes {}.",
                new.name
            ),
            (_, None) => {
                "A stapled OCSP response keeps today's signature; --ocsp-sig changes it.".to_owned()
            }
        }
    }

    fn on_merkle(&self, form: MerkleForm) -> String {
        let [authority, witness] = self.cosigners().map(|cosigner| cosigner.name);
        let proof = match form {
            MerkleForm::Standalone => {
                format!("12 hashes, the CA's {authority} signature and a cosigner's {witness} one")
            }
            MerkleForm::Landmark => {
                "23 hashes and no signature, which only clients with a recent landmark accept"
                    .to_owned()
            }
        };
        format!(
            "One certificate is sent, without SCTs. Its proof has {proof}. These are a draft's estimates."
        )
    }
}

fn scts(count: u32) -> String {
    format!("{count} SCT{}", if count == 1 { "" } else { "s" })
}
