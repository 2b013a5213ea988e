//! The options in force: how they are declared, checked and stored.

use sinew_options::internal::{StoredOptions, restore, store};
use sinew_storage::Result;
use sinew_storage::internal::error;

use super::Settings;
use crate::names::{Level, Norm};
use crate::prepare::Target;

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

    /// Checks each value, and that they fit each other and what is predicted.
    pub(crate) fn check(&self, target: &Target) -> Result<()> {
        for (declaration, value) in self.values() {
            declaration.check(&value)?;
        }
        if !target.metrics().contains(&self.metric) {
            let names: Vec<_> = target.metrics().iter().map(|it| it.name()).collect();
            let names = names.join(" or ");
            let error = error!(Input, "{} does not apply here; use {names}", self.metric);
            return Err(error.in_option("metric"));
        }
        if self.top.is_some() != matches!(target, Target::Items) {
            let error = error!(Input, "it is for links between two types of node");
            return Err(error.in_option("top"));
        }
        self.level.objective().check(self)?;
        if self.sampling && (self.level.objective().pools() || !self.samples()) {
            return Err(
                error!(Input, "it is for nodes and links, with fan-outs").in_option("sampling")
            );
        }
        if self.pooling.is_some() && !self.level.objective().pools() {
            return Err(error!(Input, "it is for whole graphs").in_option("pooling"));
        }
        let hops = self.fanouts.len();
        if self.samples() && hops != self.layers {
            let error = error!(Input, "it has {hops} numbers for {} layers", self.layers);
            return Err(error.in_option("fanouts"));
        }
        if self.neighbour_labels && (self.level != Level::Node || target.num_labels() > 1) {
            let error = error!(Input, "it is for a single label of nodes");
            return Err(error.in_option("neighbour_labels"));
        }
        if self.norm == Norm::Batch && self.batch_size == Some(1) {
            let error = error!(Input, "a batch norm needs 2 rows or more");
            return Err(error.in_option("batch_size"));
        }
        self.architecture.check(self)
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
