//! A set of options, and the macro that declares one.

use sinew_storage::internal::error;
use sinew_storage::{Error, Result};

use crate::declaration::Declaration;
use crate::value::{OptionType, OptionValue};

/// A set of options that a front end can list, and set by name.
pub trait Options: Sized {
    /// Every option, in the order in which help shows them.
    fn declarations() -> Vec<Declaration>;

    /// Sets the option of this [name](Declaration::name).
    ///
    /// # Errors
    /// If there is no such option, or the value is not in its domain.
    fn set(self, name: &str, value: OptionValue) -> Result<Self>;
}

/// Declares a struct of options: for each, a field that is `None` until it is set, a builder method, and a
/// [`Declaration`] whose help is the first paragraph of the documentation.
///
/// `= |arguments| value` gives the method other arguments than the value itself. Fields in a last block, `private`,
/// are no options, and start at their defaults.
#[doc(hidden)]
#[macro_export]
macro_rules! options {
    (
        $(#[$attribute:meta])*
        pub struct $set:ident {$(
            $(#[doc = $doc:literal])*
            $name:ident: $type:ty $(= |$($argument:ident: $argument_type:ty),+| $value:expr)? => $declaration:expr,
        )+}
        $(private { $($(#[$field_attribute:meta])* $field:ident: $field_type:ty,)+ })?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default)]
        #[must_use]
        pub struct $set {
            $(pub(crate) $name: Option<$type>,)+
            $($($(#[$field_attribute])* pub(crate) $field: $field_type,)+)?
        }

        impl $set {
            /// The defaults.
            pub fn new() -> Self {
                Self::default()
            }

            /// The names of the options that are set.
            #[doc(hidden)]
            pub fn given(&self) -> impl Iterator<Item = &'static str> + use<> {
                [$(self.$name.as_ref().map(|_| stringify!($name))),+].into_iter().flatten()
            }

            $($crate::options!(
                @method $(#[doc = $doc])* $name: $type $(= |$($argument: $argument_type),+| $value)?
            );)+
        }

        impl $crate::Options for $set {
            fn declarations() -> Vec<$crate::Declaration> {
                vec![$($declaration.named(stringify!($name), &[$($doc),*])),+]
            }

            fn set(mut self, name: &str, value: $crate::OptionValue) -> $crate::internal::Result<Self> {
                match name {
                    $(stringify!($name) => {
                        let declaration = $declaration.named(stringify!($name), &[]);
                        self.$name = $crate::internal::convert(&declaration, value)?;
                    })+
                    _ => return Err($crate::internal::unknown_option(name)),
                }
                Ok(self)
            }
        }
    };
    (@method $(#[$doc:meta])* $name:ident: $type:ty) => {
        $crate::options!(@method $(#[$doc])* $name: $type = |$name: $type| $name);
    };
    (@method $(#[$doc:meta])* $name:ident: $type:ty = |$($argument:ident: $argument_type:ty),+| $value:expr) => {
        $(#[$doc])*
        pub fn $name(mut self, $($argument: $argument_type),+) -> Self {
            self.$name = Some($value);
            self
        }
    };
}

/// A value as the Rust type of its option.
pub fn convert<T: OptionType>(declaration: &Declaration, value: OptionValue) -> Result<T> {
    declaration.check(&value)?;
    let text = value.to_string();
    T::from_value(value)
        .ok_or_else(|| error!(Input, "it cannot be {text:?}").in_option(declaration.name))
}

/// The error for a name that no option has.
pub fn unknown_option(name: &str) -> Error {
    error!(NotFound, "there is no option {name:?}")
}

#[cfg(test)]
#[allow(dead_code, reason = "the macro makes more than one test needs")]
mod tests {
    use super::*;

    options! {
        /// Options to test with.
        pub struct Sample {
            /// The width
            /// of layers.
            ///
            /// More for those who read on.
            hidden: usize => Declaration::count_up_to(9).key("width"),
            /// Names.
            names: Vec<String> = |a: &str, b: &str| vec![a.into(), b.into()] => Declaration::text().list(),
        }
        private {
            note: String,
        }
    }

    #[test]
    fn the_help_is_the_first_paragraph_of_the_documentation() {
        let hidden = &Sample::declarations()[0];
        assert_eq!(hidden.help, "The width of layers");
        assert_eq!([hidden.name, hidden.key], ["hidden", "width"]);
    }

    #[test]
    fn setting_by_name_does_what_the_method_does() {
        let value = Sample::declarations()[1].parse("a, b").unwrap();
        let by_name = Sample::new().set("names", value).unwrap();
        assert_eq!(by_name.names, Sample::new().names("a", "b").names);
        assert!(by_name.given().eq(["names"]));
    }

    #[test]
    fn a_value_outside_the_domain_names_its_option() {
        for value in [OptionValue::Whole(10), OptionValue::Switch(true)] {
            let error = Sample::new().set("hidden", value).unwrap_err();
            assert_eq!(error.option(), Some("hidden"));
            assert!(error.message().contains("from 1 to 9"));
        }
        assert!(Sample::new().set("note", OptionValue::Unset).is_err());
    }
}
