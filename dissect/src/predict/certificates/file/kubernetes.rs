//! The chain in a Kubernetes secret, as YAML or JSON.

use yaml_rust2::Event;
use yaml_rust2::parser::Parser;

use super::FileError;

const CHAIN_KEY: &str = "tls.crt";
const PRIVATE_KEY: &str = "tls.key";

/// What is read of a secret. The private key's value is passed over.
pub(super) struct Secret {
    /// Base64 under `data`, and PEM under `stringData`.
    pub(super) chain: String,
    pub(super) has_private_key: bool,
}

/// None if the text is no YAML or has no such entry. It reads events and builds no tree, which
/// aliases could make huge.
pub(super) fn secret(text: &str) -> Option<Result<Secret, FileError>> {
    if !text.contains(CHAIN_KEY) {
        return None;
    }
    let mut parser = Parser::new_from_str(text);
    let (mut chain, mut has_private_key, mut are_several) = (None::<String>, false, false);
    // For each open collection that is a mapping, whether its next node is a key.
    let mut open = Vec::<Option<bool>>::new();
    let mut follows_chain_key = false;
    loop {
        let (event, _) = parser.next_token().ok()?;
        let is_node = matches!(
            event,
            Event::Scalar(..)
                | Event::Alias(_)
                | Event::MappingStart(..)
                | Event::SequenceStart(..)
        );
        let is_key = match open.last_mut() {
            Some(Some(next_is_key)) if is_node => std::mem::replace(next_is_key, !*next_is_key),
            _ => false,
        };
        let is_chain = std::mem::take(&mut follows_chain_key);
        match event {
            Event::Scalar(key, ..) if is_key => {
                follows_chain_key = key == CHAIN_KEY;
                has_private_key |= key == PRIVATE_KEY;
            }
            Event::Scalar(value, ..) if is_chain => {
                are_several |= chain.as_ref().is_some_and(|known| *known != value);
                chain = Some(value);
            }
            Event::MappingStart(..) => open.push(Some(true)),
            Event::SequenceStart(..) => open.push(None),
            Event::MappingEnd | Event::SequenceEnd => drop(open.pop()),
            Event::StreamEnd if are_several => return Some(Err(FileError::SeveralSecrets)),
            Event::StreamEnd => {
                return chain.map(|chain| {
                    Ok(Secret {
                        chain,
                        has_private_key,
                    })
                });
            }
            _ => {}
        }
    }
}
