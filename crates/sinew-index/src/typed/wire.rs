//! The stored forms of a typed graph and of a schema. Loading builds them again, with every check.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_storage::Result;
use sinew_storage::internal::ensure;

use super::TypedIndex;
use super::schema::{GraphSchema, Relation};
use crate::index::{End, ends};

#[derive(Serialize, Deserialize)]
#[serde(rename = "TypedIndex")]
struct TypedWire<'a> {
    node_types: Vec<NodesWire<'a>>,
    relations: Vec<EdgesWire<'a>>,
}

#[derive(Serialize, Deserialize)]
struct NodesWire<'a> {
    name: Cow<'a, str>,
    count: usize,
    times: Option<Cow<'a, [i64]>>,
}

#[derive(Serialize, Deserialize)]
struct EdgesWire<'a> {
    relation: RelationWire,
    src: Cow<'a, [u32]>,
    dst: Cow<'a, [u32]>,
    times: Option<Cow<'a, [i64]>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "GraphSchema")]
struct SchemaWire {
    node_types: Vec<String>,
    relations: Vec<RelationWire>,
}

#[derive(Serialize, Deserialize)]
struct RelationWire {
    src_type: String,
    name: String,
    dst_type: String,
}

impl RelationWire {
    fn of(relation: &Relation) -> Self {
        Self {
            src_type: relation.src_type().to_owned(),
            name: relation.name().to_owned(),
            dst_type: relation.dst_type().to_owned(),
        }
    }

    fn relation(&self) -> Relation {
        (&*self.src_type, &*self.name, &*self.dst_type).into()
    }
}

impl TypedWire<'_> {
    fn build(self) -> Result<TypedIndex> {
        let mut graph = TypedIndex::new();
        for nodes in self.node_types {
            graph.add_node_type(&nodes.name, nodes.count)?;
            if let Some(times) = nodes.times {
                graph.set_node_times(&nodes.name, times)?;
            }
        }
        for edges in self.relations {
            let relation = edges.relation.relation();
            let count = edges.src.len();
            let rows = format!("edges of {:?}", relation.key());
            // `add_relation` would repeat a single id against the other list.
            ensure!(
                count == edges.dst.len(),
                Shape,
                "the {rows} have {count} sources and {} destinations",
                edges.dst.len()
            );
            graph.add_relation(relation, edges.src.into_owned(), edges.dst.into_owned())?;
            if let Some(times) = edges.times {
                graph.check_times(&times, count, format_args!("{rows}"))?;
                let position = graph.edges.len() - 1;
                graph.edges[position].times = Some(times.into());
            }
        }
        Ok(graph)
    }
}

impl Serialize for TypedIndex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let node_types = self.schema.node_types().iter().zip(&self.nodes);
        let node_types = node_types.map(|(name, nodes)| NodesWire {
            name: name.into(),
            count: nodes.count,
            times: nodes.times.as_deref().map(Cow::Borrowed),
        });
        let relations = self.schema.relations().iter().zip(&self.edges);
        let relations = relations.map(|(relation, edges)| EdgesWire {
            relation: RelationWire::of(relation),
            src: ends(&edges.index, End::Src).into(),
            dst: ends(&edges.index, End::Dst).into(),
            times: edges.times.as_deref().map(Cow::Borrowed),
        });
        TypedWire {
            node_types: node_types.collect(),
            relations: relations.collect(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TypedIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = TypedWire::deserialize(deserializer)?;
        wire.build().map_err(D::Error::custom)
    }
}

impl Serialize for GraphSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SchemaWire {
            node_types: self.node_types().to_vec(),
            relations: self.relations().iter().map(RelationWire::of).collect(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for GraphSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = SchemaWire::deserialize(deserializer)?;
        let relations = wire.relations.iter().map(RelationWire::relation);
        Self::new(&wire.node_types, relations).map_err(D::Error::custom)
    }
}
