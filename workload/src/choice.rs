//! Chooses a value by its name.

use std::fmt;

/// The choice that `text` names, whatever its case, `-` and `_`.
pub(crate) fn choose<T: Copy + fmt::Display>(
    text: &str,
    what: &str,
    choices: &[T],
) -> Result<T, String> {
    let fold = |name: &str| name.trim().replace(['-', '_'], "").to_lowercase();
    let wanted = match fold(text).as_str() {
        "secp256r1" | "prime256v1" | "ecdsa" | "ecdsap256" => "p256".to_owned(),
        "secp384r1" | "ecdsap384" => "p384".to_owned(),
        "secp521r1" | "ecdsap521" => "p521".to_owned(),
        other => other.to_owned(),
    };
    let found = choices.iter().find(|c| fold(&c.to_string()) == wanted);
    found.copied().ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(T::to_string).collect();
        format!("unknown {what} {text:?}; choose from {}", names.join(", "))
    })
}

/// Declares an enum whose variants are the values of a flag, in kebab-case.
macro_rules! choices {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
        #[display(rename_all = "kebab-case")]
        pub enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}
pub(crate) use choices;
