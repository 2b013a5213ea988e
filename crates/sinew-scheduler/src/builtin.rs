//! Message and reduce functions that are data.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_frame::internal::Name;
use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_tensor::{Tensor, Topology};

/// What a built-in function reads: a field, and whose it is.
///
/// ```
/// # use sinew_scheduler::{Field, FieldOwner};
/// let field = Field::src("h");
/// assert_eq!((field.owner(), field.name()), (FieldOwner::Src, "h"));
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Field(FieldRepr);

// Variants are stored by position: new ones go last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "Field", rename_all = "snake_case")]
enum FieldRepr {
    Src(String),
    Dst(String),
    Edge(String),
    Message(String),
}

/// Whose a [`Field`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FieldOwner {
    /// Each edge's source.
    Src,
    /// Each edge's destination.
    Dst,
    /// The edges.
    Edge,
    /// The messages, which only a reduce function reads.
    Message,
}

impl Field {
    /// A field of each edge's source.
    pub fn src(name: &str) -> Self {
        Self(FieldRepr::Src(name.into()))
    }

    /// A field of each edge's destination.
    pub fn dst(name: &str) -> Self {
        Self(FieldRepr::Dst(name.into()))
    }

    /// A field of the edges.
    pub fn edge(name: &str) -> Self {
        Self(FieldRepr::Edge(name.into()))
    }

    pub(crate) fn message(name: &str) -> Self {
        Self(FieldRepr::Message(name.into()))
    }

    /// Whose field it is.
    pub fn owner(&self) -> FieldOwner {
        match self.0 {
            FieldRepr::Src(_) => FieldOwner::Src,
            FieldRepr::Dst(_) => FieldOwner::Dst,
            FieldRepr::Edge(_) => FieldOwner::Edge,
            FieldRepr::Message(_) => FieldOwner::Message,
        }
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        let (FieldRepr::Src(name)
        | FieldRepr::Dst(name)
        | FieldRepr::Edge(name)
        | FieldRepr::Message(name)) = &self.0;
        name
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! kinds {
    ($($kind:ident $name:literal $doc:literal;)+) => {
        /// What a built-in function computes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum BuiltinKind {
            $(#[doc = $doc] $kind,)+
        }

        impl Serialize for BuiltinKind {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(match self { $(Self::$kind => $name,)+ })
            }
        }

        impl<'de> Deserialize<'de> for BuiltinKind {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match &*String::deserialize(deserializer)? {
                    $($name => Ok(Self::$kind),)+
                    other => Err(D::Error::custom(format_args!("this release has no built-in {other:?}"))),
                }
            }
        }
    };
}

kinds! {
    Copy "copy" "The message is one field.";
    Add "add" "The message is the sum of two fields.";
    Sub "sub" "The message is one field less another.";
    Mul "mul" "The message is the product of two fields.";
    Div "div" "The message is one field divided by another.";
    Dot "dot" "The message is the dot product of two fields.";
    Sum "sum" "The sum of a node's messages.";
    Mean "mean" "The mean of a node's messages.";
    Max "max" "The largest of a node's messages.";
    Min "min" "The smallest of a node's messages.";
}

/// The description of a built-in function.
///
/// ```
/// # use sinew_scheduler::{BuiltinKind, Field, Message};
/// let message = Message::mul(Field::src("h"), Field::edge("w"), "m");
/// let builtin = message.builtins().next().unwrap();
/// assert_eq!((builtin.kind(), builtin.output()), (BuiltinKind::Mul, "m"));
/// assert_eq!(builtin.inputs(), [Field::src("h"), Field::edge("w")]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Builtin {
    kind: BuiltinKind,
    inputs: Vec<Field>,
    pub(crate) output: Name,
}

impl Builtin {
    pub(crate) fn new(kind: BuiltinKind, inputs: Vec<Field>, output: &str) -> Self {
        Self {
            kind,
            inputs,
            output: output.into(),
        }
    }

    /// What it computes.
    pub fn kind(&self) -> BuiltinKind {
        self.kind
    }

    /// The fields that it reads, in order.
    pub fn inputs(&self) -> &[Field] {
        &self.inputs
    }

    /// The field that it writes.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// One row for each edge, from what `read` gives for the inputs.
    pub(crate) fn message(&self, read: impl Fn(&Field) -> Result<Tensor>) -> Result<Tensor> {
        let (a, b) = match (self.kind, &*self.inputs) {
            (BuiltinKind::Copy, [only]) => return read(only),
            (_, [a, b]) => (read(a)?, read(b)?),
            _ => return self.misplaced("a message"),
        };
        // The first axis is the edge, so NumPy's rule holds for the axes after it.
        let rank = a
            .rank()
            .max(b.rank())
            .max(if self.kind == BuiltinKind::Dot { 2 } else { 1 });
        let widened = |x: Tensor| (x.rank()..rank).try_fold(x, |x, _| x.unsqueeze(1));
        let a = widened(a)?;
        let b = widened(b)?;
        match self.kind {
            BuiltinKind::Add => a + b,
            BuiltinKind::Sub => a - b,
            BuiltinKind::Mul => a * b,
            BuiltinKind::Div => a / b,
            BuiltinKind::Dot => (a * b)?.sum_keepdim(-1),
            _ => self.misplaced("a message"),
        }
    }

    /// One row for each destination of `topology`, from the messages that `read` gives.
    pub(crate) fn reduce(
        &self,
        topology: &Topology,
        read: impl Fn(&str) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let [Field(FieldRepr::Message(name))] = &*self.inputs else {
            return self.misplaced("a reduce");
        };
        match self.kind {
            BuiltinKind::Sum => topology.sum(&read(name)?),
            BuiltinKind::Mean => topology.mean(&read(name)?),
            BuiltinKind::Max => topology.max(&read(name)?),
            BuiltinKind::Min => topology.min(&read(name)?),
            _ => self.misplaced("a reduce"),
        }
    }

    pub(crate) fn misplaced(&self, role: &str) -> Result<Tensor> {
        bail!(
            Input,
            "{:?} of {:?} is not {role} function",
            self.kind,
            self.inputs
        )
    }
}
