//! The options in force: how they are declared and stored.

use sinew_options::internal::{StoredOptions, restore, store};
use sinew_storage::Result;
use sinew_storage::internal::error;

use super::Settings;

/// The level is stored among the options, though the data decides it.
const LEVEL: &str = "level";

/// Declares `TrainOptions`, and `Settings` with those of its options that decide the result.
macro_rules! training_options {
    (
        |$given:ident, $defaults:ident|
        settings {$(
            $(#[doc = $doc:literal])*
            $name:ident: $type:ty $(= |$($argument:ident: $argument_type:ty),+| $value:expr)? => $declaration:expr,
            in force: $in_force:ty $(as $lent:ty)? = $resolved:expr;
        )+}
        others { $($others:tt)+ }
    ) => {
        sinew_options::internal::options! {
            /// How [`train`](crate::train) trains.
            ///
            /// ```
            /// # use sinew_tasks::{Architecture, TrainOptions};
            /// let options = TrainOptions::new().architecture(Architecture::Gat).fanouts([15, 10]).runs(5);
            /// ```
            pub struct TrainOptions {
                $($(#[doc = $doc])* $name: $type $(= |$($argument: $argument_type),+| $value)? => $declaration,)+
                $($others)+
            }
        }

        impl TrainOptions {
            fn fill_from(&mut self, other: &Self) {
                $(self.$name = self.$name.take().or_else(|| other.$name.to_owned());)+
            }
        }

        crate::record::record! {
            /// The [options](TrainOptions) that a training ran with, defaults filled in.
            #[derive(PartialEq)]
            pub struct Settings {
                /// What each prediction is about.
                level: Level,
                $($(#[doc = $doc])* $name: $in_force $(=> $lent)?,)+
            }
        }

        impl Settings {
            /// Every option with its value, for a front end to show.
            pub fn values(&self) -> Vec<(Declaration, sinew_options::OptionValue)> {
                use sinew_options::internal::OptionType;
                Self::declarations().into_iter().zip([$(self.$name.to_value()),+]).collect()
            }

            /// Fills in the defaults. Nothing is checked yet.
            pub(crate) fn resolve(level: Level, $given: &TrainOptions, $defaults: &Defaults) -> Self {
                $(let $name = $resolved;)+
                Self { level, $($name),+ }
            }

            fn declarations() -> Vec<Declaration> {
                vec![$($declaration.named(stringify!($name), &[$($doc),*])),+]
            }

            fn from_values(
                level: Level,
                mut values: std::collections::BTreeMap<&str, sinew_options::OptionValue>,
            ) -> Option<Self> {
                use sinew_options::internal::OptionType;
                Some(Self { level, $($name: OptionType::from_value(values.remove(stringify!($name))?)?),+ })
            }
        }
    };
}

pub(super) use training_options;

impl Settings {
    pub(crate) fn samples(&self) -> bool {
        !self.fanouts.is_empty()
    }

    pub(crate) fn to_stored(&self) -> StoredOptions {
        let mut stored = store(&self.values());
        stored.insert(LEVEL.to_owned(), self.level.to_string());
        stored
    }

    pub(crate) fn from_stored(mut stored: StoredOptions) -> Result<Self> {
        let level = stored.remove(LEVEL).and_then(|level| level.parse().ok());
        let level = level.ok_or_else(|| error!(Format, "the level is missing or unknown"))?;
        Self::from_values(level, restore(&Self::declarations(), stored)?)
            .ok_or_else(|| error!(Format, "an option is empty"))
    }
}
