//! GraphML. Nested graphs are flattened, and markup inside data, such as yEd's drawings, is passed over.

pub mod write;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::Draft;

use crate::limits::{KEY_BYTES, LINE_BYTES, NESTING};
use crate::records::{Attributes, Records};
use crate::text::lines::excerpt;

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Node,
    Edge,
    Graph,
}

#[derive(Clone)]
struct Key {
    name: String,
    is_boolean: bool,
    /// Empty if the key holds a program's own markup.
    levels: &'static [Level],
}

/// An element that is open.
enum Open {
    Document,
    Key(Key),
    Default(Key, String),
    /// A graph, whether it is directed, and its row if it is not inside another.
    Graph(Option<bool>, Option<u32>),
    Item(Level, u32),
    Data(Key, Level, u32, String),
    Ignored,
}

struct Document {
    records: Records,
    keys: HashMap<String, Key>,
    open: Vec<Open>,
    has_root: bool,
    /// What the graphs say of their edges, and the edges that are undirected or directed in the end.
    default_directed: Option<bool>,
    undirected: Vec<u32>,
    directed: usize,
}

pub fn read(path: &Path) -> Result<Draft> {
    let mut reader = Reader::from_reader(Metered {
        source: BufReader::new(crate::text::open(path)?),
        line: 1,
        token_bytes: 0,
    });
    reader.config_mut().expand_empty_elements = true;
    let (keys, open, undirected) = Default::default();
    let mut document = Document {
        records: Records::new(path),
        keys,
        open,
        has_root: false,
        default_directed: None,
        undirected,
        directed: 0,
    };
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        reader.get_mut().token_bytes = 0;
        let line = reader.get_ref().line;
        let handled = match reader.read_event_into(&mut buffer) {
            Ok(Event::Eof) => break,
            Ok(event) => document.handle(event, line),
            Err(cause) => Err(xml_error(cause)),
        };
        handled.map_err(|error| error.at_line(line))?;
    }
    ensure!(
        document.has_root,
        Format,
        "this is not GraphML: there is no <graphml> element"
    );
    if !document.open.is_empty() {
        return Err(
            error!(Format, "the file is cut short: it ends inside an element")
                .at_line(reader.get_ref().line),
        );
    }
    ensure!(
        document.records.graphs.rows > 0,
        Format,
        "the file has no <graph> element"
    );

    let Document {
        records,
        default_directed,
        undirected,
        directed,
        ..
    } = document;
    let is_mixed = directed > 0 && !undirected.is_empty();
    let mut draft = records.into_draft(if is_mixed { &undirected } else { &[] })?;
    draft.declared = if directed + undirected.len() > 0 {
        Some(directed > 0)
    } else {
        default_directed
    };
    if is_mixed {
        let path = path.display();
        let count = undirected.len();
        draft.warnings.push(format!(
            "{path}: among directed edges, the undirected ones ({count}) are read in both directions"
        ));
    }
    Ok(draft)
}

impl Document {
    fn handle(&mut self, event: Event, line: u64) -> Result<()> {
        match event {
            Event::Start(element) => {
                ensure!(
                    self.open.len() < NESTING,
                    Limit,
                    "elements are nested more than {NESTING} levels deep"
                );
                let opened = self.begin(&element, line)?;
                self.open.push(opened);
                Ok(())
            }
            Event::End(_) => self.end(),
            Event::Text(text) => self.text(&text.xml10_content()),
            Event::CData(text) => self.text(&text.xml10_content()),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                let unknown = |_| {
                    error!(
                        Format,
                        "{:?} is not one of XML's own entities",
                        excerpt(&reference)
                    )
                };
                self.text(&quick_xml::escape::unescape(&reference).map_err(unknown)?)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, element: &BytesStart, line: u64) -> Result<Open> {
        let tag = element.local_name().into_inner();
        let optional = |name: &str| {
            let found = element.try_get_attribute(name).map_err(xml_error)?;
            found
                .map(|found| {
                    found
                        .normalized_value(XmlVersion::Implicit1_0)
                        .map_err(xml_error)
                })
                .transpose()
        };
        let required =
            |name: &str| optional(name)?.ok_or_else(|| error!(Format, "a <{tag}> has no {name}"));
        Ok(match (self.open.last(), tag) {
            (None, "graphml") => {
                self.has_root = true;
                Open::Document
            }
            (None, _) => bail!(
                Format,
                "this is not GraphML: it starts with <{}>",
                excerpt(tag)
            ),
            (Some(Open::Document), "key") => {
                let id = required("id")?;
                let name = optional("attr.name")?;
                let levels: &[_] = match optional("for")?.as_deref() {
                    _ if name.is_none() && optional("yfiles.type")?.is_some() => &[],
                    Some("node") => &[Level::Node],
                    Some("edge") => &[Level::Edge],
                    Some("graph") => &[Level::Graph],
                    Some("all") | None => &[Level::Node, Level::Edge, Level::Graph],
                    Some(_) => &[],
                };
                let is_boolean = optional("attr.type")?.is_some_and(|kind| kind == "boolean");
                let key = Key {
                    name: name.unwrap_or(id.clone()).into(),
                    is_boolean,
                    levels,
                };
                // Every value of the key is filed under its name.
                ensure!(
                    key.name.len() <= KEY_BYTES,
                    Limit,
                    "a key's name is longer than {KEY_BYTES} bytes"
                );
                if let [level] = levels {
                    self.attributes(*level).column(&key.name)?;
                }
                self.keys.insert(id.into(), key.clone());
                Open::Key(key)
            }
            (Some(Open::Key(key)), "default") => Open::Default(key.clone(), String::new()),
            (Some(parent @ (Open::Document | Open::Item(..))), "graph") => {
                let directed = match optional("edgedefault")?
                    .map(|text| text.to_lowercase())
                    .as_deref()
                {
                    Some(text @ ("directed" | "undirected")) => Some(text == "directed"),
                    Some(text) => {
                        bail!(
                            Format,
                            "edgedefault is directed or undirected, not {:?}",
                            excerpt(text)
                        )
                    }
                    None => None,
                };
                let is_outermost = matches!(parent, Open::Document);
                self.default_directed = self.default_directed.or(directed);
                let id = optional("id")?;
                Open::Graph(
                    directed,
                    is_outermost
                        .then(|| self.records.begin_graph(id.as_deref(), line))
                        .transpose()?,
                )
            }
            (Some(Open::Graph(..)), "node") => {
                Open::Item(Level::Node, self.records.add_node(&required("id")?, line)?)
            }
            (Some(&Open::Graph(default, _)), "edge") => {
                let row =
                    self.records
                        .add_edge(&required("source")?, &required("target")?, line)?;
                match optional("directed")?
                    .map(|text| boolean(&text))
                    .transpose()?
                    .or(default)
                {
                    Some(true) => self.directed += 1,
                    Some(false) => self.undirected.push(row),
                    None => {}
                }
                Open::Item(Level::Edge, row)
            }
            (Some(Open::Graph(..)), "hyperedge") => {
                bail!(Unsupported, "hyperedges are not supported")
            }
            (Some(parent), "data") => {
                let (level, row) = match *parent {
                    Open::Item(level, row) => (level, row),
                    Open::Graph(_, Some(row)) => (Level::Graph, row),
                    _ => return Ok(Open::Ignored),
                };
                let id = required("key")?;
                match self.keys.get(&*id) {
                    Some(key) if key.levels.is_empty() => Open::Ignored,
                    Some(key) => Open::Data(key.clone(), level, row, String::new()),
                    None => bail!(Format, "no <key> before this has the id {:?}", excerpt(&id)),
                }
            }
            _ => Open::Ignored,
        })
    }

    fn text(&mut self, piece: &str) -> Result<()> {
        if let Some(Open::Data(.., text) | Open::Default(_, text)) = self.open.last_mut() {
            text.push_str(piece);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        match self.open.pop() {
            Some(Open::Graph(_, Some(_))) => self.records.end_graph(),
            Some(Open::Data(key, level, row, text)) => {
                self.attributes(level)
                    .set(row, &key.name, key.cell(&text)?, key.is_boolean)
            }
            Some(Open::Default(key, text)) => key.levels.iter().try_for_each(|&level| {
                self.attributes(level).column(&key.name)?.default = key.cell(&text)?.to_owned();
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    fn attributes(&mut self, level: Level) -> &mut Attributes {
        match level {
            Level::Node => &mut self.records.nodes,
            Level::Edge => &mut self.records.edges,
            Level::Graph => &mut self.records.graphs,
        }
    }
}

impl Key {
    fn cell<'a>(&self, text: &'a str) -> Result<&'a str> {
        match text.trim() {
            text if !self.is_boolean || text.is_empty() => Ok(text),
            text => Ok(
                if boolean(text).map_err(|error| error.context(&self.name))? {
                    "true"
                } else {
                    "false"
                },
            ),
        }
    }
}

fn boolean(text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => bail!(Format, "{:?} is not a boolean", excerpt(text)),
    }
}

fn xml_error(cause: impl Into<quick_xml::Error>) -> Error {
    match cause.into() {
        quick_xml::Error::Io(cause) => {
            match cause
                .get_ref()
                .and_then(|inner| inner.downcast_ref::<Error>())
            {
                Some(ours) => ours.clone(),
                None => error!(Io, "{cause}"),
            }
        }
        quick_xml::Error::Encoding(_) => crate::text::not_utf8(),
        cause => error!(Format, "this is not well-formed XML: {cause}"),
    }
}

/// Counts the lines that the parser has passed, and stops it inside an overlong token.
struct Metered {
    source: BufReader<Box<dyn Read>>,
    line: u64,
    token_bytes: usize,
}

impl BufRead for Metered {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.token_bytes > LINE_BYTES {
            return Err(io::Error::other(error!(
                Limit,
                "a tag or a text is longer than {} MiB",
                LINE_BYTES >> 20
            )));
        }
        self.source.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.line += self
            .source
            .buffer()
            .iter()
            .take(count)
            .filter(|&&byte| byte == b'\n')
            .count() as u64;
        self.token_bytes += count;
        self.source.consume(count);
    }
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
