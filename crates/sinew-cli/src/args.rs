//! The command line. The comments on fields are the text of `--help`.

mod data;
mod declared;
pub mod spelling;
mod tips;
mod values;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};
use sinew::tasks::{DeviceKind, Part, QuestionOptions, TrainOptions};

pub use self::data::{FeatureFlags, LabelFlags, ReadFlags};
pub use self::declared::Flags;
use self::values::{count, count_up_to, not_negative, one_of};

const EXAMPLES: &str = "\
Examples:
  sinew train karate
  sinew train shop
  sinew info edges.csv --nodes users.csv
  sinew train edges.csv --nodes users.csv --label churned --numeric age,spend -o churn.sinew
  sinew predict churn.sinew new_edges.csv --nodes new_users.csv -o scores.csv";

const DATA: &str = "A file, a folder, a database, or a name: karate, shop, cora, citeseer, pubmed, tu:NAME, ogb:NAME";

const DATABASES: &str = "Databases";

/// Train graph neural networks on your own files, see whether the graph helped, and predict
#[derive(Debug, Parser)]
#[command(name = "sinew", bin_name = "sinew", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result, or the failure, as one JSON object
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// Print no progress and no warnings
    #[arg(short, long, global = true, help_heading = "General")]
    pub quiet: bool,
    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    #[arg(value_parser = count_up_to(1024), allow_negative_numbers = true)]
    pub threads: Option<usize>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Describe a data set, a model, an ONNX file, or any other file that Sinew saved
    #[command(after_help = "Example:\n  sinew info edges.csv --nodes users.csv --label churned")]
    Info(Info),
    /// Split, train with early stopping, compare with baselines, and report
    #[command(
        after_help = "Examples:\n  sinew train karate --report karate.html\n  \
        sinew train edges.csv --nodes users.csv --label churned --numeric age,spend -o churn.sinew\n  \
        sinew train edges.csv --task link -o links.sinew\n  \
        sinew train shop/ --entity customers --predict \"count(orders) = 0\" --within 30d -o churn.sinew"
    )]
    #[command(allow_negative_numbers = true)]
    Train(Box<Train>),
    /// Score a model on labelled data
    #[command(
        after_help = "Example:\n  sinew eval churn.sinew may_edges.csv --nodes may_users.csv"
    )]
    Eval(Eval),
    /// Write a prediction for each node, graph or pair of nodes
    #[command(after_help = "Examples:\n  \
        sinew predict churn.sinew new_edges.csv --nodes new_users.csv -o scores.csv\n  \
        sinew predict links.sinew edges.csv --top 5")]
    Predict(Predict),
    /// Write the last hidden layer of each node or graph
    #[command(
        after_help = "Example:\n  sinew embed churn.sinew edges.csv --nodes users.csv -o users.npy"
    )]
    Embed(Embed),
    /// Write a graph in another format
    #[command(
        after_help = "Example:\n  sinew convert edges.csv --nodes users.csv -o users.graphml"
    )]
    Convert(Convert),
    /// Cut data into shares, so that each rank of a job under mpirun holds only its own
    #[command(after_help = "Example:\n  \
        sinew partition edges.csv --nodes users.parquet -o shares\n  \
        mpirun -n 4 sinew train shares --label churned --numeric f1..f256 -o churn.sinew")]
    Partition(Partition),
    /// Run an ONNX model, and compare its outputs if asked
    #[command(
        after_help = "Example:\n  sinew run gcn.onnx inputs.safetensors --expect outputs.safetensors"
    )]
    Run(Run),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(sinew completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct Info {
    /// A data set, as `train` takes it; an .onnx file; or a model or other file that Sinew saved
    pub path: PathBuf,
    #[command(flatten)]
    pub read: ReadFlags,
    #[command(flatten)]
    pub labels: LabelFlags,
    #[command(flatten)]
    pub features: FeatureFlags,
}

#[derive(Debug, Args)]
pub struct Train {
    #[arg(help = DATA)]
    pub data: PathBuf,
    /// Save the model
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Write one self-contained page with curves, baselines and a map of the embeddings
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub labels: LabelFlags,
    #[command(flatten)]
    pub features: FeatureFlags,
    #[command(flatten)]
    pub read: ReadFlags,
    #[command(flatten, next_help_heading = DATABASES)]
    pub question: Flags<QuestionOptions>,
    /// Ready examples of the entity's key, a time and --label: a table, or a folder with train, val and test tables
    #[arg(long, value_name = "PATH", help_heading = DATABASES)]
    pub examples: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Training")]
    pub training: Flags<TrainOptions>,
}

/// A trained model and the data to apply it to.
#[derive(Debug, Args)]
pub struct ModelAndData {
    /// A model that `sinew train -o` saved
    pub model: PathBuf,
    #[arg(help = DATA)]
    pub data: PathBuf,
    /// For a database: a table, or a folder of three, with the entity's key and a time in each row
    #[arg(long, value_name = "PATH")]
    pub examples: Option<PathBuf>,
    #[command(flatten)]
    pub device: DeviceFlag,
    #[command(flatten)]
    pub read: ReadFlags,
}

#[derive(Debug, Args)]
pub struct DeviceFlag {
    /// Where the model runs: cpu, gpu, or software for a driver that imitates a GPU
    #[arg(long = "device", value_name = "DEVICE", default_value = "cpu")]
    #[arg(value_parser = one_of(DeviceKind::ALL, DeviceKind::name))]
    pub kind: DeviceKind,
}

#[derive(Debug, Args)]
pub struct Eval {
    /// Score one part of the split [default: every labelled row]
    #[arg(long, value_parser = one_of(Part::ALL, Part::name))]
    pub part: Option<Part>,
    /// For a recommender: the length of the lists that are scored [default: as in training]
    #[arg(long, value_name = "K", value_parser = count, allow_negative_numbers = true)]
    pub top: Option<usize>,
    #[command(flatten)]
    pub inputs: ModelAndData,
    #[command(flatten)]
    pub labels: LabelFlags,
}

#[derive(Debug, Args)]
pub struct Predict {
    /// A .csv or .tsv file [default: -, standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Predict only the ids in this file, at a cost that follows their neighbourhoods
    #[arg(long, value_name = "FILE", conflicts_with = "pairs")]
    pub only: Option<PathBuf>,
    /// For a link model: score the pairs of nodes in this edge list
    #[arg(long, value_name = "FILE", conflicts_with = "top")]
    pub pairs: Option<PathBuf>,
    /// For a link model: the K likeliest new links of each node, or items of each user
    #[arg(long, value_name = "K", value_parser = count, allow_negative_numbers = true)]
    pub top: Option<usize>,
    /// For a database: see only the rows before this date [default: just after the last event]
    #[arg(long, value_name = "DATE", conflicts_with = "examples")]
    pub at: Option<String>,
    /// Write every cell as it came, even text that a spreadsheet would run as a formula
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub inputs: ModelAndData,
}

#[derive(Debug, Args)]
pub struct Embed {
    /// A .csv, .tsv or .npy file [default: -, standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// For a database: see only the rows before this date [default: just after the last event]
    #[arg(long, value_name = "DATE", conflicts_with = "examples")]
    pub at: Option<String>,
    /// Write every cell as it came, even text that a spreadsheet would run as a formula
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub inputs: ModelAndData,
}

#[derive(Debug, Args)]
pub struct Convert {
    #[arg(help = DATA)]
    pub data: PathBuf,
    /// The extension picks the format: .sinew, .graphml, .npz, or an edge list as .parquet, .csv, .tsv or .txt
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Write every cell as it came, even text that a spreadsheet would run as a formula
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub read: ReadFlags,
}

#[derive(Debug, Args)]
pub struct Partition {
    #[arg(help = DATA)]
    pub data: PathBuf,
    /// A new or empty folder, or one with a partition to replace
    #[arg(short, long, value_name = "FOLDER")]
    pub output: PathBuf,
    /// About how many shares to make, which the ranks take in turn [default: a multiple of 96]
    #[arg(long, value_name = "N", value_parser = count_up_to(99_999), allow_negative_numbers = true)]
    pub shares: Option<usize>,
    #[command(flatten)]
    pub read: ReadFlags,
}

#[derive(Debug, Args)]
pub struct Run {
    /// An .onnx file
    pub model: PathBuf,
    /// A .safetensors or .npz file with a tensor for each input, by name
    pub inputs: PathBuf,
    /// Save the outputs as .safetensors or .npz, or a single one as .npy
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Compare with the outputs in this file, and exit with 3 if they differ
    #[arg(long, value_name = "FILE")]
    pub expect: Option<PathBuf>,
    /// A float matches if it is within ATOL + RTOL * |expected|
    #[arg(long, default_value = "1e-4", requires = "expect", value_parser = not_negative, allow_negative_numbers = true)]
    pub atol: f64,
    /// See --atol
    #[arg(long, default_value = "1e-4", requires = "expect", value_parser = not_negative, allow_negative_numbers = true)]
    pub rtol: f64,
    #[command(flatten)]
    pub device: DeviceFlag,
}

impl Arguments {
    /// Parses the program's arguments. Asking for help is an error too, as in clap.
    pub fn from_command_line(words: &[OsString]) -> Result<Self, clap::Error> {
        let arguments = Self::try_parse_from(words).map_err(|error| tips::add(error, words))?;
        let Some(conflict) = arguments.conflict() else {
            return Ok(arguments);
        };
        let mut program = Self::command();
        program.build();
        let command = program
            .find_subcommand_mut(arguments.command.name())
            .expect("it has just been parsed");
        Err(command.error(ErrorKind::ArgumentConflict, conflict))
    }

    /// What clap's own rules cannot express.
    fn conflict(&self) -> Option<&'static str> {
        match &self.command {
            Command::Predict(Predict { output, .. }) | Command::Embed(Embed { output, .. })
                if self.json && file_for_rows(output).is_none() =>
            {
                Some(
                    "with --json, standard output holds one JSON object; name a file for the rows with -o",
                )
            }
            Command::Info(Info { read, .. })
            | Command::Convert(Convert { read, .. })
            | Command::Partition(Partition { read, .. }) => read.conflict(),
            Command::Train(train) => train.read.conflict(),
            Command::Eval(Eval { inputs, .. })
            | Command::Predict(Predict { inputs, .. })
            | Command::Embed(Embed { inputs, .. }) => inputs.read.conflict(),
            Command::Run(_) | Command::Completions { .. } => None,
        }
    }
}

impl Command {
    /// The device of a command that applies a model.
    pub fn device(&self) -> Option<DeviceKind> {
        match self {
            Self::Eval(Eval { inputs, .. })
            | Self::Predict(Predict { inputs, .. })
            | Self::Embed(Embed { inputs, .. }) => Some(inputs.device.kind),
            Self::Run(run) => Some(run.device.kind),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Info(_) => "info",
            Self::Train(_) => "train",
            Self::Eval(_) => "eval",
            Self::Predict(_) => "predict",
            Self::Embed(_) => "embed",
            Self::Convert(_) => "convert",
            Self::Partition(_) => "partition",
            Self::Run(_) => "run",
            Self::Completions { .. } => "completions",
        }
    }
}

/// The file that `-o` names. `-` is standard output, as no `-o` is.
pub fn file_for_rows(output: &Option<PathBuf>) -> Option<&Path> {
    output.as_deref().filter(|path| path.as_os_str() != "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Arguments::command().debug_assert();
    }
}
