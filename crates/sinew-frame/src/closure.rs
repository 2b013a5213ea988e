//! Closures that are stored by name, and the registry in which they are found again.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_storage::Result;
use sinew_storage::internal::{bail, error};

/// The code behind the named closures of a loaded graph or frame.
///
/// A file holds only a closure's name. Add the same closures to a registry, and pass it to `bind` after
/// loading. Closures of different kinds, such as a message and an initialiser, may share a name.
///
/// ```
/// # use sinew_frame::{Frame, Initializer, Registry};
/// # use sinew_tensor::Tensor;
/// let ones = Initializer::new(|shape, dtype, _| Tensor::ones(shape, dtype)).named("ones");
/// let mut registry = Registry::new();
/// registry.add(&ones)?;
/// # let mut loaded = Frame::new();
/// loaded.bind(&registry)?;
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Registry(BTreeMap<(Arc<str>, TypeId), Arc<dyn Any + Send + Sync>>);

/// What a [`Registry`] takes: a message, reduce or apply function, or an initialiser.
pub trait Bindable: Sealed {}

/// Seals [`Bindable`].
pub trait Sealed {
    /// Adds every closure in this value.
    #[doc(hidden)]
    fn offer(&self, registry: &mut Registry) -> Result<()>;
}

impl Registry {
    /// A registry without closures.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the closures in `function`, replacing any of the same kind and name.
    ///
    /// # Errors
    /// If one has no name, or is itself unbound.
    pub fn add(&mut self, function: &impl Bindable) -> Result<()> {
        let mut added = Self::new();
        function.offer(&mut added)?;
        self.0.extend(added.0);
        Ok(())
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.0.keys().map(|(name, _)| name))
            .finish()
    }
}

/// A user's closure. One that was loaded has a name, and no code until it is bound.
pub struct Closure<F: ?Sized> {
    name: Option<Arc<str>>,
    code: Option<Arc<F>>,
}

impl<F: ?Sized + Send + Sync + 'static> Closure<F> {
    /// A closure that is ready to be called.
    pub fn new(name: Option<&str>, code: Arc<F>) -> Self {
        Self {
            name: name.map(Arc::from),
            code: Some(code),
        }
    }

    /// The code; an error if it was loaded and not bound.
    pub fn code(&self) -> Result<&Arc<F>> {
        self.code.as_ref().ok_or_else(|| {
            error!(
                NotFound,
                "the closure {self:?} was loaded without its code: add it to a `Registry` and call `bind`"
            )
        })
    }

    /// Finds the code in `registry`, unless there is some already.
    pub fn bind(&mut self, registry: &Registry) -> Result<()> {
        if let (Some(name), None) = (&self.name, &self.code) {
            let found = registry.0.get(&(name.clone(), TypeId::of::<F>()));
            let Some(code) = found.and_then(|code| code.downcast_ref::<Arc<F>>()) else {
                bail!(
                    NotFound,
                    "the registry has no closure {name:?} of the kind that was saved: add it first"
                )
            };
            self.code = Some(code.clone());
        }
        Ok(())
    }

    /// Adds it to `registry`.
    pub fn offer(&self, registry: &mut Registry) -> Result<()> {
        let Some(name) = self.name.clone() else {
            bail!(
                Input,
                "a closure needs a name to be in a registry: give it one with `named`"
            )
        };
        registry
            .0
            .insert((name, TypeId::of::<F>()), Arc::new(self.code()?.clone()));
        Ok(())
    }
}

impl<F: ?Sized> Clone for Closure<F> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            code: self.code.clone(),
        }
    }
}

/// Named closures are equal by name, and nameless ones if they are clones.
impl<F: ?Sized> PartialEq for Closure<F> {
    fn eq(&self, other: &Self) -> bool {
        let are_clones = self
            .code
            .as_ref()
            .zip(other.code.as_ref())
            .is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        self.name == other.name && (self.name.is_some() || are_clones)
    }
}

impl<F: ?Sized> fmt::Debug for Closure<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => name.fmt(f),
            None => f.write_str("<nameless>"),
        }
    }
}

impl<F: ?Sized> Serialize for Closure<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const ADVICE: &str = "a closure without a name cannot be saved: give it one with `named`, \
                              and bind it from a `Registry` after loading";
        self.name
            .as_ref()
            .ok_or_else(|| serde::ser::Error::custom(ADVICE))?
            .serialize(serializer)
    }
}

impl<'de, F: ?Sized> Deserialize<'de> for Closure<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self {
            name: Some(Arc::deserialize(deserializer)?),
            code: None,
        })
    }
}
