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
    }
}

impl Metric {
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
    /// A part of the split.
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
        /// The same network, trained on the same nodes with no edges.
        NoEdges = "no_edges",
        /// The class shares or mean among a node's neighbours in the training set.
        NeighbourVote = "neighbour_vote",
        /// The number of neighbours that two nodes share.
        CommonNeighbours = "common_neighbours",
    }
}

named! {
    /// What the edges did for the test score.
    pub enum Verdict as "verdict" {
        /// The model is better than the same network without edges.
        Helped = "helped",
        /// It is worse.
        Hurt = "hurt",
        /// The test set cannot tell them apart.
        Unclear = "unclear",
    }
}
