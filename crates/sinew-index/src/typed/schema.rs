//! The names of a typed graph's node types and relations.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Result};

/// What the name of a reverse relation starts with, as in PyG.
const REVERSE_PREFIX: &str = "rev_";

/// A kind of edge: its source type, its name and its destination type. Make one from a tuple of the three.
#[derive(Clone, PartialEq, Eq, Hash)]
#[doc(alias = "EdgeType", alias = "canonical_etype")]
pub struct Relation {
    src_type: String,
    name: String,
    dst_type: String,
    key: String,
}

impl Relation {
    /// The type of the nodes that send.
    pub fn src_type(&self) -> &str {
        &self.src_type
    }

    /// The name, which relations between other types may share.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the nodes that receive.
    pub fn dst_type(&self) -> &str {
        &self.dst_type
    }

    /// All three names, as `author:writes:paper`. It is unique in a graph.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn reversed(&self) -> Self {
        let name = format!("{REVERSE_PREFIX}{}", self.name);
        (self.dst_type(), name.as_str(), self.src_type()).into()
    }

    pub(super) fn is_reversed_by(&self, other: &Self) -> bool {
        other.name.strip_prefix(REVERSE_PREFIX) == Some(self.name())
            && other.src_type == self.dst_type
            && other.dst_type == self.src_type
    }

    /// Adds this relation to the context of `error`.
    #[doc(hidden)]
    pub fn add_context(&self, error: Error) -> Error {
        error.context(format_args!("relation {:?}", self.key))
    }
}

impl From<(&str, &str, &str)> for Relation {
    fn from((src_type, name, dst_type): (&str, &str, &str)) -> Self {
        Self {
            src_type: src_type.to_owned(),
            name: name.to_owned(),
            dst_type: dst_type.to_owned(),
            key: format!("{src_type}:{name}:{dst_type}"),
        }
    }
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)
    }
}

impl fmt::Debug for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Relation({:?})", self.key)
    }
}

/// The node types and relations of a typed graph, in the order in which they were added. Cloning is O(1).
#[derive(Clone, Default, PartialEq, Eq)]
#[doc(alias = "metadata")]
pub struct GraphSchema(Arc<SchemaData>);

#[derive(Clone, Default, PartialEq, Eq)]
struct SchemaData {
    node_types: Vec<String>,
    relations: Vec<Relation>,
    /// For each relation, the positions of its source type and its destination type.
    ends: Vec<[usize; 2]>,
    type_positions: BTreeMap<String, usize>,
    /// By [`Relation::key`].
    relation_positions: BTreeMap<String, usize>,
}

impl GraphSchema {
    /// A schema without a graph, such as to build a model from.
    ///
    /// # Errors
    /// If a name is empty or repeated, or a relation has an unknown type.
    pub fn new(
        node_types: impl IntoIterator<Item: AsRef<str>>,
        relations: impl IntoIterator<Item: Into<Relation>>,
    ) -> Result<Self> {
        let mut schema = Self::default();
        for name in node_types {
            schema.add_node_type(name.as_ref())?;
        }
        for relation in relations {
            schema.add_relation(relation.into())?;
        }
        Ok(schema)
    }

    /// The names of the node types.
    pub fn node_types(&self) -> &[String] {
        &self.0.node_types
    }

    /// The relations.
    pub fn relations(&self) -> &[Relation] {
        &self.0.relations
    }

    /// The relation with this [key](Relation::key), or else the only one of this [name](Relation::name).
    ///
    /// # Errors
    /// If there is none, or several have the name.
    pub fn relation(&self, name: &str) -> Result<&Relation> {
        Ok(&self.relations()[self.relation_position(name)?])
    }

    /// The relations whose edges end at nodes of this type.
    pub fn relations_to(&self, node_type: &str) -> Result<Vec<&Relation>> {
        self.type_position(node_type)?;
        let all = self.relations().iter();
        Ok(all.filter(|own| own.dst_type == node_type).collect())
    }

    /// Where a type is among [`node_types`](Self::node_types).
    pub fn type_position(&self, name: &str) -> Result<usize> {
        if let Some(&position) = self.0.type_positions.get(name) {
            return Ok(position);
        }
        let types = quoted_list(self.node_types().iter().map(String::as_str));
        let is_relation = |own: &Relation| own.name == name || own.key == name;
        ensure!(
            !self.relations().iter().any(is_relation),
            NotFound,
            "{name:?} is a relation, not a node type; the node types are {types}"
        );
        bail!(
            NotFound,
            "there is no node type {name:?}; the node types are {types}"
        )
    }

    /// Where [`relation`](Self::relation) is among [`relations`](Self::relations).
    pub fn relation_position(&self, name: &str) -> Result<usize> {
        if let Some(&position) = self.0.relation_positions.get(name) {
            return Ok(position);
        }
        let relations = self.relations();
        let named: Vec<usize> = (0..relations.len())
            .filter(|&position| relations[position].name == name)
            .collect();
        let all = || quoted_list(relations.iter().map(Relation::key));
        match named[..] {
            [only] => Ok(only),
            [] if self.0.type_positions.contains_key(name) => Err(error!(
                NotFound,
                "{name:?} is a node type, not a relation; the relations are {}",
                all()
            )),
            [] => Err(error!(
                NotFound,
                "there is no relation {name:?}; the relations are {}",
                all()
            )),
            _ => Err(error!(
                Input,
                "several relations are named {name:?}; give one of {}",
                quoted_list(named.iter().map(|&position| relations[position].key()))
            )),
        }
    }

    /// For each relation, the positions of its source type and its destination type.
    pub(crate) fn ends(&self) -> &[[usize; 2]] {
        &self.0.ends
    }

    pub(super) fn add_node_type(&mut self, name: &str) -> Result<()> {
        ensure!(!name.is_empty(), Input, "a node type needs a name");
        ensure!(
            !self.0.type_positions.contains_key(name),
            Input,
            "there is a node type {name:?} already"
        );
        let data = Arc::make_mut(&mut self.0);
        let position = data.node_types.len();
        data.type_positions.insert(name.to_owned(), position);
        data.node_types.push(name.to_owned());
        Ok(())
    }

    pub(super) fn add_relation(&mut self, relation: Relation) -> Result<()> {
        let key = relation.key();
        let position_of = |name| {
            self.type_position(name)
                .map_err(|e| relation.add_context(e))
        };
        let ends = [
            position_of(relation.src_type())?,
            position_of(relation.dst_type())?,
        ];
        ensure!(
            !relation.name.is_empty(),
            Input,
            "the relation {key:?} needs a name"
        );
        ensure!(
            !self.0.relation_positions.contains_key(key),
            Input,
            "there is a relation {key:?} already"
        );
        let data = Arc::make_mut(&mut self.0);
        let position = data.relations.len();
        data.relation_positions.insert(key.to_owned(), position);
        data.relations.push(relation);
        data.ends.push(ends);
        Ok(())
    }

    pub(super) fn without_relations(&self) -> Self {
        Self(Arc::new(SchemaData {
            node_types: self.0.node_types.clone(),
            type_positions: self.0.type_positions.clone(),
            ..SchemaData::default()
        }))
    }
}

impl fmt::Debug for GraphSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphSchema")
            .field("node_types", &self.node_types())
            .field("relations", &self.relations())
            .finish()
    }
}

/// The first few names, for an error.
pub(super) fn quoted_list<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MAX_SHOWN: usize = 12;
    let count = names.len();
    let shown = Vec::from_iter(names.take(MAX_SHOWN).map(|name| format!("{name:?}"))).join(", ");
    match count {
        0 => "none".to_owned(),
        1..=MAX_SHOWN => shown,
        _ => format!("{shown} and {} more", count - MAX_SHOWN),
    }
}
