//! GraphML. Nested graphs are flattened, and markup inside data, such as yEd's drawings, is passed over.

pub mod write;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, ErrorKind, Result};
use sinew_table::internal::Draft;

use crate::limits::{MAX_KEY_BYTES, MAX_LINE_BYTES, MAX_NESTING};
use crate::records::{Attributes, Records};
use crate::text::lines::excerpt;
use crate::{files, reading, text};

/// Room for `<?xml .. ?>` with all three of its attributes.
const MAX_DECLARATION_BYTES: u64 = 256;

/// What a key describes.
#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Node,
    Edge,
    Graph,
}

const ALL_DOMAINS: &[Domain] = &[Domain::Node, Domain::Edge, Domain::Graph];

/// A `<key>`, which declares an attribute.
#[derive(Clone)]
struct KeyDeclaration {
    name: String,
    is_boolean: bool,
    /// Empty if the key holds a program's own markup.
    domains: &'static [Domain],
}

/// An element whose end tag has not come yet.
enum OpenElement {
    Root,
    Key(KeyDeclaration),
    /// A key's `<default>`, with its text so far.
    Default(KeyDeclaration, String),
    Graph {
        is_directed: Option<bool>,
        /// Its row in the table of graphs. A nested graph has none.
        row: Option<u32>,
    },
    /// A node or an edge, and its row.
    Item(Domain, u32),
    /// The `<data>` of a row, with its text so far.
    Data(KeyDeclaration, Domain, u32, String),
    Ignored,
}

struct GraphMlReader {
    records: Records,
    keys: HashMap<String, KeyDeclaration>,
    /// The keys that were used without being declared, and so are named by their ids.
    undeclared_keys: HashSet<String>,
    open: Vec<OpenElement>,
    has_root: bool,
    /// The first `edgedefault`, which gives the direction of a file without edges.
    default_directed: Option<bool>,
    undirected_edges: Vec<u32>,
    num_directed_edges: usize,
}

pub fn read(path: &Path) -> Result<Draft> {
    let mut xml = Reader::from_reader(LineCountingReader {
        source: BufReader::new(open(path)?),
        line: 1,
        token_bytes: 0,
    });
    xml.config_mut().expand_empty_elements = true;
    let mut reader = GraphMlReader {
        records: Records::new(path),
        keys: HashMap::new(),
        undeclared_keys: HashSet::new(),
        open: Vec::new(),
        has_root: false,
        default_directed: None,
        undirected_edges: Vec::new(),
        num_directed_edges: 0,
    };
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        xml.get_mut().token_bytes = 0;
        let line = xml.get_ref().line;
        let handled = match xml.read_event_into(&mut buffer) {
            Ok(Event::Eof) => return reader.finish(path, line),
            Ok(event) => reader.handle(event, line),
            Err(cause) => Err(xml_error(cause)),
        };
        handled.map_err(|error| error.at_line(line))?;
    }
}

/// The file as UTF-8, from the encoding that the user names or else that its XML declaration does.
fn open(path: &Path) -> Result<Box<dyn Read>> {
    let mut bytes = files::open_bytes(path)?;
    let mut start = Vec::new();
    bytes
        .by_ref()
        .take(MAX_DECLARATION_BYTES)
        .read_to_end(&mut start)?;
    let declared = match Reader::from_reader(&start[..]).read_event() {
        Ok(Event::Decl(declaration)) => declaration
            .encoding()
            .transpose()
            .map_err(xml_error)?
            .map(Cow::into_owned),
        _ => None,
    };
    let encoding = match (reading::encoding(), declared) {
        (Some(named), _) => Some(named),
        // A declaration that reads as ASCII is not in UTF-16, whatever it says; .NET writes such files.
        (None, Some(label)) => Some(reading::find_encoding(&label)?.output_encoding()),
        (None, None) => None,
    };
    Ok(text::decode(
        Box::new(io::Cursor::new(start).chain(bytes)),
        encoding,
    ))
}

impl GraphMlReader {
    fn handle(&mut self, event: Event, line: u64) -> Result<()> {
        match event {
            Event::Start(element) => {
                ensure!(
                    self.open.len() < MAX_NESTING,
                    Limit,
                    "elements are nested more than {MAX_NESTING} levels deep"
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
                let unknown = |cause| {
                    error!(
                        Format,
                        "{:?} is not one of XML's own entities",
                        excerpt(&reference)
                    )
                    .with_source(cause)
                };
                self.text(&quick_xml::escape::unescape(&reference).map_err(unknown)?)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, element: &BytesStart, line: u64) -> Result<OpenElement> {
        let tag = element.local_name().into_inner();
        match (self.open.last(), tag) {
            (None, "graphml") => {
                self.has_root = true;
                Ok(OpenElement::Root)
            }
            (None, _) => bail!(
                Format,
                "this is not GraphML: it starts with <{}>",
                excerpt(tag)
            ),
            // Neo4j and others declare keys inside the graph.
            (Some(OpenElement::Root | OpenElement::Graph { .. }), "key") => self.begin_key(element),
            (Some(OpenElement::Key(key)), "default") => {
                Ok(OpenElement::Default(key.clone(), String::new()))
            }
            (Some(OpenElement::Root), "graph") => {
                let id = optional(element, "id")?;
                let row = self.records.begin_graph(id.as_deref(), line)?;
                self.begin_graph(element, Some(row))
            }
            (Some(OpenElement::Item(..)), "graph") => self.begin_graph(element, None),
            (Some(OpenElement::Graph { .. }), "node") => {
                let row = self.records.add_node(&required(element, "id")?, line)?;
                Ok(OpenElement::Item(Domain::Node, row))
            }
            (Some(&OpenElement::Graph { is_directed, .. }), "edge") => {
                self.begin_edge(element, is_directed, line)
            }
            (Some(OpenElement::Graph { .. }), "hyperedge") => {
                bail!(Unsupported, "hyperedges are not supported")
            }
            (Some(&OpenElement::Item(domain, row)), "data") => {
                self.begin_data(element, domain, row)
            }
            (Some(&OpenElement::Graph { row: Some(row), .. }), "data") => {
                self.begin_data(element, Domain::Graph, row)
            }
            _ => Ok(OpenElement::Ignored),
        }
    }

    fn begin_key(&mut self, element: &BytesStart) -> Result<OpenElement> {
        let id = required(element, "id")?;
        ensure!(
            !self.undeclared_keys.contains(&*id),
            Format,
            "the key {:?} is declared after it is used",
            excerpt(&id)
        );
        let name = optional(element, "attr.name")?;
        let is_drawing = name.is_none() && optional(element, "yfiles.type")?.is_some();
        let domains: &[_] = match optional(element, "for")?.as_deref() {
            _ if is_drawing => &[],
            Some("node") => &[Domain::Node],
            Some("edge") => &[Domain::Edge],
            Some("graph") => &[Domain::Graph],
            Some("all") | None => ALL_DOMAINS,
            Some(_) => &[],
        };
        let key = KeyDeclaration {
            name: checked_key_name(name.as_deref().unwrap_or(&id))?,
            is_boolean: optional(element, "attr.type")?.is_some_and(|kind| kind == "boolean"),
            domains,
        };
        // This keeps the columns in the order of their keys, even those that no row fills.
        if let [domain] = domains {
            self.attributes(*domain).column(&key.name)?;
        }
        self.keys.insert(id.into(), key.clone());
        Ok(OpenElement::Key(key))
    }

    fn begin_graph(&mut self, element: &BytesStart, row: Option<u32>) -> Result<OpenElement> {
        let is_directed = match optional(element, "edgedefault")? {
            Some(text) if text.eq_ignore_ascii_case("directed") => Some(true),
            Some(text) if text.eq_ignore_ascii_case("undirected") => Some(false),
            Some(text) => bail!(
                Format,
                "edgedefault is directed or undirected, not {:?}",
                excerpt(&text)
            ),
            None => None,
        };
        self.default_directed = self.default_directed.or(is_directed);
        Ok(OpenElement::Graph { is_directed, row })
    }

    fn begin_edge(
        &mut self,
        element: &BytesStart,
        default_directed: Option<bool>,
        line: u64,
    ) -> Result<OpenElement> {
        let source = required(element, "source")?;
        let target = required(element, "target")?;
        let row = self.records.add_edge(&source, &target, line)?;
        let is_directed = optional(element, "directed")?.map(|text| boolean(&text));
        match is_directed.transpose()?.or(default_directed) {
            Some(true) => self.num_directed_edges += 1,
            Some(false) => self.undirected_edges.push(row),
            None => {}
        }
        Ok(OpenElement::Item(Domain::Edge, row))
    }

    fn begin_data(
        &mut self,
        element: &BytesStart,
        domain: Domain,
        row: u32,
    ) -> Result<OpenElement> {
        let id = required(element, "key")?;
        match self.keys.get(&*id) {
            Some(key) if key.domains.is_empty() => Ok(OpenElement::Ignored),
            Some(key) => Ok(OpenElement::Data(key.clone(), domain, row, String::new())),
            // Neo4j's export leaves the declarations out.
            None => {
                let key = KeyDeclaration {
                    name: checked_key_name(&id)?,
                    is_boolean: false,
                    domains: ALL_DOMAINS,
                };
                self.undeclared_keys.insert(id.into());
                Ok(OpenElement::Data(key, domain, row, String::new()))
            }
        }
    }

    fn text(&mut self, piece: &str) -> Result<()> {
        if let Some(OpenElement::Data(.., text) | OpenElement::Default(_, text)) =
            self.open.last_mut()
        {
            text.push_str(piece);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        match self.open.pop() {
            Some(OpenElement::Graph { row: Some(_), .. }) => self.records.end_graph(),
            Some(OpenElement::Data(key, domain, row, text)) => {
                self.attributes(domain)
                    .set(row, &key.name, key.cell(&text)?, key.is_boolean)
            }
            Some(OpenElement::Default(key, text)) => key.domains.iter().try_for_each(|&domain| {
                self.attributes(domain).column(&key.name)?.default = key.cell(&text)?.to_owned();
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    fn finish(self, path: &Path, last_line: u64) -> Result<Draft> {
        ensure!(
            self.has_root,
            Format,
            "this is not GraphML: there is no <graphml> element"
        );
        if !self.open.is_empty() {
            let error = error!(Format, "the file is cut short: it ends inside an element");
            return Err(error.at_line(last_line));
        }
        ensure!(
            self.records.graphs.rows > 0,
            Format,
            "the file has no <graph> element"
        );
        if self.num_directed_edges == 0 {
            let mut draft = self.records.into_draft(&[])?;
            draft.declared = if self.undirected_edges.is_empty() {
                self.default_directed
            } else {
                Some(false)
            };
            return Ok(draft);
        }
        let mut draft = self.records.into_draft(&self.undirected_edges)?;
        draft.declared = Some(true);
        if let count @ 1.. = self.undirected_edges.len() {
            draft.warnings.push(format!(
                "{}: among directed edges, the undirected ones ({count}) are read in both directions",
                path.display()
            ));
        }
        Ok(draft)
    }

    fn attributes(&mut self, domain: Domain) -> &mut Attributes {
        match domain {
            Domain::Node => &mut self.records.nodes,
            Domain::Edge => &mut self.records.edges,
            Domain::Graph => &mut self.records.graphs,
        }
    }
}

impl KeyDeclaration {
    /// The text of a value as a cell, with booleans in one spelling.
    fn cell<'a>(&self, text: &'a str) -> Result<&'a str> {
        let text = text.trim();
        if !self.is_boolean || text.is_empty() {
            return Ok(text);
        }
        let value = boolean(text).map_err(|error| error.context(&self.name))?;
        Ok(if value { "true" } else { "false" })
    }
}

/// The name is hashed again for every value, so a long one would make a small file slow.
fn checked_key_name(name: &str) -> Result<String> {
    ensure!(
        name.len() <= MAX_KEY_BYTES,
        Limit,
        "a key's name is longer than {MAX_KEY_BYTES} bytes"
    );
    Ok(name.to_owned())
}

fn optional<'a>(element: &'a BytesStart, name: &str) -> Result<Option<Cow<'a, str>>> {
    let Some(attribute) = element.try_get_attribute(name).map_err(xml_error)? else {
        return Ok(None);
    };
    let value = attribute.normalized_value(XmlVersion::Implicit1_0);
    value.map(Some).map_err(xml_error)
}

fn required<'a>(element: &'a BytesStart, name: &str) -> Result<Cow<'a, str>> {
    let tag = element.local_name().into_inner();
    optional(element, name)?.ok_or_else(|| error!(Format, "a <{tag}> has no {name}"))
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
                None => Error::caused_by(ErrorKind::Io, cause),
            }
        }
        quick_xml::Error::Encoding(_) => crate::text::not_utf8(),
        cause => error!(Format, "this is not well-formed XML: {cause}").with_source(cause),
    }
}

/// Counts the lines that the parser has passed, and stops it inside an overlong token.
struct LineCountingReader {
    source: BufReader<Box<dyn Read>>,
    line: u64,
    token_bytes: usize,
}

impl BufRead for LineCountingReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.token_bytes > MAX_LINE_BYTES {
            return Err(io::Error::other(error!(
                Limit,
                "a tag or a text is longer than {} MiB",
                MAX_LINE_BYTES >> 20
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

impl Read for LineCountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
