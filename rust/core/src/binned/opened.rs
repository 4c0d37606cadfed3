//! The neighbourhood of one x, with some bins replaced by their rows.
//!
//! Only the few bins around a pole of the tilt fail, so *opening* those, as Barnes and Hut (1986)
//! open a cell, costs far less than a sum over all the near rows.

use super::members::Members;
use super::sample::BinnedSample;
use crate::index::{Neighbourhood, Rows, Tree};
use crate::numeric::simd::*;

pub struct Opened {
    /// The nodes of the bins that stay closed, and then rows.
    pub tree: Tree,
    /// For each of its vectors of nodes, that vector's number in the sample's tree.
    pub nodes: Vec<u32>,
}

/// The nodes and rows on which weights are computed: the sample's own, unless bins were opened.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub sample: &'a BinnedSample,
    pub opened: Option<&'a Opened>,
}

impl<'a> Sources<'a> {
    pub fn tree(self) -> &'a Tree {
        self.opened.map_or(&self.sample.tree, |opened| &opened.tree)
    }

    /// The tree's vectors before this one hold nodes.
    pub fn first_row(self) -> usize {
        self.opened.map_or(self.sample.bin_of_vector.len(), |opened| opened.nodes.len())
    }

    /// The number in the sample's tree of a `vector` of nodes.
    #[inline(always)]
    pub(super) fn in_sample(self, vector: u32) -> usize {
        self.opened.map_or(vector, |opened| opened.nodes[vector as usize]) as usize
    }

    #[inline(always)]
    pub(super) fn bin_of(self, vector: u32) -> usize {
        self.sample.bin_of_vector[self.in_sample(vector)] as usize
    }

    /// The `near` vectors, with rows in place of the nodes of these `bins`.
    pub(super) fn open(
        self,
        bins: &[usize],
        near: &Neighbourhood,
        rows: &Rows,
        members: &Members,
    ) -> Opened {
        let layout = &self.sample.layout;
        let rows_of = |&bin: &usize| {
            members.in_blocks(layout.first_block(bin)..layout.first_block(bin + 1)).chunks(LANES)
        };
        let (near_nodes, near_rows) = near.vectors.split_at(near.count_before(self.first_row()));
        let closed = near_nodes.iter().filter(|&&vector| !bins.contains(&self.bin_of(vector)));
        let nodes = closed.clone().map(|&vector| self.in_sample(vector) as u32).collect();

        let count = near.vectors.len() + bins.iter().map(|bin| rows_of(bin).len()).sum::<usize>();
        let mut data = Vec::with_capacity(count * rows.columns.len());
        let mut sample_weights = Vec::with_capacity(count);
        let view = self.tree().view();
        vectorised!(|simd| {
            // A tree knows only of padding at its end, so here the padding gets a weight of 0.
            for &vector in closed.chain(near_rows) {
                let vector = vector as usize;
                let is_row = view.without_padding(vector, splat(simd, 0.0)).simd_eq(0.0);
                data.extend_from_slice(view.rows(vector));
                sample_weights.push(only(is_row, view.sample_weights(vector).load(simd)).into());
            }
            for numbers in bins.iter().flat_map(rows_of) {
                data.extend(rows.columns.iter().map(|column| Lanes::gather(column, numbers)));
                let mut weights = Lanes::ZERO;
                for (weight, &row) in weights.0.iter_mut().zip(numbers) {
                    *weight = rows.sample_weight(row as usize);
                }
                sample_weights.push(weights);
            }
        });
        Opened { tree: Tree::of_vectors(data, sample_weights), nodes }
    }
}
