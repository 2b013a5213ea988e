//! Whether the two ends of the edges share one set of ids, or each have their own.
//!
//! It matters only where an id occurs at both ends: user 1 and film 1 are either one node or two. One set is the
//! default. If the names or the numbering speak for two, the user is asked.

use std::cmp::Ordering;

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use crate::column::{ColumnExt, DataColumn, Role};
use crate::draft::Draft;
use crate::names::Name;
use crate::numbers::parse_whole;
use crate::options::GraphOptions;
use crate::profile::sample_rows;
use crate::table::{TableExt, same_name};
use crate::words::excerpt;

/// The node column that holds each node's type.
pub const TYPE_COLUMN: &str = "node_type";

/// Fewer ids than this fill a range by chance.
const MIN_NUMBERED_IDS: usize = 20;
/// Two numberings are told apart if one has at most this share of the other's ids.
const MAX_SIZE_RATIO: f64 = 0.9;
/// If chance predicts this many loops and there is none, loops were left out on purpose. By chance, that has odds of
/// 1 in 150.
const MIN_MISSING_LOOPS: f64 = 5.0;

/// Gives each end its own nodes if the options name two types, and fails if it is unclear whether there are two.
pub fn settle(draft: &mut Draft, options: &GraphOptions) -> Result<()> {
    match options.type_names()?[..] {
        [] => check_one_set(draft, options),
        [source, target] => separate_ends(draft, [source, target]),
        _ => Ok(()),
    }
}

/// Makes the sources one type of node and the targets another. The sources come first.
fn separate_ends(draft: &mut Draft, type_names: [&str; 2]) -> Result<()> {
    let mut old_nodes = Vec::new();
    let mut types = Vec::new();
    for (ends, name) in [&mut draft.src, &mut draft.dst].into_iter().zip(type_names) {
        let mut new_nodes = vec![None; draft.nodes.rows];
        for node in ends {
            let new = &mut new_nodes[*node as usize];
            if new.is_none() {
                *new = Some(crate::limits::next_number(old_nodes.len())?);
                old_nodes.push(*node);
            }
            *node = new.unwrap_or_default();
        }
        types.resize(old_nodes.len(), name);
    }
    draft.nodes = draft.nodes.take(&old_nodes)?;
    draft.nodes.columns.push(type_column(types));
    draft.type_names = type_names.map(String::from).into();
    Ok(())
}

/// The column that gives each node's type.
pub fn type_column<'a>(types: impl IntoIterator<Item = &'a str>) -> DataColumn {
    DataColumn::from_texts(TYPE_COLUMN, types).with_role(Role::NodeType)
}

fn check_one_set(draft: &Draft, options: &GraphOptions) -> Result<()> {
    let end_names = draft.end_names.as_ref();
    // A model that was trained on these very columns has settled the question.
    let is_as_trained =
        end_names
            .zip(options.preferred_ends.as_ref())
            .is_some_and(|(found, preferred)| {
                found.iter().zip(preferred).all(|(a, b)| same_name(a, b))
            });
    let names = end_names.map(|names| names.each_ref().map(|name| Name::new(name)));
    if is_as_trained || names.as_ref().is_some_and(|[a, b]| a.is_same_kind(b)) {
        return Ok(());
    }
    let both = |test: fn(&Name) -> bool| names.as_ref().is_some_and(|names| names.iter().all(test));
    // Only the names of two kinds outweigh a node table that lists both ends, or the file's own word.
    let is_suspect = both(Name::is_kind)
        || (!options.presumes_one_set
            && sampled_maxima(draft)
                .is_some_and(|maxima| has_two_numberings(draft, maxima, both(|name| name.has_id))));
    if !is_suspect {
        return Ok(());
    }
    let [sources, targets] = degrees(draft);
    let Some(shared) = (0..sources.len()).find(|&node| sources[node] > 0 && targets[node] > 0)
    else {
        return Ok(());
    };
    let id = excerpt(&draft.node_ids().cell(shared));
    let [source, target] = end_names.map_or(["source".into(), "target".into()], |names| {
        names.each_ref().map(|name| excerpt(name).replace(',', " "))
    });
    let remedy = |names: String, purpose| Remedy::set("node_types").to(names).purpose(purpose);
    Err(error!(
        Format,
        "the two ends seem to be different kinds of things, but the id {id:?} occurs at both"
    )
    .with_remedy(remedy(
        format!("{source},{target}"),
        "if those are two nodes",
    ))
    .with_remedy(remedy("node".into(), "if they are one")))
}

/// The greatest id at each end in a sample of the edges, if all its ids are whole numbers.
fn sampled_maxima(draft: &Draft) -> Option<[i128; 2]> {
    let ids = draft.node_ids();
    let maximum = |ends: &[u32]| {
        sample_rows(ends.len()).try_fold(0, |max, edge| {
            Some(parse_whole(&ids.cell(ends[edge] as usize))?.max(max))
        })
    };
    Some([maximum(&draft.src)?, maximum(&draft.dst)?])
}

/// Whether each end has numbers of its own. The signs are two names such as `visitor_id` and `listing_id`, or one end
/// that counts from 0 or 1 without gaps, as the rows of a table do, and stops well short of the other.
fn has_two_numberings(
    draft: &Draft,
    [source_max, target_max]: [i128; 2],
    are_named_ids: bool,
) -> bool {
    // Most graphs end here, without a pass over their edges.
    let are_equally_many =
        source_max.min(target_max) as f64 > MAX_SIZE_RATIO * source_max.max(target_max) as f64;
    if are_equally_many && !are_named_ids {
        return false;
    }
    let ids = draft.node_ids();
    let Some(numbers) = (0..ids.num_rows())
        .map(|node| parse_whole(&ids.cell(node)))
        .collect::<Option<Vec<_>>>()
    else {
        return are_named_ids;
    };
    let degrees = degrees(draft);
    let mut extents = degrees.each_ref().map(|degrees| {
        let used = numbers
            .iter()
            .zip(degrees)
            .filter(|&(_, &degree)| degree > 0);
        used.fold((0, 0), |(max, count), (&id, _)| (id.max(max), count + 1))
    });
    extents.sort();
    let [(max, count), (other_max, _)] = extents;
    let is_numbered = count >= MIN_NUMBERED_IDS && count as f64 >= 0.95 * max as f64;
    let stops_short = max as f64 <= MAX_SIZE_RATIO * other_max as f64;

    // Trees, citations and lists with the smaller id first also stop short. They show that both ends share one
    // numbering by always ordering the two ids the same way.
    let edges = || {
        draft
            .src
            .iter()
            .zip(&draft.dst)
            .map(|(&a, &b)| (numbers[a as usize], numbers[b as usize]))
    };
    // If one end has only a few small ids, they are below the others anyway. Such an order counts only if there is no
    // loop.
    let allows_loops = max > other_max / 10;
    let is_all = |order| edges().all(|(a, b)| a.cmp(&b) == order || (a == b && allows_loops));
    let is_ordered =
        count >= MIN_NUMBERED_IDS && (is_all(Ordering::Less) || is_all(Ordering::Greater));
    let pairs: f64 = degrees[0]
        .iter()
        .zip(&degrees[1])
        .map(|(&a, &b)| f64::from(a) * f64::from(b))
        .sum();
    let avoids_loops =
        pairs / draft.src.len() as f64 >= MIN_MISSING_LOOPS && edges().all(|(a, b)| a != b);
    (are_named_ids || (is_numbered && stops_short)) && !is_ordered && !avoids_loops
}

/// How often each node is a source, and how often a target.
fn degrees(draft: &Draft) -> [Vec<u32>; 2] {
    [&draft.src, &draft.dst].map(|ends| {
        let mut degrees = vec![0u32; draft.nodes.rows];
        for &node in ends {
            degrees[node as usize] = degrees[node as usize].saturating_add(1);
        }
        degrees
    })
}
