//! Reaching the parameters of a model by name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{Display, Write};

use sinew_index::ByName;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::{Device, Tensor};

use crate::parameter::{Parameter, concrete};
use crate::weights;

/// Anything that holds parameters. [`module!`](crate::module!) implements it for a struct.
///
/// A parameter's name is the path of fields that leads to it, such as `conv1.lin.weight`. Items of a `Vec`, an
/// array or a tuple are named by position.
///
/// ```
/// # use sinew_nn::{GcnConv, Linear, Module, module};
/// # use sinew_storage::Rng;
/// struct Net {
///     convs: Vec<GcnConv>,
///     head: Linear,
/// }
/// module!(Net { convs, head });
///
/// let rng = &mut Rng::new(0);
/// let net = Net { convs: vec![GcnConv::new(8, 4, rng)?], head: Linear::new(4, 2, rng)? };
/// assert!(net.weights().keys().eq(["convs.0.bias", "convs.0.lin.weight", "head.bias", "head.weight"]));
/// assert_eq!(net.num_parameters(), 46);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub trait Module {
    /// Shows `visitor` each field that holds parameters.
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>);

    /// As [`Module::visit`], with the same names.
    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>);

    /// Every parameter and buffer with its name, in the order of the fields.
    fn parameters(&self) -> Vec<(String, &Parameter)> {
        let mut visitor = Visitor {
            path: String::new(),
            found: Vec::new(),
        };
        self.visit(&mut visitor);
        visitor.found
    }

    /// As [`Module::parameters`], for changing them.
    fn parameters_mut(&mut self) -> Vec<(String, &mut Parameter)> {
        let mut visitor = VisitorMut {
            path: String::new(),
            found: Vec::new(),
        };
        self.visit_mut(&mut visitor);
        visitor.found
    }

    /// How many numbers training can change. Tied weights count once.
    fn num_parameters(&self) -> usize {
        let mut seen = HashSet::new();
        let trainable = self
            .parameters()
            .into_iter()
            .filter(|(_, p)| p.is_trainable() && seen.insert(p.id()));
        trainable
            .map(|(_, p)| p.as_ref().sizes().map_or(0, |dims| dims.iter().product()))
            .sum()
    }

    /// The value of every parameter and buffer by name, as PyTorch's `state_dict`. Nothing is copied.
    fn weights(&self) -> BTreeMap<String, Tensor> {
        self.parameters()
            .into_iter()
            .map(|(name, parameter)| (name, parameter.detached()))
            .collect()
    }

    /// Sets every parameter and buffer from `weights`. Floats are converted to the model's type.
    ///
    /// One error names all missing, unexpected and misshapen keys, and the model is then unchanged.
    ///
    /// ```
    /// # use sinew_nn::{Linear, Module};
    /// # use sinew_storage::Rng;
    /// let rng = &mut Rng::new(0);
    /// let trained = Linear::new(3, 2, rng)?;
    /// let mut fresh = Linear::new(3, 2, rng)?;
    /// fresh.load_weights(&trained.weights())?;
    /// let error = fresh.without_bias().load_weights(&trained.weights()).unwrap_err();
    /// assert!(error.to_string().contains("unexpected bias"));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    fn load_weights(&mut self, weights: &BTreeMap<String, Tensor>) -> Result<()> {
        self.load_weights_renamed(weights, &[])
    }

    /// As [`Module::load_weights`], after renaming keys. A pair `(old, new)` replaces whole leading parts of a
    /// name: `("nn.2", "nn.lins.1")` renames `nn.2.bias`, but not `nn.20.bias`. The first pair that fits is used.
    fn load_weights_renamed(
        &mut self,
        weights: &BTreeMap<String, Tensor>,
        renames: &[(&str, &str)],
    ) -> Result<()> {
        weights::load(self.parameters_mut(), weights, renames)
    }

    /// Freezes or thaws every parameter.
    fn set_trainable(&mut self, trainable: bool) {
        self.parameters_mut()
            .into_iter()
            .for_each(|(_, parameter)| parameter.set_trainable(trainable));
    }

    /// Converts every float parameter and buffer to another float type. Layers start as `f32`.
    fn convert(&mut self, dtype: DType) -> Result<()> {
        ensure!(
            dtype.is_float(),
            DType,
            "parameters are floats, not {dtype}"
        );
        change_floats(self.parameters_mut(), |value| value.convert(dtype))
    }

    /// Moves every float parameter and buffer to `device`. Weights that are loaded later go there too, and an
    /// optimiser's state follows in its next step.
    fn to_device(&mut self, device: Device) -> Result<()> {
        change_floats(self.parameters_mut(), |value| value.to_device(device))
    }

    /// A module with tied weights: in one model, it and `self` share their gradients and running statistics, and so
    /// stay equal. A clone, in contrast, is a copy that trains on its own.
    ///
    /// ```
    /// # use sinew_nn::{Linear, Module};
    /// # use sinew_storage::Rng;
    /// let layer = Linear::new(3, 3, &mut Rng::new(0))?;
    /// assert_eq!([layer.clone(), layer.clone()].num_parameters(), 24);
    /// assert_eq!([layer.tied(), layer].num_parameters(), 12);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    #[must_use]
    fn tied(&self) -> Self
    where
        Self: Clone,
    {
        clone_with(self, Parameter::alias)
    }

    /// A copy in which the weights that are tied within `self` are tied to each other too. `clone` cannot keep such
    /// ties, so an optimiser refuses a plain clone of tied weights.
    #[must_use]
    fn clone_with_ties(&self) -> Self
    where
        Self: Clone,
    {
        let mut aliases: HashMap<_, Parameter> = HashMap::new();
        clone_with(self, |original| {
            let mut copy = match aliases.get(&original.id()) {
                Some(first) => first.alias(),
                None => original.untied(),
            };
            aliases.entry(original.id()).or_insert_with(|| copy.alias());
            copy.set_trainable(original.is_trainable());
            copy
        })
    }
}

/// Replaces the value of each float parameter by what `change` makes of it.
fn change_floats(
    parameters: Vec<(String, &mut Parameter)>,
    change: impl Fn(&Tensor) -> Result<Tensor>,
) -> Result<()> {
    // All values are changed before any is replaced, so that a failure changes nothing.
    let mut changed = Vec::new();
    for (_, parameter) in parameters {
        if parameter.as_ref().dtype().is_float() {
            changed.push((concrete(&change(&parameter.detached())?)?, parameter));
        }
    }
    changed
        .into_iter()
        .try_for_each(|(value, parameter)| parameter.replace(&value))
}

/// A clone of `module` in which each parameter is what `copy` makes of the original.
fn clone_with<M: Module + Clone>(module: &M, mut copy: impl FnMut(&Parameter) -> Parameter) -> M {
    let mut clone = module.clone();
    for ((_, new), (_, original)) in clone.parameters_mut().into_iter().zip(module.parameters()) {
        *new = copy(original);
    }
    clone
}

/// Collects the parameters of a [`Module`].
#[derive(Debug)]
pub struct Visitor<'a> {
    path: String,
    found: Vec<(String, &'a Parameter)>,
}

/// Collects the parameters of a [`Module`], for changing them.
#[derive(Debug)]
pub struct VisitorMut<'a> {
    path: String,
    found: Vec<(String, &'a mut Parameter)>,
}

/// Extends `path`, and returns its old length.
fn enter(path: &mut String, name: &dyn Display) -> usize {
    let length = path.len();
    let separator = if length == 0 { "" } else { "." };
    // Writing to a string cannot fail.
    let _ = write!(path, "{separator}{name}");
    length
}

impl<'a> Visitor<'a> {
    /// Visits `module` under `name`.
    pub fn field(&mut self, name: impl Display, module: &'a (impl Module + ?Sized)) {
        let length = enter(&mut self.path, &name);
        module.visit(self);
        self.path.truncate(length);
    }
}

impl<'a> VisitorMut<'a> {
    /// Visits `module` under `name`.
    pub fn field(&mut self, name: impl Display, module: &'a mut (impl Module + ?Sized)) {
        let length = enter(&mut self.path, &name);
        module.visit_mut(self);
        self.path.truncate(length);
    }
}

/// Implements [`Module`] for a struct, from the list of its fields.
///
/// As in a pattern, a forgotten field does not compile, and `..` leaves out the rest on purpose. `as "name"`
/// stores a field under another name. Type parameters must be modules themselves.
///
/// ```
/// # use sinew_nn::{Linear, Module, module};
/// # use sinew_storage::Rng;
/// struct Head<M> {
///     body: M,
///     output: Linear,
///     dropout: f64,
/// }
/// module!(Head<M> { body, output as "lin", .. });
///
/// let head = Head { body: None::<Linear>, output: Linear::new(4, 2, &mut Rng::new(0))?, dropout: 0.5 };
/// assert!(head.weights().keys().eq(["lin.bias", "lin.weight"]));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
///
/// ```compile_fail
/// # use sinew_nn::{Linear, module};
/// struct Net { first: Linear, second: Linear }
/// module!(Net { first });
/// ```
#[macro_export]
macro_rules! module {
    ($type:ident $(<$($generic:ident),+>)? { $($field:ident $(as $name:literal)?),* $(,)? }) => {
        $crate::module!(@impl $type [$($($generic)+)?] [] $($field [$($name)?])*);
    };
    ($type:ident $(<$($generic:ident),+>)? { $($field:ident $(as $name:literal)?,)* .. }) => {
        $crate::module!(@impl $type [$($($generic)+)?] [..] $($field [$($name)?])*);
    };
    (@impl $type:ident [$($generic:ident)*] [$($rest:tt)?] $($field:ident [$($name:literal)?])*) => {
        impl<$($generic: $crate::Module),*> $crate::Module for $type<$($generic),*> {
            fn visit<'a>(&'a self, _visitor: &mut $crate::Visitor<'a>) {
                let Self { $($field,)* $($rest)? } = self;
                $(_visitor.field([$($name,)? ::core::stringify!($field)][0], $field);)*
            }

            fn visit_mut<'a>(&'a mut self, _visitor: &mut $crate::VisitorMut<'a>) {
                let Self { $($field,)* $($rest)? } = self;
                $(_visitor.field([$($name,)? ::core::stringify!($field)][0], $field);)*
            }
        }
    };
}

impl Module for Parameter {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        visitor.found.push((visitor.path.clone(), self));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        visitor.found.push((visitor.path.clone(), self));
    }
}

impl<M: Module> Module for Option<M> {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        self.iter().for_each(|module| module.visit(visitor));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        self.iter_mut().for_each(|module| module.visit_mut(visitor));
    }
}

impl<M: Module + ?Sized> Module for Box<M> {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        (**self).visit(visitor);
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        (**self).visit_mut(visitor);
    }
}

impl<M: Module> Module for BTreeMap<String, M> {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        self.iter()
            .for_each(|(name, module)| visitor.field(name, module));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        self.iter_mut()
            .for_each(|(name, module)| visitor.field(name, module));
    }
}

impl<M: Module> Module for ByName<M> {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        self.iter()
            .for_each(|(name, module)| visitor.field(name, module));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        self.iter_mut()
            .for_each(|(name, module)| visitor.field(name, module));
    }
}

macro_rules! lists_are_modules {
    ($($list:ty $(, $len:ident)?;)+) => {$(
        impl<M: Module $(, const $len: usize)?> Module for $list {
            fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
                self.iter().enumerate().for_each(|(position, module)| visitor.field(position, module));
            }

            fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
                self.iter_mut().enumerate().for_each(|(position, module)| visitor.field(position, module));
            }
        }
    )+};
}

lists_are_modules!([M]; Vec<M>; [M; LEN], LEN;);

macro_rules! tuples_are_modules {
    ($($($item:ident $position:tt)+;)+) => {$(
        impl<$($item: Module),+> Module for ($($item),+) {
            fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
                $(visitor.field($position, &self.$position);)+
            }

            fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
                $(visitor.field($position, &mut self.$position);)+
            }
        }
    )+};
}

tuples_are_modules!(A 0 B 1; A 0 B 1 C 2; A 0 B 1 C 2 D 3;);

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;
    use crate::{BatchNorm, Linear};

    #[test]
    fn both_visits_give_the_same_dotted_names() -> Result<()> {
        let linear = Linear::new(2, 3, &mut Rng::new(0))?.without_bias();
        let by_name = BTreeMap::from([("user".to_owned(), Box::new(linear.tied()))]);
        let mut model = ([linear], None::<Linear>, by_name);
        let names: Vec<String> = model
            .parameters()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        assert_eq!(names, ["0.0.weight", "2.user.weight"]);
        assert!(
            model
                .parameters_mut()
                .into_iter()
                .map(|(name, _)| name)
                .eq(names)
        );
        assert_eq!(model.num_parameters(), 6, "tied weights count once");
        Ok(())
    }

    #[test]
    fn thawing_leaves_buffers_alone_and_converting_leaves_counts_alone() -> Result<()> {
        let mut norm = BatchNorm::new(3)?;
        norm.set_trainable(false);
        assert_eq!(norm.num_parameters(), 0);
        norm.set_trainable(true);
        assert_eq!(norm.num_parameters(), 6);
        norm.convert(DType::F64)?;
        assert_eq!(norm.weights()["module.running_var"].dtype(), DType::F64);
        assert_eq!(
            norm.weights()["module.num_batches_tracked"].dtype(),
            DType::I64
        );
        Ok(())
    }
}
