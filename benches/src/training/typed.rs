//! Training on a typed graph.

#[allow(dead_code, reason = "the example reads more than a step needs")]
#[path = "../../../crates/sinew/examples/bibliography/data.rs"]
mod data;

use sinew::index::ByName;
use sinew::nn::{Linear, Module, Optimizer, Parameter, SageConv, TypedConv, TypedTopology, loss};
use sinew::{Result, Rng};

use super::{Site, Step};
use crate::data_file;

const WIDTH: usize = 64;

/// One Adam step of a two-layer SAGE for DBLP's authors. Sparse words pass through a linear layer, the other types have a
/// learned row for each node, and each layer runs only the relations that the loss depends on.
pub fn sage(site: Site, mut rng: Rng) -> Result<Step> {
    let data = data::read(&data_file("hetero/dblp")?, &data::DBLP)?;
    let schema = data.graph.schema();
    let encoders = data
        .words
        .try_map(|_, words| Linear::new(words.num_columns(), WIDTH, &mut rng))?;
    let mut tables = ByName::new();
    for name in ["conference", "term"] {
        tables.insert(
            name,
            Parameter::glorot([data.graph.num_nodes(name)?, WIDTH], &mut rng)?,
        );
    }
    let to_authors = schema.relations_to("author")?;
    let to_both = [to_authors.clone(), schema.relations_to("paper")?].concat();
    let first = TypedConv::new(to_both, |_| SageConv::new(WIDTH, WIDTH, &mut rng))?;
    let second = TypedConv::new(to_authors, |_| SageConv::new(WIDTH, data.classes, &mut rng))?;

    let g = TypedTopology::from(&data.graph);
    let mut model = (encoders, tables, first, second);
    model.to_device(site.device)?;
    let words = data
        .words
        .try_map(|_, words| words.to_device(site.device))?;
    let mut adam = Optimizer::adam(0.01);
    Ok(Box::new(move || {
        adam.minimize(
            &mut model,
            &mut rng,
            |(encoders, tables, first, second), cx| {
                let mut h =
                    encoders.try_map(|name, encoder| encoder.forward(words.get(name)?, cx))?;
                for (name, table) in tables.iter() {
                    h.insert(name, cx.read(table));
                }
                let h = first.forward(&g, &h, cx)?;
                let h = h.try_map(|_, h| cx.dropout(&h.relu()?, 0.5))?;
                loss::cross_entropy(second.forward(&g, &h, cx)?.get("author")?, &data.train)
            },
        )
    }))
}
