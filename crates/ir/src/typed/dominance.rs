//! How the blocks that can be reached lead to each other.

use cranelift_entity::SecondaryMap;

use super::{Block, Function};

pub struct Dominance {
    pub order: Vec<Block>,
    /// The place in that order.
    pub rank: SecondaryMap<Block, Option<usize>>,
    pub before: SecondaryMap<Block, Vec<Block>>,
    /// For each rank, that of the nearest block which every path to it passes.
    dominators: Vec<usize>,
}

impl Dominance {
    pub fn of(function: &Function) -> Dominance {
        let order = function.reverse_postorder();
        let (mut rank, mut before) = (SecondaryMap::<_, Option<usize>>::new(), SecondaryMap::<_, Vec<Block>>::new());
        for (place, &block) in order.iter().enumerate() {
            rank[block] = Some(place);
            function.blocks[block].end.successors().for_each(|next| before[next].push(block));
        }
        let mut dominators = vec![usize::MAX; order.len()];
        dominators[0] = 0;
        let mut is_changing = true;
        while std::mem::take(&mut is_changing) {
            for (place, &block) in order.iter().enumerate().skip(1) {
                let meet = |mut a: usize, mut b: usize| {
                    while a != b {
                        (a, b) = (dominators[a.max(b)], a.min(b));
                    }
                    a
                };
                let known = before[block].iter().filter_map(|&it| rank[it]).filter(|&it| dominators[it] != usize::MAX);
                let nearest = known.reduce(meet).expect("a block comes after one that leads to it");
                is_changing |= std::mem::replace(&mut dominators[place], nearest) != nearest;
            }
        }
        Dominance { order, rank, before, dominators }
    }

    pub fn is_reached(&self, block: Block) -> bool {
        self.rank[block].is_some()
    }

    pub fn dominates(&self, first: Block, second: Block) -> bool {
        let (Some(first), Some(mut place)) = (self.rank[first], self.rank[second]) else { return false };
        while place > first {
            place = self.dominators[place];
        }
        place == first
    }

    /// Those of the loops, or none if a loop has two entries.
    pub fn headers(&self) -> Vec<Block> {
        let going_back = |block: Block| self.before[block].iter().filter(move |&&it| self.rank[it] >= self.rank[block]);
        let headers: Vec<_> = self.order.iter().copied().filter(|&block| going_back(block).next().is_some()).collect();
        let has_one_entry = |&header: &Block| going_back(header).all(|&end| self.dominates(header, end));
        if headers.iter().all(has_one_entry) { headers } else { Vec::new() }
    }
}
