//! An entity's earlier labels, as far as their windows have closed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_table::internal::{Events, NO_ROW};
use sinew_table::{Database, Question};

use super::grouped::GroupedRows;
use crate::prepare::Target;

/// Means are taken over this many of the latest labels.
const HORIZONS: [usize; 4] = [1, 2, 4, 12];
const MAX_LABELS: usize = HORIZONS[3];
/// Of more classes, the first this many are told apart.
const MAX_CLASSES: usize = 16;

/// The rows that a question counts, by their entity.
pub struct Windows<'a> {
    pub events: Events,
    by_entity: GroupedRows<'a>,
    /// Without the premature rows, if there are any.
    timely: Option<GroupedRows<'a>>,
    pub span: i64,
}

impl<'a> Windows<'a> {
    /// `None` unless the question is about a window of the future.
    pub fn new(database: &'a Database, question: &Question) -> Result<Option<Self>> {
        let Some((events, span)) = question.events(database)?.zip(question.within()) else {
            return Ok(None);
        };
        let entities = database.table(question.entity())?.num_rows();
        let times = database.tables()[events.table].times();
        let timely = (!events.premature.is_empty()).then(|| {
            let mut owners = events.entities.clone();
            events
                .premature
                .iter()
                .for_each(|&row| owners[row as usize] = NO_ROW);
            GroupedRows::new(&owners, entities, times)
        });
        Ok(Some(Self {
            timely,
            by_entity: GroupedRows::new(&events.entities, entities, times),
            events,
            span,
        }))
    }

    /// The rows that may be inputs: each was counted already in the database as it was at its time.
    pub fn past(&self) -> &GroupedRows<'a> {
        self.timely.as_ref().unwrap_or(&self.by_entity)
    }

    /// The rows of the window that starts at `time`.
    pub fn starting(&self, entity: u32, time: i64) -> &[u32] {
        let rows = self
            .by_entity
            .before(entity, time.saturating_add(self.span));
        self.by_entity.since(rows, time)
    }
}

/// A given example's label, which a model keeps, since no database holds it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ClosedLabel {
    /// The digest of its entity's id.
    pub entity: u64,
    pub known_at: i64,
    pub truth: f64,
}

pub enum History<'a> {
    None,
    /// The question is put to the windows that end at an example's time, one span before, and so on.
    Asked(&'a Windows<'a>),
    /// For each entity that has any, its labels in the order of time.
    Given(HashMap<u32, Vec<ClosedLabel>>),
}

impl<'a> History<'a> {
    /// `labels` are those of ready examples, and `keys` has the digest of each entity's id.
    pub fn new(windows: Option<&'a Windows<'a>>, labels: &[ClosedLabel], keys: &[u64]) -> Self {
        match windows {
            Some(windows) if windows.events.is_settled => Self::Asked(windows),
            None if !labels.is_empty() => Self::given(labels, keys),
            _ => Self::None,
        }
    }

    /// A label that is listed twice counts once.
    fn given(labels: &[ClosedLabel], keys: &[u64]) -> Self {
        let rows: HashMap<u64, u32> = keys.iter().copied().zip(0..).collect();
        let mut by_entity: HashMap<u32, Vec<ClosedLabel>> = HashMap::new();
        for &label in labels {
            if let Some(&row) = rows.get(&label.entity) {
                by_entity.entry(row).or_default().push(label);
            }
        }
        for labels in by_entity.values_mut() {
            labels.sort_by_key(|label| label.known_at);
            labels.dedup_by_key(|label| label.known_at);
        }
        Self::Given(by_entity)
    }

    /// The latest labels that are known at `time`, the latest first.
    fn latest(&self, entity: u32, time: i64) -> Vec<f64> {
        match self {
            Self::None => Vec::new(),
            Self::Asked(windows) => {
                let mut earlier = windows.past().before(entity, time);
                let mut start = time;
                let mut labels = Vec::new();
                for _ in 0..MAX_LABELS {
                    // Before its first row, an entity has no examples.
                    if earlier.is_empty() {
                        break;
                    }
                    start = start.saturating_sub(windows.span);
                    let rows = windows.past().since(earlier, start);
                    labels.extend(windows.events.label(rows));
                    earlier = &earlier[..earlier.len() - rows.len()];
                }
                labels
            }
            Self::Given(by_entity) => {
                let all = by_entity.get(&entity).map_or(&[][..], Vec::as_slice);
                let known = &all[..all.partition_point(|label| label.known_at <= time)];
                known
                    .iter()
                    .rev()
                    .take(MAX_LABELS)
                    .map(|it| it.truth)
                    .collect()
            }
        }
    }

    /// How many features earlier labels become.
    pub fn width(target: &Target) -> usize {
        1 + HORIZONS.len() * target.classes().len().clamp(1, MAX_CLASSES)
    }

    /// Gives how many labels are known, and their means over each horizon. Of classes, those are their shares.
    pub fn visit(
        &self,
        target: &Target,
        entity: u32,
        time: i64,
        mut visit: impl FnMut(usize, f32),
    ) {
        let labels = self.latest(entity, time);
        visit(0, (labels.len() as f32).ln_1p());
        for (position, &horizon) in HORIZONS.iter().enumerate() {
            let latest = &labels[..horizon.min(labels.len())];
            let share = 1.0 / latest.len() as f32;
            for &truth in latest {
                let (class, value) = match target {
                    Target::Number(scale) => (0, scale.apply(truth)),
                    _ => (truth as usize, 1.0),
                };
                if class < target.classes().len().clamp(1, MAX_CLASSES) {
                    visit(1 + class * HORIZONS.len() + position, value * share);
                }
            }
        }
    }
}
