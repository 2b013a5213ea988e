//! The relational graph convolution.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::internal::{check_edge_rows, check_source_rows};
use sinew_tensor::{Combine, Tensor, Topology};

use super::pair::{NodeInput, conv_with_required_edges};
use crate::embedding::rows_of;
use crate::features::check_matrix;
use crate::{Context, Parameter, module};

/// `x_i R + b + Σ_r mean(x_j) W_r`, each mean over the neighbours `j` that send to node `i` by relation `r`.
///
/// From Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks" (2018). Parameters:
/// `weight` `[relations, inputs, outputs]`, `root` `[inputs, outputs]` and `bias`. Every node is multiplied by
/// every matrix, so with many relations use [`RgcnConv::with_bases`].
///
/// ```
/// # use sinew_nn::{Context, RgcnConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = RgcnConv::new(8, 4, 5, rng)?;
/// let relations = Tensor::new([4, 0])?;
/// assert_eq!(conv.forward(&g, &x, &relations, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RgcnConv {
    weight: Parameter,
    comp: Option<Parameter>,
    root: Option<Parameter>,
    bias: Option<Parameter>,
    relations: usize,
    averages: bool,
}

module!(RgcnConv {
    weight,
    comp,
    root,
    bias,
    ..
});

conv_with_required_edges!(RgcnConv, "the relation of each edge");

impl RgcnConv {
    /// A layer with a matrix for each of `relations` kinds of edge.
    pub fn new(inputs: usize, outputs: usize, relations: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            weight: Parameter::glorot([relations, inputs, outputs], rng)?,
            comp: None,
            root: Some(Parameter::glorot([inputs, outputs], rng)?),
            bias: Some(Parameter::zeros([outputs])?),
            relations,
            averages: true,
        })
    }

    /// A layer in which each `W_r` is a mixture of `bases` shared matrices. `weight` holds those, and `comp`
    /// `[relations, bases]` the mixtures.
    pub fn with_bases(
        inputs: usize,
        outputs: usize,
        relations: usize,
        bases: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let shared = Self::new(inputs, outputs, bases, rng)?;
        Ok(Self {
            comp: Some(Parameter::glorot([relations, bases], rng)?),
            relations,
            ..shared
        })
    }

    /// Takes destinations of another width than the sources, in a [pair](crate::Conv). `root` is drawn afresh.
    pub fn with_destination_width(mut self, width: usize, rng: &mut Rng) -> Result<Self> {
        if let Some(root) = &mut self.root {
            *root = Parameter::glorot([width, root.as_ref().size(1)?], rng)?;
        }
        Ok(self)
    }

    /// Takes sums instead of means.
    #[must_use]
    pub fn without_normalization(self) -> Self {
        Self {
            averages: false,
            ..self
        }
    }

    /// Leaves out the node's own features.
    #[must_use]
    pub fn without_root(self) -> Self {
        Self { root: None, ..self }
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// From `x` `[sources, inputs]` and the integer `relations` `[edges]` to `[destinations, outputs]`.
    pub fn forward(
        &self,
        g: &Topology,
        x: &Tensor,
        relations: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, relations, cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        relations: &Tensor,
        cx: &Context,
    ) -> Result<Tensor> {
        let mut out = self.aggregate(g, &x.sources.to_dense()?, relations, cx)?;
        if let Some(root) = &self.root {
            let root = cx.read(root);
            let own = x.dense_destinations(g)?;
            check_matrix("the destinations' features", &own, root.size(0)?)?;
            out = (out + own.matmul(&root))?;
        }
        cx.add_bias(out, self.bias.as_ref())
    }

    /// `Σ_r mean(x_j) W_r`.
    fn aggregate(
        &self,
        g: &Topology,
        x: &Tensor,
        relations: &Tensor,
        cx: &Context,
    ) -> Result<Tensor> {
        let weight = cx.read(&self.weight);
        let matrices = weight.size(0)? as isize;
        let outputs = weight.size(2)? as isize;
        check_matrix("node features", x, weight.size(1)?)?;
        ensure!(
            relations.rank() == 1,
            Shape,
            "relations are [edges], not {}",
            relations.shape()
        );
        check_edge_rows(g, relations)?;
        let relations = rows_of(&Tensor::arange(self.relations)?, relations, "relation")?;
        let shares = self
            .averages
            .then(|| self.shares(g, &relations, x.dtype()))
            .transpose()?;
        let scaled = |rows: Tensor| match &shares {
            Some(shares) => rows * shares,
            None => Ok(rows),
        };

        let products = x
            .matmul(&weight.transpose(0, 1)?.flatten(1)?)?
            .unflatten(1, [matrices, outputs])?;
        if let Some(comp) = &self.comp {
            let mixtures = scaled(cx.read(comp).gather(0, &relations)?)?.unsqueeze(2)?;
            return g.sum(&(mixtures * g.src(&products))?)?.sum(1);
        }
        // An edge's source row is picked by id, so nothing else would notice a wrong number of rows.
        check_source_rows(g, x)?;
        let rows = (g.src_ids()? * self.relations + &relations)?;
        g.sum(&scaled(products.reshape([-1, outputs])?.gather(0, &rows)?)?)
    }

    /// For each edge, one over the number of edges with its destination and relation: `[edges, 1]`.
    fn shares(&self, g: &Topology, relations: &Tensor, dtype: DType) -> Result<Tensor> {
        let places = (g.dst_ids()? * self.relations + relations)?;
        let zeros = (g.in_degrees(DType::U32)?.unsqueeze(1)?
            * Tensor::zeros([self.relations], DType::U32))?;
        let counts = zeros.flatten(0)?.scatter(
            0,
            &places,
            &places.ones_like()?.convert(DType::U32)?,
            Combine::Add,
        )?;
        counts
            .gather(0, &places)?
            .convert(dtype)?
            .unsqueeze(1)?
            .recip()
    }
}
