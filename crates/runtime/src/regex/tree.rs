//! A parsed pattern. Its flags have been applied to each node.

use super::class::Class;

/// The `max` of a repeat that has none.
pub const UNBOUNDED: u32 = u32::MAX;

pub struct Tree {
    pub root: Node,
    pub groups: u32,
    pub names: Vec<(Box<[u8]>, u32)>,
}

pub enum Node {
    Literal(u32),
    Class(Box<Class>),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Capture(u32, Box<Node>),
    Repeat {
        body: Box<Node>,
        min: u32,
        max: u32,
        greed: Greed,
    },
    Atomic(Box<Node>),
    /// A lookaround, which starts `back` characters earlier.
    Look {
        body: Box<Node>,
        back: u32,
        is_wanted: bool,
    },
    Reference {
        group: u32,
        flags: u32,
    },
    IfCaptured(u32, Box<[Node; 2]>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Greed {
    Greedy,
    Lazy,
    Possessive,
}

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    End,
    LineStart,
    LineEnd,
    /// The end, or just before a newline that ends the text.
    LastLineEnd,
    Word {
        is_border: bool,
        is_ascii: bool,
    },
}

impl Node {
    /// How many characters every match has, if that is plainly one number.
    pub fn fixed_width(&self) -> Option<u32> {
        let width = match self {
            Node::Literal(_) | Node::Class(_) => 1,
            Node::Anchor(_) | Node::Look { .. } => 0,
            Node::Sequence(nodes) => nodes.iter().try_fold(0, |sum: u32, node| sum.checked_add(node.fixed_width()?))?,
            Node::Either(nodes) => nodes.iter().map(Node::fixed_width).reduce(|a, b| a.filter(|_| a == b))??,
            Node::Capture(_, body) | Node::Atomic(body) => body.fixed_width()?,
            Node::Repeat { body, min, max, .. } if min == max => body.fixed_width()?.checked_mul(*min)?,
            Node::Repeat { .. } | Node::Reference { .. } | Node::IfCaptured(..) => return None,
        };
        // `re` clamps widths near 2^32, differently in each version.
        (width < 1 << 30).then_some(width)
    }

    pub fn may_be_empty(&self) -> bool {
        match self {
            Node::Literal(_) | Node::Class(_) => false,
            Node::Anchor(_) | Node::Look { .. } | Node::Reference { .. } | Node::IfCaptured(..) => true,
            Node::Sequence(nodes) => nodes.iter().all(Node::may_be_empty),
            Node::Either(nodes) => nodes.iter().any(Node::may_be_empty),
            Node::Capture(_, body) | Node::Atomic(body) => body.may_be_empty(),
            Node::Repeat { body, min, .. } => *min == 0 || body.may_be_empty(),
        }
    }
}
