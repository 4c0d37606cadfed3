//! A neighbourhood that widens where rows are sparse.

use std::collections::BinaryHeap;

use crate::index::{LeftOut, Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;

/// How much the variance grows at each try, while too few rows are in sight.
const GROWTH: f64 = 8.0;
/// A variance at which the kernel is flat.
const FLAT: f64 = 1e20;

/// All bandwidths widen alike until rows of total mass `neighbours` lie where the log kernel has
/// fallen by at most `fall`.
#[derive(Clone, Copy)]
pub struct Widening {
    pub neighbours: f64,
    pub fall: f64,
}

/// The rows near a point, under the widened kernel.
#[derive(Default)]
pub struct Reach {
    pub near: Neighbourhood,
    /// The factor on each squared bandwidth.
    pub variance: f64,
    /// The place in the tree of the row that set the widening, if there was any.
    edge: Option<usize>,
    /// The nearest rows, by the inverted bits of their kernel, with their places in the tree.
    nearest: BinaryHeap<(u64, usize)>,
}

impl Reach {
    /// Finds the rows near `x` under the widened kernel, as [`Neighbourhood::gather`] does.
    pub fn gather(
        &mut self,
        tree: &Tree,
        kernel: &ProductKernel,
        widening: Widening,
        x: &[f64],
        negligible: f64,
        left_out: Option<LeftOut>,
    ) {
        self.near.gather(tree, kernel, x, negligible, left_out);
        if self.widen(tree, kernel, widening, x, negligible, left_out) {
            self.near.gather(tree, &kernel.widened(self.variance), x, negligible, left_out);
        }
    }

    /// The factor on each squared bandwidth at `x`, found from the nearest rows alone.
    pub fn variance_at(
        &mut self,
        tree: &Tree,
        kernel: &ProductKernel,
        widening: Widening,
        x: &[f64],
    ) -> f64 {
        let negligible = 0.1 * tree.total_mass * (-widening.fall).exp();
        self.near.gather(tree, kernel, x, negligible, None);
        self.widen(tree, kernel, widening, x, negligible, None);
        self.variance
    }

    /// Sets the variance and the edge, given `near` under `kernel`. Says whether `near` is now stale.
    fn widen(
        &mut self,
        tree: &Tree,
        kernel: &ProductKernel,
        Widening { neighbours, fall: allowed }: Widening,
        x: &[f64],
        negligible: f64,
        left_out: Option<LeftOut>,
    ) -> bool {
        (self.variance, self.edge) = (1.0, None);
        if self.mass_within(tree, allowed) >= neighbours {
            return false;
        }
        let edge = loop {
            let (edge, mass) = self.edge_of_nearest(tree, neighbours);
            // Once the kernel is flat, rows that are still unseen are hidden or weigh nothing.
            if mass >= neighbours || self.variance > FLAT {
                break edge;
            }
            self.variance *= GROWTH;
            self.near.gather(tree, &kernel.widened(self.variance), x, negligible, left_out);
        };
        let fall = edge.map_or(0.0, |edge| falls(tree, kernel, x, edge).sum());
        (self.variance, self.edge) = ((fall / allowed).max(1.0), edge.filter(|_| fall > allowed));
        true
    }

    fn mass_within(&self, tree: &Tree, fall: f64) -> f64 {
        let least = (-fall - self.near.log_peak).exp();
        vectorised!(|simd| {
            let mut mass = splat(simd, 0.0);
            for (&vector, kernel) in self.near.vectors.iter().zip(&self.near.kernel) {
                let masses = tree.masses(vector as usize).load(simd);
                mass += only(kernel.load(simd).simd_ge(least), masses);
            }
            mass.reduce_sum()
        })
    }

    /// The place of the farthest of the fewest rows that weigh `wanted`, and their mass.
    fn edge_of_nearest(&mut self, tree: &Tree, wanted: f64) -> (Option<usize>, f64) {
        let (near, nearest) = (&self.near, &mut self.nearest);
        let mass_at = |place: usize| tree.masses(place / LANES).0[place % LANES];
        let (mut mass, mut faintest) = (0.0, 0.0);
        nearest.clear();
        vectorised!(|simd| {
            for (&vector, kernel) in near.vectors.iter().zip(&near.kernel) {
                let mut nearer = kernel.load(simd).simd_gt(faintest).to_bitmask();
                while nearer != 0 {
                    let lane = nearer.trailing_zeros() as usize;
                    nearer &= nearer - 1;
                    let place = vector as usize * LANES + lane;
                    // Positive doubles sort as their bits do, so the faintest row is on top.
                    nearest.push((!kernel.0[lane].to_bits(), place));
                    mass += mass_at(place);
                    while let Some(&(bits, top)) = nearest.peek().filter(|_| mass >= wanted) {
                        faintest = f64::from_bits(!bits);
                        if mass - mass_at(top) < wanted {
                            break;
                        }
                        mass -= mass_at(top);
                        nearest.pop();
                    }
                }
            }
        });
        (nearest.peek().map(|&(_, place)| place), mass)
    }

    /// A statistic's derivatives by each log bandwidth, each discrete column's log penalty and the
    /// log of the allowed fall, given those by each row's log weight.
    pub fn differentiate(
        &self,
        tree: &Tree,
        kernel: &ProductKernel,
        x: &[f64],
        influence: &[Lanes],
        gradient: &mut [f64],
    ) {
        let (d, p) = (kernel.continuous(), kernel.columns());
        let mut plain = vec![0.0; 2 * p - d];
        self.near.differentiate(tree, x, d, influence, &mut plain);
        // First by the log of each column's precision, to which its fall is proportional.
        for (column, slope) in gradient[..p].iter_mut().enumerate() {
            *slope = match column.checked_sub(d) {
                None => -0.5 * plain[column],
                Some(j) => plain[d + 2 * j] * kernel.discrete[j].penalty / self.variance,
            };
        }
        gradient[p] = 0.0;
        if let Some(edge) = self.edge {
            // The widening undoes a change in as far as it moves the row at the edge.
            let (total, whole): (f64, f64) =
                (gradient.iter().sum(), falls(tree, kernel, x, edge).sum());
            for (slope, fall) in gradient.iter_mut().zip(falls(tree, kernel, x, edge)) {
                *slope -= total * fall / whole;
            }
            gradient[p] = total;
        }
        gradient[..d].iter_mut().for_each(|slope| *slope *= -2.0);
    }
}

/// How far the log kernel falls in each column, from `x` to one row.
fn falls(
    tree: &Tree,
    kernel: &ProductKernel,
    x: &[f64],
    place: usize,
) -> impl Iterator<Item = f64> {
    let distances = x.iter().enumerate().map(move |(j, x)| (j, (tree.value(place, j) - x).abs()));
    distances.map(|(column, distance)| kernel.fall(column, distance))
}
