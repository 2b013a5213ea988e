//! From settings and data to the shape of a network.

use std::collections::BTreeMap;

use sinew_nn::Linear;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result, Rng};
use sinew_tensor::Tensor;

use super::block::Block;
use super::edge_head::EdgeHead;
use super::feature_table::FeatureTable;
use super::network::Network;
use super::readout::Readout;
use crate::architectures::LayerShape;
use crate::options::Settings;
use crate::prepare::{Schema, Target};

/// With their gradients and Adam's moments, this many take 16 GiB.
pub const MAX_PARAMETERS: usize = 1 << 30;

/// All that decides the shape of a network.
pub struct Blueprint<'a> {
    pub settings: &'a Settings,
    pub schema: &'a Schema,
    pub target: &'a Target,
}

impl Blueprint<'_> {
    /// A lower bound on the number of parameters, which is known without building anything.
    pub fn min_parameters(&self) -> usize {
        let widths = self.widths();
        let of_edges = widths[1].saturating_mul(self.schema.edge_width(self.settings));
        let table_rows = usize::from(self.schema.has_feature_table) * self.schema.width();
        let of_table = table_rows.saturating_mul(self.settings.hidden);
        // Layers that only pass on the items' vectors have no parameters.
        if self.settings.architecture.spec().needs_items {
            return of_table;
        }
        widths
            .windows(2)
            .fold(of_edges.saturating_add(of_table), |sum, pair| {
                sum.saturating_add(pair[0].saturating_mul(pair[1]))
            })
    }

    /// Layers are allocated one by one, so memory would run out before any one of them failed.
    pub fn check_size(&self) -> Result<()> {
        let parameters = self.min_parameters();
        if parameters <= MAX_PARAMETERS {
            return Ok(());
        }
        let inputs = self.schema.width();
        let Settings { layers, hidden, .. } = self.settings;
        let error = error!(
            Limit,
            "{inputs} features and {layers} layers of width {hidden} make {parameters} parameters or more, and the limit is 2^30"
        );
        let remedy = Remedy::set("hidden").purpose(format_args!("below {hidden}"));
        Err(error.with_remedy(remedy))
    }

    /// Draws the weights from the input to the output. Stored checkpoints and seeds rely on that order.
    pub fn build(&self, rng: &mut Rng) -> Result<Network> {
        let spec = self.settings.architecture.spec();
        let weighted = self.schema.weighs_messages(self.settings);
        let widths = self.widths();
        let has_linears = self.has_linears();
        let linear = |pair: &[usize], rng: &mut Rng| {
            has_linears
                .then(|| Linear::new(pair[0], pair[1], rng))
                .transpose()
        };

        let table = self
            .schema
            .has_feature_table
            .then(|| FeatureTable::new(self.schema.width(), self.settings.hidden, rng))
            .transpose()?;
        let input = linear(&widths[..2], rng)?;
        let mut layers = Vec::new();
        let between = widths.windows(2).skip(usize::from(has_linears));
        for (position, pair) in between.take(self.settings.layers).enumerate() {
            let shape = LayerShape {
                inputs: pair[0],
                outputs: pair[1],
                edge_width: self.schema.edge_width(self.settings),
                weighted,
                is_output: !has_linears && position + 1 == self.settings.layers,
            };
            layers.push((spec.layer)(&shape, rng)?);
        }
        let head = linear(&widths[widths.len() - 2..], rng)?;
        let num_hidden = layers.len() - usize::from(!has_linears);
        let blocks = (0..num_hidden).map(|_| Block::new(self.settings, rng));
        let blocks = blocks.collect::<Result<_>>()?;
        let num_votes = self.schema.label_means.len();
        let first_outputs = widths[1 + usize::from(has_linears)];
        let votes = (num_votes > 0).then(|| Linear::new(num_votes, first_outputs, rng));
        let edge_head = self.schema.labelled_edges.as_ref().map(|edges| {
            let Settings {
                hidden, dropout, ..
            } = *self.settings;
            EdgeHead::new(
                edges,
                hidden,
                self.target.output_width(hidden, false),
                dropout,
                rng,
            )
        });
        Ok(Network {
            edge_head: edge_head.transpose()?,
            table,
            input,
            layers,
            blocks,
            votes: votes.transpose()?.map(Linear::without_bias),
            readout: Readout::new(self.settings, rng)?,
            head,
            propagation: spec.propagation.map(|build| build(weighted)).transpose()?,
            log_priors: self.schema.log_priors.clone(),
            dropout: self.settings.dropout,
            input_dropout: self.settings.input_dropout,
            is_residual: self.settings.residual,
        })
    }

    /// Whether the layers lie between two linear ones.
    fn has_linears(&self) -> bool {
        self.settings.residual
            || self.settings.level.pools()
            || self.settings.architecture.spec().between_linears
    }

    /// The widths from the input, or from the table of features, to the output.
    fn widths(&self) -> Vec<usize> {
        let Settings { layers, hidden, .. } = *self.settings;
        let inner = if self.has_linears() {
            layers + 1
        } else {
            layers - 1
        };
        let outputs = match self.schema.labelled_edges {
            Some(_) => hidden,
            None => self.target.output_width(hidden, self.schema.directed),
        };
        let inputs = if self.schema.has_feature_table {
            hidden
        } else {
            self.schema.width()
        };
        [vec![inputs], vec![hidden; inner], vec![outputs]].concat()
    }
}

/// Refuses too few stored weights before the network is built, so that a damaged file cannot ask for any amount of memory.
pub fn check_enough_weights(weights: &BTreeMap<String, Tensor>, needed: usize) -> Result<()> {
    let held: usize = weights
        .values()
        .map(|tensor| tensor.sizes().map_or(0, |dims| dims.iter().product()))
        .sum();
    ensure!(
        held >= needed,
        Format,
        "{held} weights are too few for the network that is described"
    );
    Ok(())
}
