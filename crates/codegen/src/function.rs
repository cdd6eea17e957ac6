//! One function: its signature, its blocks and how they end.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::mem::offset_of;

use augury_abi::{FUEL, Machine, Tag, VALUE_SIZE};
use augury_ir::typed::{Block, End, Function, FunctionId, Kind, Op, Program, Value};
use augury_ir::unit::{ConstantId, Literal};

use crate::exits::Exits;

/// Writes one line of LLVM IR.
macro_rules! line {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.write(&line)
    }};
}
pub(crate) use line;

pub struct Printer<'a> {
    pub program: &'a Program,
    pub function: &'a Function,
    pub declarations: &'a mut BTreeSet<String>,
    /// Whether the current block is seldom reached.
    pub is_rare: bool,
    /// The label that the current block has got to. An instruction may have blocks of its own.
    pub label: String,
    /// How many words are passed through memory at once.
    pub scratch_words: usize,
    pub is_entry: bool,
    pub exits: Exits,
    text: String,
    temporaries: usize,
}

pub fn print(program: &Program, id: FunctionId, declarations: &mut BTreeSet<String>) -> String {
    let function = &program[id];
    let is_entry = id.as_u32() == 0;
    let mut printer = Printer {
        program,
        function,
        declarations,
        is_rare: false,
        label: String::new(),
        scratch_words: 1,
        is_entry,
        exits: Exits::default(),
        text: String::new(),
        temporaries: 0,
    };
    let (order, rare) = (function.reverse_postorder(), rare_blocks(function));
    let mut bodies = Vec::new();
    let mut incoming: HashMap<Block, Vec<(String, Vec<String>)>> = HashMap::new();
    for &block in &order {
        (printer.label, printer.is_rare) = (block.to_string(), rare.contains(&block));
        function.blocks[block].instructions.iter().for_each(|instruction| printer.instruction(instruction));
        if let End::Jump(target, args) = &function.blocks[block].end {
            let words = args.iter().flat_map(|&arg| printer.words(arg)).collect();
            incoming.entry(*target).or_default().push((printer.label.clone(), words));
        }
        printer.end(&function.blocks[block].end);
        bodies.push(std::mem::take(&mut printer.text));
    }
    printer.write_exits();
    let exits = std::mem::take(&mut printer.text);
    printer.prologue(id);
    for (block, body) in order.into_iter().zip(bodies) {
        let _ = writeln!(printer.text, "{block}:");
        let params = function.blocks[block].params.iter().filter(|_| block != function.entry());
        for (index, (kind, name)) in params.flat_map(|&param| definitions(function, param)).enumerate() {
            let arms: Vec<_> =
                incoming[&block].iter().map(|(label, words)| format!("[{}, %{label}]", words[index])).collect();
            line!(printer, "{name} = phi {kind} {}", arms.join(", "));
        }
        printer.text += &body;
    }
    printer.text + &exits + "}\n"
}

/// The blocks that are only reached through a branch that is not expected.
fn rare_blocks(function: &Function) -> BTreeSet<Block> {
    let (mut usual, mut pending) = (BTreeSet::new(), vec![function.entry()]);
    while let Some(block) = pending.pop() {
        match function.blocks[block].end {
            _ if !usual.insert(block) => {}
            End::Branch { yes, no, likely: Some(likely), .. } => pending.push(if likely { yes } else { no }),
            ref end => pending.extend(end.successors()),
        }
    }
    function.blocks.keys().filter(|block| !usual.contains(block)).collect()
}

/// The type of each word.
pub fn types(kind: Kind) -> Vec<String> {
    match kind {
        Kind::Tagged(_) => ["i64", "i64", "ptr"].map(String::from).into(),
        _ => vec![type_of(kind)],
    }
}

/// Of a kind that is not tagged.
pub fn type_of(kind: Kind) -> String {
    let scalar = match kind.scalar() {
        Kind::Float => "double",
        Kind::Bool => "i1",
        _ => "i64",
    };
    in_lanes(scalar, kind.lanes())
}

pub fn in_lanes(scalar: &str, lanes: u8) -> String {
    if lanes == 1 { scalar.into() } else { format!("<{lanes} x {scalar}>") }
}

/// The type and the name of each word of a value.
pub fn definitions(function: &Function, value: Value) -> Vec<(String, String)> {
    let suffixes: &[&str] = if function.kind(value).is_tagged() { &[".h", ".b", ".o"] } else { &[""] };
    types(function.kind(value)).into_iter().zip(suffixes).map(|(kind, end)| (kind, format!("%{value}{end}"))).collect()
}

/// What a function that is not the entry returns: whether it has left, and its result.
pub fn return_type(function: &Function) -> String {
    format!("{{i1, {}}}", types(function.result).join(", "))
}

impl Printer<'_> {
    pub fn write(&mut self, line: &str) {
        self.text.extend(["  ", line, "\n"]);
    }

    pub fn start_block(&mut self, label: String) {
        self.text.extend([&label, ":\n"]);
        self.label = label;
    }

    /// Gives a name to an expression.
    pub fn temporary(&mut self, expression: String) -> String {
        self.temporaries += 1;
        line!(self, "%t{} = {expression}", self.temporaries);
        format!("%t{}", self.temporaries)
    }

    pub fn address(&mut self, base: &str, offset: usize) -> String {
        if offset == 0 {
            base.to_owned()
        } else {
            self.temporary(format!("getelementptr i8, ptr {base}, i64 {offset}"))
        }
    }

    /// The operands that stand for a value: one, or three.
    pub fn words(&mut self, value: Value) -> Vec<String> {
        let immediate = |tag: Tag| vec![(tag as u8).to_string(), "0".into(), "null".into()];
        match self.function.literal(value) {
            None => definitions(self.function, self.function.root(value)).into_iter().map(|(_, name)| name).collect(),
            Some(Literal::Absent) => immediate(Tag::Absent),
            Some(Literal::None) => immediate(Tag::None),
            Some(Literal::Bool(truth)) => vec![truth.to_string()],
            Some(Literal::Int(number)) => vec![number.to_string()],
            Some(Literal::Float(bits)) => vec![format!("0x{bits:016X}")],
            Some(Literal::Constant { id, head }) => {
                let [bits, owner] = [("i64", 8), ("ptr", 16)].map(|(kind, offset)| {
                    let address = self.constant(id, offset);
                    self.temporary(format!("load {kind}, ptr {address}"))
                });
                vec![head.to_string(), bits, owner]
            }
        }
    }

    pub fn constant(&mut self, id: ConstantId, offset: usize) -> String {
        self.address("%constants", (id.as_u32() * VALUE_SIZE) as usize + offset)
    }

    /// The words of values, each with its type, as a call wants them.
    pub fn typed_words(&mut self, values: &[Value]) -> Vec<String> {
        let typed = |&value: &Value| {
            types(self.function.kind(value))
                .iter()
                .zip(self.words(value))
                .map(|(kind, word)| format!("{kind} {word}"))
                .collect::<Vec<_>>()
        };
        values.iter().flat_map(typed).collect()
    }

    /// Writes words, each with its type, to `%scratch` from word `first` on.
    pub fn spill(&mut self, first: usize, words: &[String]) {
        self.scratch_words = self.scratch_words.max(first + words.len());
        for (index, word) in (first..).zip(words) {
            line!(self, "store {word}, ptr %s{index}, align 8");
        }
    }

    /// Defines a tagged value by the words at `base`.
    pub fn load(&mut self, value: Value, base: &str) {
        for (index, (kind, name)) in definitions(self.function, value).into_iter().enumerate() {
            let address = self.address(base, 8 * index);
            line!(self, "{name} = load {kind}, ptr {address}");
        }
    }

    fn prologue(&mut self, id: FunctionId) {
        let (function, params) = (self.function, &self.function.blocks[self.function.entry()].params);
        let _ = writeln!(self.text, "; {}", function.name.escape_default());
        if self.is_entry {
            let _ = writeln!(
                self.text,
                "define zeroext i1 @{}(ptr %machine, ptr %arguments, ptr %result) nounwind {{",
                crate::ENTRY
            );
            for (index, &param) in params.iter().enumerate() {
                let address = self.address("%arguments", index * VALUE_SIZE as usize);
                self.load(param, &address);
            }
            let depth = self.address("%machine", offset_of!(Machine, depth));
            line!(self, "%depth = load i64, ptr {depth}");
        } else {
            let params = params
                .iter()
                .flat_map(|&param| definitions(function, param))
                .map(|(kind, name)| format!(", {kind} {name}"));
            let _ = writeln!(
                self.text,
                "define internal fastcc {} @{id}(ptr %machine, i64 %depth{}) nounwind {{",
                return_type(function),
                params.collect::<String>()
            );
        }
        line!(self, "%constants = load ptr, ptr %machine, !invariant.load !0");
        // The shortcuts write to a place of their own, which never escapes and so becomes registers.
        line!(
            self,
            "%scratch = alloca [{} x i64]\n  %out = alloca [3 x i64]\n  %inline = alloca [3 x i64]",
            self.scratch_words
        );
        for index in 0..self.scratch_words {
            line!(self, "%s{index} = getelementptr i64, ptr %scratch, i64 {index}");
        }
        let calls = function
            .blocks
            .values()
            .flat_map(|block| &block.instructions)
            .any(|instruction| matches!(instruction.op, Op::Call { .. }));
        if calls || !self.is_entry {
            line!(self, "%fuel = getelementptr i8, ptr %machine, i64 {}", offset_of!(Machine, fuel));
        } else {
            line!(self, "%fuel = alloca i64\n  store i64 {FUEL}, ptr %fuel");
        }
        line!(self, "br label %{}", function.entry());
    }

    fn end(&mut self, end: &End) {
        match end {
            End::Unreachable => line!(self, "unreachable"),
            End::Jump(target, _) => line!(self, "br label %{target}"),
            End::Branch { condition, yes, no, likely } => {
                let weights = match (likely, self.function.blocks[*yes].is_usual) {
                    (Some(true), _) => ", !prof !1",
                    (Some(false), _) => ", !prof !2",
                    (_, Some(true)) => ", !prof !3",
                    (_, Some(false)) => ", !prof !4",
                    _ => "",
                };
                let condition = self.words(*condition).concat();
                line!(self, "br i1 {condition}, label %{yes}, label %{no}{weights}");
            }
            End::Return(value) if self.is_entry => {
                let words = self.typed_words(&[*value]).join(", ");
                line!(self, "call void @put(ptr %result, {words})\n  ret i1 true");
            }
            End::Return(value) => {
                let kind = return_type(self.function);
                let mut all = self.temporary(format!("insertvalue {kind} poison, i1 false, 0"));
                for (index, word) in (1..).zip(self.typed_words(&[*value])) {
                    all = self.temporary(format!("insertvalue {kind} {all}, {word}, {index}"));
                }
                line!(self, "ret {kind} {all}");
            }
            End::Exit { exit, leaves, .. } => {
                let writer = self.exits.writer(leaves);
                line!(self, "store i64 {}, ptr %s0\n  br label %{writer}", exit.as_u32());
            }
        }
    }
}
