//! A network on the examples of one database.

use sinew_collective::Ranks;
use sinew_nn::{Context, module};
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result, Rng};
use sinew_tensor::{Device, Tensor};

use super::items::{Catalogue, ItemCoding, ItemNetwork, REPEAT_WEIGHTS};
use super::layout::{Layout, Reader};
use super::network::SubgraphNetwork;
use crate::examples::Examples;
use crate::models::{MAX_PARAMETERS, Pass};
use crate::objective::ExampleOutcome;
use crate::options::Settings;
use crate::prepare::Target;
use crate::turns::infer_in_turns;

/// The subgraphs of this many examples are held at a time.
const EXAMPLES_AT_ONCE: usize = 1024;

#[derive(Debug)]
pub struct DatabaseNetwork {
    pub entity: SubgraphNetwork,
    pub items: Option<ItemNetwork>,
}

module!(DatabaseNetwork { entity, items });

/// All that decides the shape of a network.
pub struct DatabaseBlueprint<'a> {
    pub settings: &'a Settings,
    pub target: &'a Target,
    pub layout: &'a Layout,
    pub items: Option<&'a ItemCoding>,
}

impl DatabaseBlueprint<'_> {
    fn outputs(&self) -> usize {
        let extra = usize::from(self.items.is_some()) * REPEAT_WEIGHTS;
        self.target.output_width(self.settings.hidden, false) + extra
    }

    /// A lower bound on the number of parameters, which is known without building anything.
    pub fn min_parameters(&self) -> usize {
        let of_items = self
            .items
            .map_or(0, |it| it.keys.len() * self.settings.hidden);
        SubgraphNetwork::min_parameters(self.layout, self.settings, self.outputs()) + of_items
    }

    pub fn build(&self, rng: &mut Rng) -> Result<DatabaseNetwork> {
        let hidden = self.settings.hidden;
        if self.min_parameters() > MAX_PARAMETERS {
            let remedy = Remedy::set("hidden").purpose(format_args!("below {hidden}"));
            return Err(
                error!(Limit, "the network would have more than 2^30 parameters")
                    .with_remedy(remedy),
            );
        }
        Ok(DatabaseNetwork {
            entity: SubgraphNetwork::new(self.layout, self.settings, self.outputs(), rng)?,
            items: self
                .items
                .map(|it| ItemNetwork::new(it, hidden, rng))
                .transpose()?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub network: &'a DatabaseNetwork,
    pub reader: &'a Reader<'a>,
    /// A recommender's items.
    pub catalogue: Option<&'a Catalogue<'a>>,
    pub settings: &'a Settings,
    pub ranks: &'a Ranks,
}

impl Predictor<'_> {
    pub fn outputs(&self, examples: &Examples) -> Result<Tensor> {
        self.infer(examples, |pass| pass.output)
    }

    pub fn embeddings(&self, examples: &Examples) -> Result<Tensor> {
        self.infer(examples, |pass| pass.hidden)
    }

    pub fn outcomes(&self, target: &Target, examples: &Examples) -> Result<Vec<ExampleOutcome>> {
        self.outcomes_of(&self.outputs(examples)?, target, examples)
    }

    /// `output` is what the network gave for the examples' subgraphs.
    pub fn outcomes_of(
        &self,
        output: &Tensor,
        target: &Target,
        examples: &Examples,
    ) -> Result<Vec<ExampleOutcome>> {
        match self.settings.top {
            Some(top) => Ok(self.ranking_outcomes(examples, output, top)?.0),
            None => target.outcomes(output, &examples.truth),
        }
    }

    fn infer(&self, examples: &Examples, wanted: impl Fn(Pass) -> Tensor) -> Result<Tensor> {
        let infer = |examples: Examples| {
            let subgraphs = self.reader.read(&examples);
            let pass = self
                .network
                .entity
                .forward(&subgraphs, &mut Context::inference())?;
            wanted(pass).store()?.to_device(Device::CPU)
        };
        infer_in_turns(self.ranks, examples, EXAMPLES_AT_ONCE, Ok, infer)
    }
}
