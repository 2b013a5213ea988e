//! The trained model, as users hold it.

mod stored;
mod training;

use std::sync::Arc;

use sinew_collective::Ranks;
use sinew_collective::internal::check_same;
use sinew_formats::internal::GraphDataExt;
use sinew_formats::{GraphData, ReadOptions};
use sinew_io::{load_from, save_to};
use sinew_nn::Module;
use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_table::internal::{DatabaseExt, Digest};
use sinew_table::{DataColumn, Database, DatabaseSchema, Question};
use sinew_tensor::Device;

pub use self::training::{train, train_on_database};
use crate::database::{DatabaseModel, Query};
use crate::device::device_of;
use crate::names::{Level, Part, Task};
use crate::options::Settings;
use crate::prepare::{Feature, Roles, Target};
use crate::report::Evaluation;
use crate::trained::{Embeddings, GraphModel, Links, Predictions};

/// A trained network with all that it needs to read new data: column roles, scaling, vocabularies, classes and
/// direction. It finds columns by name, and works on graphs that it has never seen.
///
/// It is `Send + Sync`, and is saved and loaded like any other value. A file from one release loads in all later ones.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_io::{load, save};
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Model, Roles, TrainOptions, train};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("club.sinew");
/// # let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (model, _) = train(&club, &Roles::new(), &TrainOptions::new().epochs(5), |_| Continue(()))?;
/// save(&path, &model)?;
///
/// let model: Model = load(&path)?;
/// assert_eq!(model.predict(&club)?.num_rows(), 34);
/// assert_eq!(model.embed(&club)?.values().sizes()?, [34, 64]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model(Trained);

/// What a model was trained on.
#[derive(Clone, Debug)]
enum Trained {
    Graph(Box<GraphModel>),
    Database(Box<DatabaseModel>),
}

impl Model {
    fn of_graph(model: GraphModel) -> Self {
        Self(Trained::Graph(model.into()))
    }

    fn of_database(model: DatabaseModel) -> Self {
        Self(Trained::Database(model.into()))
    }

    fn graph(&self) -> Result<&GraphModel> {
        match &self.0 {
            Trained::Graph(model) => Ok(model),
            Trained::Database(_) => bail!(
                Input,
                "this model was trained on a database, and reads no graph"
            ),
        }
    }

    fn shared_graph(&self, data: &GraphData) -> Result<&GraphModel> {
        self.check_is_on_all(data.ranks())?;
        self.graph()
    }

    /// Only the first rank writes a model, so another machine may well have a stale copy.
    fn check_is_on_all(&self, ranks: &Ranks) -> Result<()> {
        if ranks.size() == 1 {
            return Ok(());
        }
        let mut bytes = Vec::new();
        save_to(&mut bytes, self)?;
        let mut digest = Digest::default();
        bytes.iter().for_each(|&byte| digest.add(byte.into()));
        check_same(ranks, "models", digest.finish())
    }

    fn target(&self) -> &Target {
        match &self.0 {
            Trained::Graph(model) => &model.target,
            Trained::Database(model) => &model.target,
        }
    }

    /// What it answers, if it was [trained on a database](crate::train_on_database).
    pub fn question(&self) -> Option<&Question> {
        match &self.0 {
            Trained::Graph(_) => None,
            Trained::Database(model) => Some(model.question()),
        }
    }

    /// Applies it to a database with the tables that it was trained on. Read that with its
    /// [`read_options`](Self::read_options), or build it with its [`schema`](Self::schema).
    ///
    /// # Errors
    /// If it was trained on a graph, the entity's table is missing, or the schema leaves something open.
    pub fn query(&self, database: &Database) -> Result<Query<'_>> {
        self.check_is_on_all(database.ranks())?;
        match &self.0 {
            Trained::Graph(_) => bail!(
                Input,
                "this model was trained on a graph, and reads no database"
            ),
            Trained::Database(model) => Query::new(model, database),
        }
    }

    /// The keys and times of the database that it was trained on, with nothing left to guess.
    pub fn schema(&self) -> Option<&DatabaseSchema> {
        match &self.0 {
            Trained::Graph(_) => None,
            Trained::Database(model) => Some(model.schema()),
        }
    }

    /// The options that it was trained with.
    pub fn settings(&self) -> &Settings {
        match &self.0 {
            Trained::Graph(model) => &model.settings,
            Trained::Database(model) => &model.settings,
        }
    }

    /// The task.
    pub fn task(&self) -> Task {
        self.settings().task
    }

    /// What each prediction is about.
    pub fn level(&self) -> Level {
        self.settings().level
    }

    /// Whether it predicts links between two types of node, by ranking the items for each user.
    pub fn recommends(&self) -> bool {
        matches!(self.target(), Target::Items)
    }

    /// The same recommender, scored on lists of `k` items.
    ///
    /// # Errors
    /// If it does not recommend, or `k` is 0.
    pub fn with_top(mut self, k: usize) -> Result<Self> {
        match &mut self.0 {
            Trained::Graph(model) => model.settings.top = Some(k),
            Trained::Database(model) => model.settings.top = Some(k),
        }
        self.settings().check(self.target())?;
        Ok(self)
    }

    /// The name of the column of times, if it was trained with one.
    pub fn time(&self) -> Option<&str> {
        self.graph().ok()?.time()
    }

    /// The name of the column that it predicts, or of the first of several; `None` for links.
    pub fn label(&self) -> Option<&str> {
        match &self.0 {
            Trained::Graph(model) => model.label(),
            Trained::Database(model) => Some(model.label()).filter(|_| !self.recommends()),
        }
    }

    /// The name and the classes of each column that it predicts. A number has no classes.
    pub fn labels(&self) -> Vec<(&str, &[String])> {
        match self.target().several() {
            [] => Vec::from_iter(self.label().zip(Some(self.classes()))),
            several => several
                .iter()
                .map(|(name, target)| (&**name, target.classes()))
                .collect(),
        }
    }

    /// The classes as they were written: in numeric order if they are numbers, else in that of their bytes. Several
    /// [labels](Self::labels) each have their own.
    pub fn classes(&self) -> &[String] {
        self.target().classes()
    }

    /// Of two classes, the one that fewer training rows had. Precision, recall and the threshold concern it.
    /// A model of the first release does not know it.
    pub fn rarer_class(&self) -> Option<&str> {
        Some(&self.classes()[self.target().decision()?.rarer()])
    }

    /// The probability of the [rarer class](Self::rarer_class) above which it is predicted. If under a quarter of the
    /// training rows had that class, it gave the best F1 on validation, and otherwise it is 0.5.
    pub fn threshold(&self) -> Option<f64> {
        Some(self.target().decision()?.threshold())
    }

    /// The columns that it reads. If none is of nodes, it reads their degrees. Those of a database are named `table.column`.
    pub fn features(&self) -> Vec<Feature> {
        match &self.0 {
            Trained::Graph(model) => model.features(),
            Trained::Database(model) => model.features(),
        }
    }

    /// Whether it reads directed graphs.
    pub fn is_directed(&self) -> bool {
        self.graph().is_ok_and(GraphModel::is_directed)
    }

    /// The name of the column of edge weights, if it reads one.
    pub fn weight(&self) -> Option<&str> {
        self.graph().ok()?.weight()
    }

    /// Where its network runs: on the device that it was trained on, or on the CPU once it has been loaded.
    pub fn device(&self) -> Device {
        match &self.0 {
            Trained::Graph(model) => device_of(&*model.network),
            Trained::Database(model) => device_of(&*model.network),
        }
    }

    /// This model with its network on `device`. Data is still read, and results are still given, on the CPU.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.clone());
        }
        // Clones share their network, and one that is loaded does not.
        let mut bytes = Vec::new();
        save_to(&mut bytes, self)?;
        let mut copy: Self = load_from(&bytes[..])?;
        let moved = match &mut copy.0 {
            Trained::Graph(model) => {
                Arc::get_mut(&mut model.network).map(|it| it.to_device(device))
            }
            Trained::Database(model) => {
                Arc::get_mut(&mut model.network).map(|it| it.to_device(device))
            }
        };
        moved.expect("the network has just been built")?;
        Ok(copy)
    }

    /// How many numbers it learnt.
    pub fn num_parameters(&self) -> usize {
        match &self.0 {
            Trained::Graph(model) => model.num_parameters(),
            Trained::Database(model) => model.num_parameters(),
        }
    }

    /// Options that read new data as the training data was read: the direction, the weights, the types, what is no
    /// label, the column of SMILES, and the columns of ids wherever they now stand. For a database, they hold its schema.
    pub fn read_options(&self) -> ReadOptions {
        match &self.0 {
            Trained::Graph(model) => model.read_options(),
            Trained::Database(model) => ReadOptions::new().prefer_schema(model.schema().clone()),
        }
    }

    /// A prediction for each node, edge or graph, in their order. Of two types of node, one that had no label in training
    /// is left out.
    ///
    /// A model that reads the labels of neighbours uses those that `data` holds. None reaches its own row.
    ///
    /// # Errors
    /// If the model predicts links, a column is missing or holds a bad cell, or the graph's direction differs.
    pub fn predict(&self, data: &GraphData) -> Result<Predictions> {
        let model = self.shared_graph(data)?;
        model.predict(&*model.fetch(data, &Roles::new())?)
    }

    /// The last hidden layer of each node or graph. For links, the vectors whose dot products give the scores.
    ///
    /// # Errors
    /// If a column is missing or holds a bad cell, or the graph's direction differs.
    pub fn embed(&self, data: &GraphData) -> Result<Embeddings> {
        let model = self.shared_graph(data)?;
        model.embed(&*model.fetch(data, &Roles::new())?)
    }

    /// Runs the network once over all edges of `data`, after which pairs of nodes are cheap to score.
    ///
    /// # Errors
    /// If the model does not predict links, and as [`embed`](Self::embed).
    pub fn links(&self, data: &GraphData) -> Result<Links> {
        let model = self.shared_graph(data)?;
        model.links(&*model.fetch(data, &Roles::new())?)
    }

    /// The id of each node or graph of `data`, whichever it predicts.
    pub fn ids<'a>(&self, data: &'a GraphData) -> &'a DataColumn {
        self.graph()
            .map_or(data.node_ids(), |model| model.ids(data))
    }

    /// As [`predict`](Self::predict), for the rows with these `ids`, in their order and each once.
    ///
    /// The columns are encoded for all rows, but the network runs only on what can reach those that are listed.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if an id is not that of a row that it predicts.
    pub fn predict_only(&self, data: &GraphData, ids: &DataColumn) -> Result<Predictions> {
        let model = self.shared_graph(data)?;
        model.predict_only(&*model.fetch(data, &Roles::new())?, ids)
    }

    /// Scores the model on the labelled rows of `data`, or on one part of them.
    ///
    /// Of `roles`, a label and a split replace the model's. Without a split column, a part is the rows that were in it
    /// in training, found by their ids. Links are always split, and `None` is the test part: the edges that were held
    /// out, or new ones in a graph that the model has not seen.
    ///
    /// # Errors
    /// If no row has a label that the model knows, and as [`embed`](Self::embed). A model of the first release holds
    /// no ids, so it needs a split column for a part, and its own training graph for links.
    pub fn evaluate(
        &self,
        data: &GraphData,
        roles: &Roles,
        part: Option<Part>,
    ) -> Result<Evaluation> {
        let model = self.shared_graph(data)?;
        model.evaluate(&*model.fetch(data, roles)?, roles, part)
    }
}
