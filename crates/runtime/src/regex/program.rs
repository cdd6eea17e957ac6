//! From a tree to the instructions of the matcher.

use super::class::{Class, Item};
use super::tree::{Anchor, Greed, Node, UNBOUNDED};
use crate::text::utf8;

/// An instruction goes on to the next one unless it says otherwise.
pub enum Op {
    Byte(u8),
    Text(Box<[u8]>),
    Class(Box<Class>),
    /// From `min` to `min + spare` characters of a class, as many as possible.
    Run {
        class: Box<Class>,
        min: u32,
        spare: u32,
        retreat: Retreat,
    },
    /// The same, as few as possible.
    LazyRun {
        class: Box<Class>,
        min: u32,
        spare: u32,
    },
    Anchor(Anchor),
    Open(u32),
    Close(u32),
    Jump(usize),
    /// Tries one place, and if that fails the other.
    Split(usize, usize),
    /// Starts a counted loop. Its two registers hold the rounds so far, and where the last optional one began.
    Enter {
        register: usize,
    },
    /// Decides between another round, which follows, and `exit`.
    Loop {
        register: usize,
        min: u32,
        max: u32,
        is_lazy: bool,
        exit: usize,
    },
    /// Matches what follows, up to its [`Op::Return`], once and for all.
    Atomic {
        exit: usize,
    },
    Look {
        back: u32,
        is_wanted: bool,
        exit: usize,
    },
    Return,
    Reference {
        group: u32,
        flags: u32,
    },
    IfCaptured {
        group: u32,
        otherwise: usize,
    },
    Accept,
}

/// When it can help to give back characters of a run.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Retreat {
    Never,
    AboveAscii,
    Always,
}

pub struct Program {
    pub ops: Vec<Op>,
    /// Two for each group, from group 0, and then two for each counted loop.
    pub registers: usize,
}

impl Program {
    pub fn new(root: Node, groups: u32) -> Program {
        let mut program = Program { ops: Vec::new(), registers: 2 * (groups as usize + 1) };
        program.emit(root);
        program.ops.push(Op::Accept);
        program
    }

    fn emit(&mut self, node: Node) {
        match node {
            Node::Literal(_) => self.sequence(vec![node]),
            Node::Class(class) => self.ops.push(Op::Class(class)),
            Node::Anchor(anchor) => self.ops.push(Op::Anchor(anchor)),
            Node::Reference { group, flags } => self.ops.push(Op::Reference { group, flags }),
            Node::Sequence(nodes) => self.sequence(nodes),
            Node::Either(nodes) => self.branches(nodes, |head, next| Op::Split(head + 1, next)),
            Node::IfCaptured(group, nodes) => {
                self.branches(Vec::from(*nodes), |_, otherwise| Op::IfCaptured { group, otherwise });
            }
            Node::Capture(group, body) => {
                self.ops.push(Op::Open(group));
                self.emit(*body);
                self.ops.push(Op::Close(group));
            }
            Node::Atomic(body) => self.enclose(*body, Op::Return, |exit| Op::Atomic { exit }),
            Node::Look { body, back, is_wanted } => {
                self.enclose(*body, Op::Return, |exit| Op::Look { back, is_wanted, exit });
            }
            Node::Repeat { body, min, max, greed } => match *body {
                Node::Class(class) => self.run(class, min, max, greed),
                Node::Literal(code) => {
                    let class = Class::new(&[Item::single(code)], false, 0).expect("only folding can fail");
                    self.run(class, min, max, greed);
                }
                body => self.repeat(body, min, max, greed == Greed::Lazy),
            },
        }
    }

    fn sequence(&mut self, nodes: Vec<Node>) {
        let mut nodes = nodes.into_iter().peekable();
        while nodes.peek().is_some() {
            let mut text = Vec::new();
            while let Some(Node::Literal(code)) = nodes.next_if(|node| matches!(node, Node::Literal(_))) {
                text.extend_from_slice(utf8::encode(code, &mut [0; 4]));
            }
            match text[..] {
                [] => nodes.next().into_iter().for_each(|node| self.emit(node)),
                [byte] => self.ops.push(Op::Byte(byte)),
                _ => self.ops.push(Op::Text(text.into())),
            }
        }
    }

    /// Emits a head, `body` and `tail`. The head is made from the place after the tail.
    fn enclose(&mut self, body: Node, tail: Op, head: impl FnOnce(usize) -> Op) {
        let start = self.ops.len();
        self.ops.push(Op::Return);
        self.emit(body);
        self.ops.push(tail);
        self.ops[start] = head(self.ops.len());
    }

    /// `choose` makes the head of each branch but the last, from its own place and that of the next branch.
    fn branches(&mut self, mut nodes: Vec<Node>, choose: impl Fn(usize, usize) -> Op) {
        let last = nodes.pop().expect("a choice has branches");
        let mut jumps = Vec::new();
        for node in nodes {
            let head = self.ops.len();
            self.enclose(node, Op::Return, |next| choose(head, next));
            jumps.push(self.ops.len() - 1);
        }
        self.emit(last);
        for jump in jumps {
            self.ops[jump] = Op::Jump(self.ops.len());
        }
    }

    fn run(&mut self, class: Box<Class>, min: u32, max: u32, greed: Greed) {
        let spare = if max == UNBOUNDED { UNBOUNDED } else { max - min };
        self.ops.push(match greed {
            Greed::Greedy if spare > 0 => Op::Run { class, min, spare, retreat: Retreat::Always },
            Greed::Lazy if spare > 0 => Op::LazyRun { class, min, spare },
            _ => Op::Run { class, min, spare, retreat: Retreat::Never },
        });
    }

    fn repeat(&mut self, body: Node, min: u32, max: u32, is_lazy: bool) {
        let head = self.ops.len();
        let split = |round, exit| if is_lazy { Op::Split(exit, round) } else { Op::Split(round, exit) };
        match (min, max) {
            (0, 1) => {
                self.ops.push(Op::Return);
                self.emit(body);
                self.ops[head] = split(head + 1, self.ops.len());
            }
            (0, UNBOUNDED) if !body.may_be_empty() => self.enclose(body, Op::Jump(head), |exit| split(head + 1, exit)),
            (1, UNBOUNDED) if !body.may_be_empty() => {
                self.emit(body);
                self.ops.push(split(head, self.ops.len() + 1));
            }
            _ => {
                let register = self.registers;
                self.registers += 2;
                self.ops.push(Op::Enter { register });
                self.enclose(body, Op::Jump(head + 1), |exit| Op::Loop { register, min, max, is_lazy, exit });
            }
        }
    }
}
