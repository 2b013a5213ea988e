//! Refusing settings that do not fit each other, or what is predicted.

use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::architectures::{Architecture, Sampling};
use crate::names::{Level, Norm};
use crate::options::Settings;
use crate::prepare::Target;

impl Settings {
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
        if self.sampling && (self.level.pools() || !self.samples()) {
            return Err(
                error!(Input, "it is for nodes and links, with fan-outs").in_option("sampling")
            );
        }
        if self.pooling.is_some() && !self.level.pools() {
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
}

impl Architecture {
    /// Refuses settings that this architecture cannot be trained with.
    fn check(self, settings: &Settings) -> Result<()> {
        let spec = self.spec();
        if spec.normalises_batches && settings.batch_size == Some(1) {
            let error = error!(
                Input,
                "{self} normalises each batch, so it needs 2 rows or more"
            );
            return Err(error.in_option("batch_size"));
        }
        if spec.needs_items && settings.top.is_none() {
            return Err(self.refusal("is for links between two types of node"));
        }
        if spec.sampling == Sampling::Impossible && settings.samples() {
            return Err(self.refusal("needs the whole graph; set no batch size and no fan-out"));
        }
        Ok(())
    }
}
