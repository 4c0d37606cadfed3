//! The leave-out driver: T(x, y; the rows near x that are not hidden from it), at many points.
//!
//! A row is hidden from a point if one of their keys is close. Times hide a gap in a series (Chu
//! and Marron, 1991), group numbers hide whole groups, and the response hides its ties. A point's
//! result does not depend on the number of threads. Points with the same x share their weights, so
//! it can depend on the other points, though only within the accuracy that was asked for.

use super::one_pass::OnePass;
use super::statistic::{Output, Point, Statistic};
use crate::Result;
use crate::index::{Exclusion, LeftOut, Neighbourhood, Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::response::kernel::WeightedRows;
use crate::runtime::pool::{TASK_COST, Workers};
use crate::weights::{Accuracy, Method, Weighting, Weights, Widening};

/// A task has at least this many points.
const MIN_TASK_POINTS: usize = 16;
/// Stands for infinity in a point, so that its product with a decay of zero is zero.
const MAX_COORDINATE: f64 = 1e300;
/// How closely a tilt is solved for.
const TILT_PRECISION: f64 = 1e-12;

/// Rows that are ready to be weighed under any bandwidths.
pub struct LeaveOut {
    pub tree: Tree,
    predictors: usize,
    /// Each key of the rows, in the tree's order.
    keys: Vec<Vec<Lanes>>,
}

/// Points other than the rows themselves.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub count: usize,
    /// For each point, its predictors and then any responses. NaN gives NaN.
    pub values: &'a [f64],
    /// The same keys as the rows have, if any is used to hide rows.
    pub keys: &'a [&'a [f64]],
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub kernel: &'a ProductKernel,
    /// The gradient is right for Nadaraya-Watson's weights alone.
    pub method: Method,
    pub widening: Option<Widening>,
    /// The weight that may be passed over, as a share of the heaviest row's.
    pub negligible: f64,
    /// The number of each key that hides rows, and the radius within which it does.
    pub hidden: &'a [(usize, f64)],
    pub wanted: Wanted,
}

/// How much of [`Estimates`] must be filled in. Each includes those before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// `values` alone, which may then take the one-pass route.
    Values,
    /// Also `log_nearest`.
    Nearest,
    /// Also `gradients`.
    Gradients,
}

/// The results, in the order in which the points were given.
pub struct Estimates {
    /// For each point, the value and then the statistic's further results.
    pub values: Vec<f64>,
    /// The log kernel of the nearest row that each point could see.
    pub log_nearest: Vec<f64>,
    /// For each point, the value's derivatives: by each log bandwidth, by each discrete column's
    /// penalty and decay, by the widening's log exponent, and by the statistic's parameters.
    pub gradients: Vec<f64>,
}

impl LeaveOut {
    /// `kernel` is on the predictors. It only arranges the rows, so it may be rough.
    pub fn new(
        rows: &Rows,
        keys: &[&[f64]],
        kernel: &ProductKernel,
        workers: &Workers,
    ) -> Result<Self> {
        let tree = Tree::build(rows, kernel, workers)?;
        let predictors = kernel.columns();
        let keys = keys.iter().map(|key| tree.arranged(key)).collect();
        Ok(Self { tree, predictors, keys })
    }

    /// The statistic at each of `points`, or else at each row.
    pub fn evaluate<T: Statistic>(
        &self,
        statistic: &T,
        points: Option<Points>,
        options: Options,
        workers: &Workers,
    ) -> Result<Estimates> {
        let job = Job { rows: self, statistic, points, options };
        let sizes = job.sizes();
        let size = self.tree.order.len();
        crate::require_room(16 * points.map_or(size, |points| points.count) * sizes.width())?;
        let order = points.map(|points| points.order(self.predictors));
        let order = order.as_ref().unwrap_or(&self.tree.order);

        let mut records = vec![0.0; order.len() * sizes.width()];
        let per_task = MIN_TASK_POINTS.max(TASK_COST / size);
        let tasks = records.chunks_mut(per_task * sizes.width()).enumerate();
        workers.run(size * order.len(), tasks, Buffers::default, |buffers, (task, records)| {
            let mut exclusions = Vec::new();
            for (position, record) in (task * per_task..).zip(records.chunks_mut(sizes.width())) {
                let number = order[position] as usize;
                job.read(position, number, &mut buffers.point, &mut exclusions);
                let alone = job.is_alone(order, position);
                job.evaluate(number, alone, &exclusions, buffers, sizes.split(record))?;
            }
            Ok(())
        })?;
        Ok(sizes.unpack(&mut records, order))
    }
}

impl Points<'_> {
    fn at(&self, number: usize) -> &[f64] {
        let width = self.values.len() / self.count;
        &self.values[number * width..][..width]
    }

    /// An order in which points with equal predictors are neighbours, and so share their weights.
    fn order(&self, predictors: usize) -> Vec<u32> {
        let width = self.values.len() / self.count.max(1);
        let bits = |&point: &u32| {
            self.values[point as usize * width..][..predictors].iter().map(|x| x.to_bits())
        };
        let mut order: Vec<u32> = (0..self.count as u32).collect();
        order.sort_unstable_by(|a, b| bits(a).cmp(bits(b)));
        order
    }
}

/// One call of the driver.
struct Job<'a, T> {
    rows: &'a LeaveOut,
    statistic: &'a T,
    points: Option<Points<'a>>,
    options: Options<'a>,
}

/// What one thread reuses from point to point.
#[derive(Default)]
struct Buffers<Scratch> {
    point: Vec<f64>,
    found: Vec<u32>,
    usual: SharedWeights,
    /// For a statistic that asks for more rows. The usual weights then still serve the next point.
    refined: SharedWeights,
    influence: Vec<Lanes>,
    scratch: Scratch,
}

impl<'a, T: Statistic> Job<'a, T> {
    fn sizes(&self) -> RecordSizes {
        let Options { kernel, wanted, .. } = self.options;
        let if_wanted = |count: usize| if wanted == Wanted::Gradients { count } else { 0 };
        RecordSizes {
            values: 1 + self.statistic.extras(),
            by_weights: if_wanted(kernel.columns() + kernel.discrete.len() + 1),
            by_statistic: if_wanted(self.statistic.parameters()),
        }
    }

    /// Fetches the point with this `number`, which is at `position` in the order of work.
    fn read(
        &self,
        position: usize,
        number: usize,
        point: &mut Vec<f64>,
        exclusions: &mut Vec<Exclusion<'a>>,
    ) {
        let LeaveOut { tree, keys, .. } = self.rows;
        let (vector, lane) = (position / LANES, position % LANES);
        point.clear();
        match self.points {
            None => point.extend(tree.rows(vector).iter().map(|column| column.0[lane])),
            Some(points) => {
                let finite = |value: &f64| value.clamp(-MAX_COORDINATE, MAX_COORDINATE);
                point.extend(points.at(number).iter().map(finite));
            }
        }
        exclusions.clear();
        exclusions.extend(self.options.hidden.iter().map(|&(key, radius)| {
            let centre = match self.points {
                None => keys[key][vector].0[lane],
                Some(points) => points.keys[key][number],
            };
            Exclusion { keys: &keys[key], centre, radius }
        }));
    }

    /// Whether the point at `position` may take the one-pass route: it needs only a value, under
    /// Nadaraya-Watson's weights, and no other point has its x.
    fn is_alone(&self, order: &[u32], position: usize) -> bool {
        let Options { method, widening, hidden, wanted, .. } = self.options;
        let is_plain = method == Method::NadarayaWatson && widening.is_none() && hidden.is_empty();
        let Some(points) = self.points.filter(|_| is_plain && wanted == Wanted::Values) else {
            return false;
        };
        let x = |&number: &u32| &points.at(number as usize)[..self.rows.predictors];
        let around = &order[position.saturating_sub(1)..order.len().min(position + 2)];
        around.windows(2).all(|pair| x(&pair[0]) != x(&pair[1]))
    }

    fn evaluate(
        &self,
        number: usize,
        alone: bool,
        left_out: LeftOut,
        buffers: &mut Buffers<T::Scratch>,
        record: Record,
    ) -> Result<()> {
        let Self { rows, statistic, options, .. } = *self;
        let Buffers { point, found, usual, refined, influence, scratch } = buffers;
        if point.iter().any(|value| value.is_nan()) {
            record.values.fill(f64::NAN);
            return Ok(());
        }
        let (x, y) = point.split_at(rows.predictors);
        let point = Point { number, x, y };
        if alone {
            let Options { kernel, negligible, .. } = options;
            let pass = OnePass { tree: &rows.tree, kernel, negligible, found };
            if let Some(value) = statistic.in_one_pass(pass, point) {
                record.values[0] = value;
                return Ok(());
            }
        }
        usual.compute(rows, options, x, options.negligible, left_out)?;
        if usual.near().total == 0.0 {
            record.values[0] = statistic.without_rows(point);
            *record.log_nearest = f64::NEG_INFINITY;
            return Ok(());
        }
        let differentiate = options.wanted == Wanted::Gradients;
        let mut apply = |near: &Neighbourhood| {
            influence.resize(near.vectors.len(), Lanes::ZERO);
            let weighted = WeightedRows { tree: &rows.tree, near, first_response: x.len() };
            let output = Output {
                values: record.values,
                differentiate,
                influence,
                gradient: record.by_statistic,
            };
            statistic.evaluate(weighted, point, scratch, output);
            record.values[0]
        };
        let mut weights = usual;
        if let Some(negligible) = statistic.refinement(apply(weights.near()), weights.near()) {
            refined.compute(rows, options, x, negligible, left_out)?;
            weights = refined;
            apply(weights.near());
        }
        *record.log_nearest = weights.near().log_peak;
        if differentiate {
            weights.weights.differentiate(&rows.tree, influence, record.by_weights);
        }
        Ok(())
    }
}

/// The weights at one x, which serve the next point too if it has the same x.
#[derive(Default)]
struct SharedWeights {
    /// The x and the negligible share that they were last computed for, with nothing hidden.
    cached_for: Option<(Vec<f64>, f64)>,
    x: Vec<f64>,
    weights: Weights,
}

impl SharedWeights {
    fn near(&self) -> &Neighbourhood {
        &self.weights.near
    }

    fn compute(
        &mut self,
        rows: &LeaveOut,
        options: Options,
        x: &[f64],
        negligible: f64,
        left_out: LeftOut,
    ) -> Result<()> {
        if left_out.is_empty() {
            let (last_x, last_negligible) = self.cached_for.get_or_insert((Vec::new(), f64::NAN));
            if last_x == x && *last_negligible == negligible {
                return Ok(());
            }
            x.clone_into(last_x);
            *last_negligible = negligible;
        }
        let tree = &rows.tree;
        let Options { kernel, method, widening, .. } = options;
        let has_responses = tree.ranges.len() > rows.predictors;
        if has_responses {
            kernel.approach(&tree.ranges, x, &mut self.x);
        } else {
            // A plain density needs the size of the weights, and not just their ratios.
            x.clone_into(&mut self.x);
        }
        let weighting = Weighting { kernel, method, tilted: kernel.continuous(), widening };
        let accuracy = Accuracy { negligible, precision: TILT_PRECISION };
        self.weights.compute(tree, weighting, &self.x, accuracy, left_out)
    }
}

/// The sizes of the parts of one point's record. Tasks write records in the order of work.
#[derive(Clone, Copy)]
struct RecordSizes {
    values: usize,
    by_weights: usize,
    by_statistic: usize,
}

struct Record<'a> {
    log_nearest: &'a mut f64,
    values: &'a mut [f64],
    by_weights: &'a mut [f64],
    by_statistic: &'a mut [f64],
}

impl RecordSizes {
    fn width(self) -> usize {
        1 + self.values + self.by_weights + self.by_statistic
    }

    fn split(self, record: &mut [f64]) -> Record<'_> {
        let (log_nearest, rest) = record.split_first_mut().expect("a record");
        let (values, gradient) = rest.split_at_mut(self.values);
        let (by_weights, by_statistic) = gradient.split_at_mut(self.by_weights);
        Record { log_nearest, values, by_weights, by_statistic }
    }

    /// `order` has the number of the point that each record belongs to.
    fn unpack(self, records: &mut [f64], order: &[u32]) -> Estimates {
        let parameters = self.by_weights + self.by_statistic;
        let mut estimates = Estimates {
            values: vec![0.0; order.len() * self.values],
            log_nearest: vec![0.0; order.len()],
            gradients: vec![0.0; order.len() * parameters],
        };
        for (record, &number) in records.chunks_mut(self.width()).zip(order) {
            let (record, number) = (self.split(record), number as usize);
            estimates.log_nearest[number] = *record.log_nearest;
            estimates.values[number * self.values..][..self.values].copy_from_slice(record.values);
            let gradient = &mut estimates.gradients[number * parameters..][..parameters];
            gradient[..self.by_weights].copy_from_slice(record.by_weights);
            gradient[self.by_weights..].copy_from_slice(record.by_statistic);
        }
        estimates
    }
}
