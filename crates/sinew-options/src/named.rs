//! Enums whose variants have names that users type.

use sinew_storage::Error;
use sinew_storage::internal::error;

/// Declares a non-exhaustive enum whose variants print as, and parse from, the names that users type.
#[doc(hidden)]
#[macro_export]
macro_rules! named {
    ($(#[$doc:meta])* pub enum $name:ident as $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// Every one, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that it prints as, and parses from in any letter case.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::internal::Error;

            fn from_str(text: &str) -> $crate::internal::Result<Self> {
                use $crate::internal::normalise_name;
                let wanted = normalise_name(text);
                $(if [$text $(, $alias)*].iter().any(|name| normalise_name(name) == wanted) {
                    return Ok(Self::$variant);
                })+
                Err($crate::internal::unknown_name(text, $what, &[$($text),+]))
            }
        }

        #[doc(hidden)]
        impl $crate::internal::OptionType for $name {
            fn to_value(&self) -> $crate::OptionValue {
                $crate::OptionValue::Text(self.name().to_owned())
            }

            fn from_value(value: $crate::OptionValue) -> Option<Self> {
                value.to_string().parse().ok()
            }
        }
    };
}

/// One spelling for all that differ in letter case, outer spaces, or `-` for `_`.
pub fn normalise_name(text: &str) -> String {
    text.trim().to_ascii_lowercase().replace('-', "_")
}

/// The error for text that is none of the `known` names of a `what`.
pub fn unknown_name(text: &str, what: &str, known: &[&str]) -> Error {
    let known = known.join(", ");
    error!(Input, "{text:?} is no {what}; use one of {known}")
}
