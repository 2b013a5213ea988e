//! The choices and outcomes that have names.

use sinew_options::internal::named;

named! {
    /// What kind of thing is predicted.
    pub enum Task as "task" {
        /// One of several classes.
        Classify = "classify",
        /// A number.
        Regress = "regress",
        /// Whether two nodes have an edge.
        Link = "link",
    }
}

named! {
    /// What each prediction is about.
    pub enum Level as "level" {
        /// A node.
        Node = "node",
        /// A whole graph.
        Graph = "graph",
        /// A pair of nodes.
        Link = "link",
        /// An edge that has a label.
        Edge = "edge",
    }
}

named! {
    /// How widely a training searches among recipes.
    pub enum Effort as "effort" {
        /// One recipe, and no search.
        Quick = "quick",
        /// A few recipes.
        Normal = "normal",
        /// More recipes, each of which trains longer before it is judged.
        Thorough = "thorough",
    }
}

named! {
    /// What normalises the output of each hidden layer.
    pub enum Norm as "norm" {
        /// Nothing.
        None = "none",
        /// Each row is normalised on its own.
        Layer = "layer",
        /// Each column is normalised over the rows of a batch.
        Batch = "batch",
    }
}

named! {
    /// How the nodes of a graph become one row.
    pub enum Pooling as "pooling" {
        /// Their mean.
        Mean = "mean",
        /// The largest value in each column.
        Max = "max",
        /// Their sum, which grows with the graph.
        Sum = "sum",
        /// All three, followed by a hidden layer.
        All = "all",
    }
}

named! {
    /// A measure of predictions.
    pub enum Metric as "metric" {
        /// The share of rows whose class is right.
        Accuracy = "accuracy",
        /// The mean F1 of the classes.
        MacroF1 = "macro_f1" | "f1",
        /// The chance that a row of the second class, or a true link, scores above one of the first.
        RocAuc = "roc_auc" | "auc",
        /// The root of the mean squared error.
        Rmse = "rmse",
        /// The mean absolute error.
        Mae = "mae",
        /// The mean, over the rows of the rarer of two classes, of the precision among all that score at least as high.
        AveragePrecision = "average_precision" | "ap",
        /// The share of the rows that are predicted to be of the rarer class that are so.
        Precision = "precision",
        /// The share of the rarer class's rows that are predicted to be so.
        Recall = "recall",
        /// The probability of the rarer class above which it is predicted.
        Threshold = "threshold",
        /// The share of a user's held-out items that are among the first K recommended, as a mean over users.
        RecallAtK = "recall_at_k",
        /// The same hits, each weighted by `1 / log2(rank + 1)`, over those of the best possible list.
        NdcgAtK = "ndcg_at_k" | "ndcg",
    }
}

impl Level {
    /// Whether the nodes of each graph are pooled into one row.
    pub(crate) fn pools(self) -> bool {
        self == Self::Graph
    }
}

impl Metric {
    /// Those that depend on the threshold of two classes. They are reported, and cannot choose a model.
    pub(crate) const AT_THRESHOLD: [Self; 3] = [Self::Precision, Self::Recall, Self::Threshold];

    /// Those that can choose a model.
    pub(crate) fn choices() -> Vec<Self> {
        let all = Self::ALL.iter().copied();
        all.filter(|it| !Self::AT_THRESHOLD.contains(it)).collect()
    }

    /// False for the errors, RMSE and MAE.
    pub fn higher_is_better(self) -> bool {
        !matches!(self, Self::Rmse | Self::Mae)
    }

    /// The value with the sign that makes higher better.
    pub(crate) fn merit(self, value: f64) -> f64 {
        if self.higher_is_better() {
            value
        } else {
            -value
        }
    }
}

named! {
    /// A part of the split. They are ordered as listed.
    #[derive(PartialOrd, Ord)]
    pub enum Part as "part of a split" {
        /// The rows that are learnt from.
        Train = "train" | "training",
        /// The rows that pick the epoch.
        Valid = "valid" | "val" | "validation" | "dev",
        /// The rows that are scored at the end, and decide nothing.
        Test = "test" | "testing",
    }
}

named! {
    /// A simpler predictor that a model is set beside.
    pub enum Baseline as "baseline" {
        /// The training rows' class shares or mean, for every row.
        Constant = "constant",
        /// The best network on the same nodes with no edges.
        NoEdges = "no_edges",
        /// The class shares or mean among a node's neighbours in the training set.
        NeighbourVote = "neighbour_vote",
        /// The number of neighbours that two nodes share.
        CommonNeighbours = "common_neighbours",
        /// For links, the degrees of the two ends alone; for recommendations, the items that have the most users.
        Popularity = "popularity",
        /// Boosted trees on a row's own columns.
        Trees = "trees",
        /// The same trees, with counts and means over the row's neighbours too.
        TreesWithNeighbours = "trees_with_neighbours",
    }
}

named! {
    /// A sort of thing that a model reads.
    pub enum InputKind as "kind of input" {
        /// A column of the nodes.
        NodeColumn = "node_column",
        /// A column of the edges.
        EdgeColumn = "edge_column",
        /// A column of whole graphs.
        GraphColumn = "graph_column",
        /// The numbers of a node's edges and events.
        Degree = "degree",
        /// The known labels of a node's neighbours.
        NeighbourLabels = "neighbour_labels",
        /// The edges of one type.
        Relation = "relation",
    }
}

named! {
    /// What the edges did for the test score.
    pub enum Verdict as "verdict" {
        /// The model is better than the best baseline that ignores the structure.
        Helped = "helped",
        /// It is worse.
        Hurt = "hurt",
        /// The difference may be the luck of the test rows, or of the seed.
        Unclear = "unclear",
    }
}
