//! Rows in k-d order, eight to a vector, under an eight-way tree of bounding boxes.
//!
//! The boxes are in data units, so one tree serves every bandwidth.

use fearless_simd::{mask32x8, mask64x8, u32x8};

use super::Rows;
use crate::Result;
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// Pieces of this many rows are ordered by one thread.
const PIECE: usize = 1 << 15;

/// An upper bound on some score of the rows in each of eight boxes.
pub trait Bound {
    /// `boxes` has the low and the high ends of each column.
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S>;
}

struct Level {
    boxes: Vec<[Lanes; 2]>,
    count: usize,
}

pub struct Tree {
    width: usize,
    data: Vec<Lanes>,
    masses: Option<Vec<Lanes>>,
    /// From the root down to the level with one box for each vector.
    levels: Vec<Level>,
    /// The number that the row at each place had in the input.
    pub order: Vec<u32>,
    pub total_mass: f64,
    /// This many vectors at the front each hold the nodes of a cell, which stand or fall together.
    pub cells: usize,
}

impl Tree {
    pub fn build(rows: &Rows, kernel: &ProductKernel, workers: &Workers) -> Result<Self> {
        // For the tree, and then for the rows near a point.
        crate::require_room(rows.count() * (20 * rows.columns.len() + 64))?;
        Ok(Self::in_order(rows, Self::order(rows, kernel, workers)?))
    }

    /// An order in which each aligned run of 2ᵏ rows is compact under `kernel`.
    pub fn order(rows: &Rows, kernel: &ProductKernel, workers: &Workers) -> Result<Vec<u32>> {
        let columns = &rows.columns[..kernel.columns()];
        let mut keyed: Vec<(f64, u32)> = (0..rows.count() as u32).map(|row| (0.0, row)).collect();
        let mut pieces = vec![&mut keyed[..]];
        while !(pieces.is_empty() || columns.is_empty()) {
            let halves = workers.map(
                rows.count(),
                pieces.into_iter(),
                || (),
                |(), piece| {
                    Ok(if piece.len() > PIECE {
                        Some(halve(piece, columns, kernel))
                    } else {
                        arrange(piece, columns, kernel);
                        None
                    })
                },
            )?;
            pieces = halves.into_iter().flatten().flatten().collect();
        }
        Ok(keyed.iter().map(|&(_, row)| row).collect())
    }

    pub fn in_order(rows: &Rows, order: Vec<u32>) -> Self {
        let width = rows.columns.len();
        let mut tree = Self {
            width,
            data: Vec::with_capacity(width * order.len().div_ceil(LANES)),
            masses: None,
            levels: Vec::new(),
            total_mass: (rows.masses.as_ref()).map_or(order.len() as f64, |m| m.iter().sum()),
            order,
            cells: 0,
        };
        for places in tree.order.chunks(LANES) {
            (tree.data).extend(rows.columns.iter().map(|column| gather(column, places)));
        }
        tree.masses = rows.masses.as_deref().map(|masses| tree.arranged(masses));
        let mut level = Level::over(tree.vectors(), width, |index| [&tree.data[index]; 2]);
        while level.count > LANES {
            let above = level.count.div_ceil(LANES);
            let parent = Level::over(above, width, |index| level.boxes[index].each_ref());
            tree.levels.push(std::mem::replace(&mut level, parent));
        }
        tree.levels.push(level);
        tree.levels.reverse();
        tree
    }

    /// One value for each input row, in the tree's order.
    pub fn arranged(&self, values: &[f64]) -> Vec<Lanes> {
        self.order.chunks(LANES).map(|places| gather(values, places)).collect()
    }

    pub fn vectors(&self) -> usize {
        self.order.len().div_ceil(LANES)
    }

    #[inline(always)]
    pub fn table(&self) -> Table<'_> {
        let (masses, mass_mask) =
            self.masses.as_ref().map_or((&[Lanes::ONE][..], 0), |all| (all, !0));
        let (whole, rest) = (self.order.len() / LANES, self.order.len() % LANES);
        Table {
            data: &self.data,
            width: self.width,
            masses,
            mass_mask,
            whole,
            last_rows: (1 << rest) - 1,
        }
    }

    #[inline(always)]
    pub fn rows(&self, vector: usize) -> &[Lanes] {
        self.table().rows(vector)
    }

    #[inline(always)]
    pub fn masses(&self, vector: usize) -> &Lanes {
        self.table().masses(vector)
    }

    pub fn value(&self, place: usize, column: usize) -> f64 {
        self.rows(place / LANES)[column].0[place % LANES]
    }

    /// A vector that scores well, found by following the best box down.
    #[inline(always)]
    pub fn promising<S: Simd>(&self, simd: S, bound: &impl Bound) -> usize {
        let mut node = 0;
        for level in &self.levels {
            let scores = bound.at(simd, &level.boxes[node * self.width..][..self.width]);
            let best = scores.simd_eq(scores.reduce_max()).to_bitmask();
            node = node * LANES + best.trailing_zeros() as usize % LANES;
        }
        node
    }

    /// Sets `found` to the vectors whose bound reaches `cut`, ascending.
    #[inline(always)]
    pub fn search<S: Simd>(&self, simd: S, bound: &impl Bound, cut: f64, found: &mut Vec<u32>) {
        found.clear();
        found.push(0);
        for level in &self.levels {
            let parents = found.len();
            // Room for all children lets each parent write eight, and keep those that it wants.
            found.resize(parents * (1 + LANES), 0);
            let (parents_found, children_found) = found.split_at_mut(parents);
            let mut count = 0;
            for &parent in &*parents_found {
                let parent = parent as usize;
                let scores = bound.at(simd, &level.boxes[parent * self.width..][..self.width]);
                let first = (parent * LANES) as u32;
                let children = (level.count as u32 - first).min(LANES as u32);
                let hits = scores.simd_ge(cut).to_bitmask() & ((1 << children) - 1);
                let numbers = u32x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]) + first;
                (numbers.compress(mask32x8::from_bitmask(simd, hits)))
                    .store_slice(&mut children_found[count..][..LANES]);
                count += hits.count_ones() as usize;
            }
            found.truncate(parents + count);
            found.drain(..parents);
        }
    }
}

/// A tree's rows. A loop can keep a copy of this in registers.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    data: &'a [Lanes],
    width: usize,
    masses: &'a [Lanes],
    /// Zero where one vector of masses serves all.
    mass_mask: usize,
    /// The vectors that are full, and a bit for each row of the next.
    whole: usize,
    last_rows: u64,
}

impl<'a> Table<'a> {
    /// Every column of eight rows.
    #[inline(always)]
    pub fn rows(self, vector: usize) -> &'a [Lanes] {
        &self.data[vector * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn masses(self, vector: usize) -> &'a Lanes {
        &self.masses[vector & self.mass_mask]
    }

    /// `scores`, with -∞ for the copies of the last row that fill the last vector.
    #[inline(always)]
    pub fn without_padding<S: Simd>(self, vector: usize, scores: Vector<S>) -> Vector<S> {
        if vector < self.whole {
            return scores;
        }
        mask64x8::from_bitmask(scores.simd, self.last_rows)
            .select(scores, splat(scores.simd, f64::NEG_INFINITY))
    }
}

impl Level {
    /// Boxes around `count` children, given the low and the high ends of each child's columns.
    fn over<'a>(count: usize, width: usize, ends: impl Fn(usize) -> [&'a Lanes; 2]) -> Self {
        let mut boxes = vec![[Lanes::ZERO; 2]; count.div_ceil(LANES) * width];
        vectorised!(|simd| {
            for (group, boxes) in boxes.chunks_mut(width).enumerate() {
                for (column, [lows, highs]) in boxes.iter_mut().enumerate() {
                    for lane in 0..LANES {
                        let child = (group * LANES + lane).min(count - 1);
                        let [low, high] = ends(child * width + column);
                        lows.0[lane] = low.load(simd).reduce_min();
                        highs.0[lane] = high.load(simd).reduce_max();
                    }
                }
            }
        });
        Self { boxes, count }
    }
}

fn gather(values: &[f64], places: &[u32]) -> Lanes {
    let last = places.len() - 1;
    Lanes(std::array::from_fn(|lane| values[places[lane.min(last)] as usize]))
}

type Piece = [(f64, u32)];

fn arrange(piece: &mut Piece, columns: &[Vec<f64>], kernel: &ProductKernel) {
    if let [column] = columns {
        key_by(piece, column);
        piece.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    } else if piece.len() > LANES {
        for half in halve(piece, columns, kernel) {
            arrange(half, columns, kernel);
        }
    }
}

/// Splits along the column over which the kernel falls most, as judged from a few rows.
fn halve<'a>(
    piece: &'a mut Piece,
    columns: &[Vec<f64>],
    kernel: &ProductKernel,
) -> [&'a mut Piece; 2] {
    let fall = |column: usize| {
        let probes = piece.iter().step_by(piece.len().div_ceil(32));
        let (low, high) = probes.fold((f64::MAX, f64::MIN), |(low, high), &(_, row)| {
            let value = columns[column][row as usize];
            (low.min(value), high.max(value))
        });
        (kernel.fall(column, high - low), column)
    };
    let widest = (0..columns.len()).map(fall).max_by(|a, b| a.0.total_cmp(&b.0));
    key_by(piece, &columns[widest.expect("a column").1]);
    let middle = piece.len().next_power_of_two() / 2;
    piece.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
    piece.split_at_mut(middle).into()
}

fn key_by(piece: &mut Piece, column: &[f64]) {
    for (key, row) in piece {
        *key = column[*row as usize];
    }
}
